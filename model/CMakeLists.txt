file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
add_library(orslot_model STATIC ${sources})
orslot_units(orslot_model)
target_include_directories(orslot_model SYSTEM PRIVATE ${RAPIDJSON_INCLUDE_DIRS})
target_link_libraries(orslot_model PUBLIC fmt::fmt PRIVATE yaml-cpp)

if(ORSLOT_SANITIZE AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  # RapidJSON's empty stack adds to a null pointer to learn that it must grow.
  set_source_files_properties(text/document_json.cc text/text.cc
                              PROPERTIES COMPILE_OPTIONS -fno-sanitize=pointer-overflow)
endif()
