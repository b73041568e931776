file(GLOB selections CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/policies/selection/*.cc)
add_executable(request_fuzzer request_fuzzer.cc ${selections})
target_link_libraries(request_fuzzer PRIVATE orslot_model)
target_link_options(request_fuzzer PRIVATE -fsanitize=fuzzer)
