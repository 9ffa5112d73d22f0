# The program that scripts/fuzz runs. That script also sets the compiler and its sanitizers.
file(GLOB fuzz_sources CONFIGURE_DEPENDS tests/reliability/files/fuzz/*.c)
add_executable(fovea_fuzz ${fuzz_sources})
target_include_directories(fovea_fuzz PRIVATE src tests ${CJSON_INCLUDE_DIR})
target_link_libraries(fovea_fuzz PRIVATE fovea_static)
target_link_options(fovea_fuzz PRIVATE -fsanitize=fuzzer)
