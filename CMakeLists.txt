cmake_minimum_required(VERSION 3.25...4.4)
project(kernelmark VERSION 0.1.0 DESCRIPTION "Microbenchmarks for the GPU kernels of LLMs" LANGUAGES CXX)

option(KERNELMARK_BUILD_TESTS "Build the tests, which need GoogleTest" OFF)
option(KERNELMARK_WARNINGS_AS_ERRORS "Fail on any warning from the compilers" OFF)

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

include(cmake/Cuda.cmake)
include(cmake/Targets.cmake)

find_package(benchmark 1.7.1 REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(yaml-cpp REQUIRED)
if(NOT TARGET yaml-cpp::yaml-cpp)  # Named so only since 0.8.
  add_library(yaml-cpp::yaml-cpp ALIAS yaml-cpp)
endif()

add_subdirectory(kernels)
add_subdirectory(baselines)
add_subdirectory(bench)
if(KERNELMARK_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
