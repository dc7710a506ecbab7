# Finds the CUDA toolkit, and chooses the GPUs to build for: those present, else sm_80 (with PTX) and sm_90a.

if(NOT DEFINED ENV{CUDACXX})
  find_program(CMAKE_CUDA_COMPILER nvcc PATHS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES bin)
  if(NOT CMAKE_CUDA_COMPILER)
    message(FATAL_ERROR "kernelmark needs the CUDA toolkit, and nvcc was not found. Install it from "
                        "https://developer.nvidia.com/cuda-downloads, or set CUDACXX to its nvcc.")
  endif()
endif()

set(asked ${CMAKE_CUDA_ARCHITECTURES})
if(NOT asked)
  set(asked "$ENV{CUDAARCHS}")
endif()
if(NOT asked)
  set(CMAKE_CUDA_ARCHITECTURES 80)
endif()
enable_language(CUDA)

# CUDA 12.0 and 12.1 lack headers and PTX that the kernels use, and 12.2's nvcc fails on designated initializers.
set(KERNELMARK_MIN_CUDA 12.4)
if(CMAKE_CUDA_COMPILER_ID STREQUAL "NVIDIA" AND CMAKE_CUDA_COMPILER_VERSION VERSION_LESS KERNELMARK_MIN_CUDA)
  message(FATAL_ERROR "kernelmark needs CUDA ${KERNELMARK_MIN_CUDA} or later, and ${CMAKE_CUDA_COMPILER} is "
                      "${CMAKE_CUDA_COMPILER_VERSION}. Set CUDACXX to a later nvcc, in a new build folder.")
endif()

set(chosen ${asked})
if(PROJECT_IS_TOP_LEVEL)
  if(asked MATCHES "(^|;)([1-7][0-9]|all|all-major)(-real|-virtual)?(;|$)")
    message(FATAL_ERROR "CMAKE_CUDA_ARCHITECTURES is '${asked}', but kernelmark's kernels need 80 or later.")
  endif()
elseif(asked MATCHES "^all(-major)?$")
  set(chosen ${CMAKE_CUDA_ARCHITECTURES_ALL_MAJOR})
endif()

# An enclosing project's list may well be nvcc's default, which is too old.
set(usable "^([89][0-9]|[0-9][0-9][0-9])[af]?(-real|-virtual)?$")
if(NOT PROJECT_IS_TOP_LEVEL)
  list(FILTER chosen INCLUDE REGEX "${usable}")
endif()
if(NOT chosen OR chosen STREQUAL "native")
  set(chosen ${CMAKE_CUDA_ARCHITECTURES_NATIVE})
  list(FILTER chosen INCLUDE REGEX "${usable}")
endif()
if(NOT chosen)
  set(chosen 80 90a-real)
endif()

# Only the target 90a has wgmma.
list(TRANSFORM chosen REPLACE "^90$" "90a-real;90-virtual")
list(TRANSFORM chosen REPLACE "^90-real$" "90a-real")
list(REMOVE_DUPLICATES chosen)
set(CMAKE_CUDA_ARCHITECTURES ${chosen})
if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_CUDA_ARCHITECTURES ${chosen} CACHE STRING "GPUs to build for" FORCE)
endif()
message(STATUS "kernelmark: building for CUDA architectures ${chosen}")

find_package(CUDAToolkit ${KERNELMARK_MIN_CUDA} REQUIRED)
