# Leaves an importable package in python/ of the build folder.
find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
if(Python_FOUND)
  find_package(pybind11 CONFIG QUIET)
endif()
if(NOT pybind11_FOUND OR ORSLOT_SANITIZE)
  message(STATUS "Not building the Python module: it needs pybind11 and Python's headers, and no sanitizer")
  return()
endif()

set(package ${PROJECT_BINARY_DIR}/python/orslot)
pybind11_add_module(orslot_python NO_EXTRAS module.cc)
target_link_libraries(orslot_python PRIVATE orslot_simulator)
set_target_properties(orslot_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
# The bindings only pass calls on, and are slow to optimise.
target_compile_options(orslot_python PRIVATE -O0)

file(MAKE_DIRECTORY ${package})
file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/orslot orslot/*.py orslot/example)
foreach(entry IN LISTS entries)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/orslot/${entry} ${package}/${entry} SYMBOLIC)
endforeach()
