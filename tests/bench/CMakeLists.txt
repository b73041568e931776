find_package(benchmark REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(orslot_bench ${sources})
target_link_libraries(orslot_bench PRIVATE orslot_codec benchmark::benchmark_main)

add_executable(orslot_idle_pair idle_pair/main.cc)
target_link_libraries(orslot_idle_pair PRIVATE orslot_server)
