find_package(GTest REQUIRED)
find_package(OpenSSL REQUIRED)

# One program for each folder of unit/, linked to the layer that it tests.
function(orslot_unit_tests folder)
  file(GLOB sources CONFIGURE_DEPENDS unit/${folder}/*.cc)
  add_executable(${folder}_test ${sources})
  orslot_units(${folder}_test)
  target_link_libraries(${folder}_test PRIVATE ${ARGN} GTest::gmock_main)
  # Optimising test bodies costs minutes of compiling and saves no time.
  target_compile_options(${folder}_test PRIVATE -O0)
  target_compile_definitions(${folder}_test PRIVATE ORSLOT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  add_test(NAME ${folder} COMMAND ${folder}_test)
endfunction()
orslot_unit_tests(transport orslot_transport OpenSSL::Crypto)

# The model test spends most of its time here, so this is optimised.
file(GLOB support CONFIGURE_DEPENDS unit/support/*.cc)
add_library(orslot_test_support STATIC ${support})
orslot_units(orslot_test_support)
target_include_directories(orslot_test_support SYSTEM PRIVATE ${RAPIDJSON_INCLUDE_DIRS})
target_link_libraries(orslot_test_support PUBLIC orslot_server)
orslot_unit_tests(cluster orslot_test_support)
# The linker takes a program's own copy of a template, which would slow the Scheduler by half.
target_compile_options(cluster_test PRIVATE -O1)
# TeamsModel takes longer than the rest of its program, so it starts first, on a core of its own.
add_test(NAME teams_model COMMAND cluster_test --gtest_filter=TeamsModel.*)
set_tests_properties(teams_model PROPERTIES COST 100)
set_tests_properties(cluster PROPERTIES ENVIRONMENT GTEST_FILTER=-TeamsModel.*)
orslot_unit_tests(extender orslot_test_support)
orslot_unit_tests(policies orslot_test_support)

orslot_unit_tests(model orslot_codec)
orslot_unit_tests(balances orslot_codec)
orslot_unit_tests(simulator orslot_simulator)

if(ORSLOT_SANITIZE MATCHES "fuzzer")
  add_subdirectory(fuzz)
endif()
add_subdirectory(bench)
