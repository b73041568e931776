find_package(benchmark REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(orslot_bench ${sources})
target_link_libraries(orslot_bench PRIVATE orslot_policies benchmark::benchmark_main)
