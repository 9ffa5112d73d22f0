# Adds the NVIDIA device to fovea_objects if its headers are found, and sets fovea_has_cuda.
# Nothing of NVIDIA's is linked: the libraries are opened at run time.
set(environment_roots "")
foreach(prefix $ENV{VIRTUAL_ENV} $ENV{CONDA_PREFIX}) # NVIDIA's wheels, and conda's packages
  file(GLOB found ${prefix}/lib/python3*/site-packages/nvidia/* ${prefix}/targets/*)
  list(APPEND environment_roots ${found} ${prefix})
endforeach()
set(cuda_roots ${CUDAToolkit_ROOT} ENV CUDA_PATH ENV CUDA_HOME /usr/local/cuda /opt/cuda ${environment_roots})
find_path(CUDA_INCLUDE_DIR cublasLt.h HINTS ${cuda_roots} PATH_SUFFIXES include)
find_path(CUDNN_INCLUDE_DIR cudnn_graph.h HINTS ${CUDNN_ROOT} ${cuda_roots} PATH_SUFFIXES include)
foreach(header cuda.h nvrtc.h cuda_runtime_api.h crt/host_defines.h)
  if(NOT EXISTS ${CUDA_INCLUDE_DIR}/${header} OR NOT CUDNN_INCLUDE_DIR)
    message(STATUS "Fovea: no NVIDIA device, since the headers of the CUDA Toolkit and cuDNN 9 "
                   "were not found; CUDAToolkit_ROOT and CUDNN_ROOT say where they are")
    return()
  endif()
endforeach()
message(STATUS "Fovea: NVIDIA device from ${CUDA_INCLUDE_DIR} and ${CUDNN_INCLUDE_DIR}")
set(fovea_has_cuda TRUE)

file(GLOB cuda_sources CONFIGURE_DEPENDS src/cudnn/*.c)
target_sources(fovea_objects PRIVATE ${cuda_sources})
target_include_directories(fovea_objects SYSTEM PRIVATE ${CUDA_INCLUDE_DIR} ${CUDNN_INCLUDE_DIR})
target_compile_definitions(fovea_objects PRIVATE FOVEA_CUDA)
