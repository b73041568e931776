find_package(CLI11 REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
add_executable(orslot ${sources})
orslot_units(orslot ALONE main.cc)
target_link_libraries(orslot PRIVATE orslot_server orslot_simulator CLI11::CLI11)
# Parsing flags needs no speed, and CLI11 is slow to optimise.
set_source_files_properties(main.cc PROPERTIES COMPILE_OPTIONS -O0
                            COMPILE_DEFINITIONS ORSLOT_VERSION="${PROJECT_VERSION}")

# The names under which kubectl finds the plugin and its completion.
foreach(link kubectl-orslot kubectl_complete-orslot)
  file(CREATE_LINK orslot ${PROJECT_BINARY_DIR}/${link} SYMBOLIC)
endforeach()
