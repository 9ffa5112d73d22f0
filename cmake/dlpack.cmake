# Gives DLPack's header, if it is found, to the files that use it.
option(FOVEA_DLPACK "Exchange tensors through DLPack if its header is found" ON)
if(FOVEA_DLPACK)
  find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h)
endif()
if(NOT FOVEA_DLPACK OR NOT DLPACK_INCLUDE_DIR)
  message(STATUS "Fovea: no DLPack; the package libdlpack-dev and FOVEA_DLPACK bring it")
  return()
endif()

# It is copied, since a cross-compiler must not see the host's other headers beside it.
set(dlpack_folder ${PROJECT_BINARY_DIR}/dlpack)
configure_file(${DLPACK_INCLUDE_DIR}/dlpack/dlpack.h ${dlpack_folder}/dlpack/dlpack.h COPYONLY)
set(with_dlpack COMPILE_DEFINITIONS FOVEA_DLPACK INCLUDE_DIRECTORIES ${dlpack_folder})
set_source_files_properties(src/io/dlpack.c PROPERTIES ${with_dlpack})
if(TARGET fovea_tests)
  set_source_files_properties(tests/io/dlpack.c tests/cudnn/dlpack.c
                              TARGET_DIRECTORY fovea_tests PROPERTIES ${with_dlpack})
endif()
