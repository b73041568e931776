# What `cmake --install` installs and `cpack` puts in a .deb.
include(GNUInstallDirs)

install(TARGETS orslot)
install(FILES ${PROJECT_BINARY_DIR}/kubectl-orslot ${PROJECT_BINARY_DIR}/kubectl_complete-orslot
        TYPE BIN)
install(DIRECTORY deploy/attach deploy/config deploy/crds deploy/examples deploy/manifests
                  deploy/monitoring
        DESTINATION ${CMAKE_INSTALL_DATADIR}/orslot USE_SOURCE_PERMISSIONS)
install(DIRECTORY docs/ DESTINATION ${CMAKE_INSTALL_DOCDIR})

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The orslot maintainers")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
include(CPack)
