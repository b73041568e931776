file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(orslot_model STATIC ${sources})
target_include_directories(orslot_model SYSTEM PRIVATE ${RAPIDJSON_INCLUDE_DIRS})
target_link_libraries(orslot_model PUBLIC fmt::fmt PRIVATE yaml-cpp)
