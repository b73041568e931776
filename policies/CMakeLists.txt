file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
add_library(orslot_policies STATIC ${sources})
orslot_units(orslot_policies APART assign lifecycle queue state)
target_link_libraries(orslot_policies PUBLIC orslot_model)
