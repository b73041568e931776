file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(orslot_simulator STATIC ${sources})
orslot_units(orslot_simulator)
target_link_libraries(orslot_simulator PUBLIC orslot_codec)

add_subdirectory(python)
