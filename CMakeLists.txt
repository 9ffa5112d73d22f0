cmake_minimum_required(VERSION 3.18)
project(fovea VERSION 0.1.0 LANGUAGES C)

string(COMPARE EQUAL ${CMAKE_SOURCE_DIR} ${PROJECT_SOURCE_DIR} fovea_is_top_level)

option(FOVEA_CUDA "Build the NVIDIA device if the CUDA and cuDNN headers are found" ON)
option(FOVEA_OPENCL "Build the OpenCL device if the OpenCL and CLBlast headers are found" ON)
option(FOVEA_IMAGES "Read JPEG and PNG images if libjpeg-turbo and libpng are found" ON)
option(FOVEA_ZIP "Read and write MindsEye's ZIP archives if libzip is found" ON)
option(FOVEA_PROGRAMS "Build the program fovea, the examples and the benchmarks" ${fovea_is_top_level})
option(FOVEA_TESTS "Build the tests if CUnit is found; they need the programs" ${fovea_is_top_level})
option(FOVEA_INSTALL "Have rules to install and to package" ${fovea_is_top_level})
option(FOVEA_WERROR "Treat warnings as errors" OFF)
option(FOVEA_FUZZ "Build the fuzzer; scripts/fuzz sets this" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES AND fovea_is_top_level)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Release, RelWithDebInfo or Debug" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
if(fovea_is_top_level)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()
add_compile_definitions(_POSIX_C_SOURCE=200809L _FILE_OFFSET_BITS=64)
add_compile_options(-Wall -Wextra $<$<BOOL:${FOVEA_WERROR}>:-Werror>)

include(GNUInstallDirs)
include(cmake/dependencies.cmake)

file(GLOB library_sources CONFIGURE_DEPENDS
     src/*.c src/refcount/*.c src/core/*.c src/cpu/*.c src/layers/*.c src/io/*.c src/io/mindseye/*.c src/image/*.c
     src/train/*.c src/check/*.c src/profile/*.c src/algebra/*.c src/fusion/*.c src/gpu/*.c
     src/plasticity/*.c src/report/*.c src/cluster/*.c)
add_library(fovea_objects OBJECT ${library_sources} src/cpu/kernels/portable.c src/cpu/kernels/neon.c)
set_target_properties(fovea_objects PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
target_include_directories(fovea_objects PUBLIC include src ${CJSON_INCLUDE_DIR})
target_link_libraries(fovea_objects PRIVATE ${fovea_dependencies})
target_compile_definitions(fovea_objects PRIVATE FV_BUILDING_LIBRARY)
# A parent project may have no build type, or a flag that would hide every NaN.
target_compile_options(fovea_objects PRIVATE $<$<CONFIG:>:-O3> -fno-fast-math)
# These let loops vectorise and change no result. Contraction would, from compiler to compiler.
target_compile_options(fovea_objects PRIVATE -fopenmp-simd -fno-math-errno -fno-trapping-math -ffp-contract=off)
# Clang warns of each loop that stays scalar, as all do under a sanitizer.
target_compile_options(fovea_objects PRIVATE $<$<C_COMPILER_ID:Clang,AppleClang>:-Wno-pass-failed>)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_sources(fovea_objects PRIVATE src/cpu/kernels/avx2.c src/cpu/kernels/avx512.c)
  target_compile_definitions(fovea_objects PRIVATE FOVEA_X86)
  set_source_files_properties(src/cpu/kernels/avx2.c PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma")
  set_source_files_properties(src/cpu/kernels/avx512.c PROPERTIES COMPILE_OPTIONS
                              "-mavx512f;-mavx512vl;-mavx512dq;-mavx512bw;-mprefer-vector-width=512")
  if(MINGW AND CMAKE_C_COMPILER_ID STREQUAL GNU) # it does not align the stack for AVX
    target_compile_options(fovea_objects PRIVATE -Wa,-muse-unaligned-vector-move)
  endif()
endif()

set_source_files_properties(src/image/jpeg.c src/image/png.c src/io/archive.c PROPERTIES COMPILE_DEFINITIONS "${fovea_codecs}")

include(cmake/kernels.cmake)
if(FOVEA_CUDA AND NOT WIN32)
  include(cmake/cuda.cmake)
endif()
if(FOVEA_OPENCL AND NOT WIN32)
  include(cmake/opencl.cmake)
endif()

add_library(fovea SHARED $<TARGET_OBJECTS:fovea_objects>)
add_library(fovea_static STATIC $<TARGET_OBJECTS:fovea_objects>)
set_target_properties(fovea PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
set_target_properties(fovea_static PROPERTIES OUTPUT_NAME fovea)
foreach(library fovea fovea_static)
  add_library(fovea::${library} ALIAS ${library})
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                             $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
endforeach()
target_link_libraries(fovea PRIVATE ${fovea_dependencies})
target_link_libraries(fovea_static PRIVATE "$<BUILD_INTERFACE:${fovea_dependencies}>"
                      INTERFACE "$<INSTALL_INTERFACE:${fovea_dependency_names}>")

set(fovea_ready_models cnn gpt2 mlp resnet18 resnet50 vit_b16)
set(fovea_models_folder ${CMAKE_INSTALL_DATADIR}/fovea/models)
if(FOVEA_PROGRAMS)
  include(cmake/programs.cmake)
endif()
if(FOVEA_FUZZ)
  include(cmake/fuzz.cmake)
endif()
if(FOVEA_INSTALL)
  include(cmake/install.cmake)
endif()
if(FOVEA_TESTS AND FOVEA_PROGRAMS)
  enable_testing()
  add_subdirectory(tests)
endif()

include(cmake/dlpack.cmake)
