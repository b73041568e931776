cmake_minimum_required(VERSION 3.22)
project(orslot VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "A Kubernetes scheduler extender for pods with alternative resource shapes")

option(ORSLOT_TESTS "Build the tests and benchmarks" ON)
option(ORSLOT_SIMULATOR_ONLY "Build only what the Python package needs" OFF)
option(ORSLOT_UNITY "Compile each folder as one translation unit" ON)
option(ORSLOT_WERROR "Treat compiler warnings as errors" OFF)
set(ORSLOT_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)  # The Python module links the same libraries.
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

find_program(CCACHE ccache)
if(CCACHE)
  # Relative paths let checkouts in different folders share one cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 ${CCACHE})
endif()

add_compile_options(-Wall -Wextra -Werror=switch -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC 12 reports these falsely inside std::string and std::optional.
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized)
  # It takes a coroutine in an included source for one in a header.
  add_compile_options(-Wno-subobject-linkage)
endif()
if(ORSLOT_WERROR)
  add_compile_options(-Werror)
endif()
if(ORSLOT_SANITIZE)
  add_compile_options(-fsanitize=${ORSLOT_SANITIZE} -fno-sanitize-recover=all -g1 -O1)
  add_link_options(-fsanitize=${ORSLOT_SANITIZE})
endif()
include_directories(${PROJECT_SOURCE_DIR})
include(cmake/units.cmake)

find_package(fmt REQUIRED)
find_package(RapidJSON REQUIRED)
find_package(yaml-cpp REQUIRED)

add_subdirectory(model)
add_subdirectory(policies)
add_subdirectory(codec)
add_subdirectory(simulator)
if(ORSLOT_SIMULATOR_ONLY)
  return()
endif()
add_subdirectory(extender)
add_subdirectory(cli)
include(cmake/packaging.cmake)

if(ORSLOT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
