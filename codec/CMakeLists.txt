file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
add_library(orslot_codec STATIC ${sources})
orslot_units(orslot_codec)
target_link_libraries(orslot_codec PUBLIC orslot_policies)
