#pragma once

#include <cuda_runtime_api.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <string_view>

namespace kernelmark::test {

inline bool has_gpu() {
  int count = 0;
  return cudaGetDeviceCount(&count) == cudaSuccess && count > 0;
}

inline bool gpu_required() {
  const char* value = std::getenv("KERNELMARK_REQUIRE_GPU");
  return value != nullptr && std::string_view(value) == "1";
}

}  // namespace kernelmark::test

#define KERNELMARK_NEEDS_GPU()                                                                  \
  if (!::kernelmark::test::has_gpu()) {                                                         \
    ASSERT_FALSE(::kernelmark::test::gpu_required()) << "no GPU, and KERNELMARK_REQUIRE_GPU=1"; \
    GTEST_SKIP() << "no GPU";                                                                   \
  }                                                                                             \
  static_assert(true)
