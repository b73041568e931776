find_package(Boost 1.74 REQUIRED)
find_package(cpprestsdk REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(spdlog REQUIRED)
find_package(Threads REQUIRED)

# HTTP and the Kubernetes API, with no knowledge of scheduling.
file(GLOB transport_sources CONFIGURE_DEPENDS http/*.cc kube/*.cc)
add_library(orslot_transport STATIC ${transport_sources})
orslot_units(orslot_transport ALONE http/client.cc http/server.cc)
target_link_libraries(orslot_transport
                      PUBLIC orslot_model spdlog::spdlog Threads::Threads
                      PRIVATE Boost::headers cpprestsdk::cpprest OpenSSL::SSL)

find_package(prometheus-cpp REQUIRED)

set(type.html text/html)
set(type.css text/css)
set(type.js text/javascript)
file(GLOB page_files CONFIGURE_DEPENDS status/web/*)
foreach(file ${page_files})
  file(READ ${file} content)
  cmake_path(GET file FILENAME name)
  cmake_path(GET file EXTENSION extension)
  string(REPLACE index.html "" name "${name}")
  string(APPEND status_files
         "StatusFile{\"/${name}\", \"${type${extension}}\", R\"file(${content})file\"},")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
endforeach()
configure_file(status/files.cc.in status_files.cc @ONLY)

file(GLOB server_sources CONFIGURE_DEPENDS history/*.cc reports/*.cc server/*.cc status/*.cc
     uninstall/*.cc writes/*.cc)
add_library(orslot_server STATIC ${server_sources} ${CMAKE_CURRENT_BINARY_DIR}/status_files.cc)
orslot_units(orslot_server APART server)
target_link_libraries(orslot_server PUBLIC orslot_codec orslot_transport
                                    PRIVATE orslot_simulator prometheus-cpp::core)
