# Finds the CUDA toolkit, and chooses the GPUs to build for: those present, else sm_80 (with PTX) and sm_90a.

if(NOT DEFINED ENV{CUDACXX})
  find_program(CMAKE_CUDA_COMPILER nvcc PATHS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES bin)
  if(NOT CMAKE_CUDA_COMPILER)
    message(FATAL_ERROR "kernelmark needs the CUDA toolkit, and nvcc was not found. Install it from "
                        "https://developer.nvidia.com/cuda-downloads, or set CUDACXX to its nvcc.")
  endif()
endif()

if(DEFINED CMAKE_CUDA_ARCHITECTURES OR DEFINED ENV{CUDAARCHS})
  enable_language(CUDA)
else()
  set(CMAKE_CUDA_ARCHITECTURES 80)
  enable_language(CUDA)
  set(present ${CMAKE_CUDA_ARCHITECTURES_NATIVE})
  list(FILTER present INCLUDE REGEX "^([89][0-9]|[0-9][0-9][0-9])(-real)?$")
  list(TRANSFORM present REPLACE "^90(-real)?$" "90a-real")
  if(NOT present)
    set(present 80 90a-real)
  endif()
  set(CMAKE_CUDA_ARCHITECTURES ${present})
  set(CMAKE_CUDA_ARCHITECTURES ${present} CACHE STRING "GPUs to build for" FORCE)
endif()
message(STATUS "kernelmark: building for CUDA architectures ${CMAKE_CUDA_ARCHITECTURES}")

if(NOT "cuda_std_20" IN_LIST CMAKE_CUDA_COMPILE_FEATURES)  # CMake learnt nvcc's flag only in 3.25.2.
  list(APPEND CMAKE_CUDA_COMPILE_FEATURES cuda_std_20)
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()

find_package(CUDAToolkit 12.0 REQUIRED)
