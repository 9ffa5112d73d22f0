# The program fovea, the examples and the benchmarks.
file(GLOB program_sources CONFIGURE_DEPENDS cli/*.c)
add_executable(fovea_program ${program_sources})
set_target_properties(fovea_program PROPERTIES OUTPUT_NAME fovea)
target_link_libraries(fovea_program PRIVATE fovea_static)

# The program finds the ready models from its own folder, so that an installation can be moved.
get_filename_component(models ${fovea_models_folder} ABSOLUTE BASE_DIR ${CMAKE_INSTALL_PREFIX})
file(RELATIVE_PATH models_from_program ${CMAKE_INSTALL_FULL_BINDIR} ${models})
list(JOIN fovea_ready_models "|" model_names)
set_source_files_properties(cli/ready_models.c PROPERTIES COMPILE_DEFINITIONS
  "FOVEA_MODELS_FROM_PROGRAM=\"${models_from_program}\";FOVEA_READY_MODELS=\"${model_names}\"")
foreach(model ${fovea_ready_models})
  configure_file(serialized/${model}.json models/${model}.json COPYONLY)
endforeach()

file(GLOB examples CONFIGURE_DEPENDS examples/*.c)
foreach(source ${examples})
  get_filename_component(example ${source} NAME_WE)
  add_executable(${example} ${source})
  target_link_libraries(${example} PRIVATE fovea_static m)
endforeach()

add_executable(bench_activations bench/activations.c)
target_link_libraries(bench_activations PRIVATE fovea_static)

add_executable(bench_sparse bench/sparse.c)
target_link_libraries(bench_sparse PRIVATE fovea_static)

add_executable(bench_scaling bench/scaling.c)
target_link_libraries(bench_scaling PRIVATE fovea_static m)

add_executable(bench_kernels bench/kernels.c)
target_include_directories(bench_kernels PRIVATE src ${CJSON_INCLUDE_DIR})
target_compile_options(bench_kernels PRIVATE -ffp-contract=fast)
target_link_libraries(bench_kernels PRIVATE fovea_static m)
