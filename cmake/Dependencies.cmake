# Finds what the benchmarks need. Inside another project that lacks some of it, it sets KERNELMARK_KERNELS_ONLY.

if(KERNELMARK_KERNELS_ONLY)
  return()
endif()

set(missing "")
macro(kernelmark_find target debian_package name)
  if(NOT TARGET ${target})  # The enclosing project may bring its own.
    find_package(${name} ${ARGN} QUIET)
    if(NOT ${name}_FOUND)
      list(APPEND missing ${debian_package})
    endif()
  endif()
endmacro()

kernelmark_find(benchmark::benchmark libbenchmark-dev benchmark 1.7.1)
kernelmark_find(CLI11::CLI11 libcli11-dev CLI11)
kernelmark_find(Eigen3::Eigen libeigen3-dev Eigen3)
kernelmark_find(fmt::fmt libfmt-dev fmt)
kernelmark_find(nlohmann_json::nlohmann_json nlohmann-json3-dev nlohmann_json)
kernelmark_find(yaml-cpp::yaml-cpp libyaml-cpp-dev yaml-cpp)

list(JOIN missing " " missing)
set(lack "kernelmark's benchmarks need these packages, or your system's equivalents: ${missing}")
if(missing AND PROJECT_IS_TOP_LEVEL)
  message(FATAL_ERROR "${lack}\n-DKERNELMARK_KERNELS_ONLY=ON builds the kernel library without them.")
elseif(missing)
  message(STATUS "${lack}. Only kernelmark::kernels is available")
  set(KERNELMARK_KERNELS_ONLY ON)
elseif(NOT TARGET yaml-cpp::yaml-cpp)  # Named so only since 0.8.
  add_library(yaml-cpp::yaml-cpp ALIAS yaml-cpp)
endif()
