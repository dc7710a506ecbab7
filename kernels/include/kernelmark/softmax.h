// The softmax of each row of a matrix, and its gradient.
//
// Both ops work in fp32, round each result once, and give the same bits for the same arguments on the same card. They
// allocate nothing, never synchronise, need no workspace and can be captured in a graph.
//
// Strides count elements and are at least `cols`. Any width below 2^31, stride and element-aligned pointer is served;
// the fastest path needs pointers, strides and width to be multiples of 16 bytes. softmax() is nearly as fast wherever
// each row is equally far from such a multiple in x and in y. With no rows or no columns nothing is launched. A
// negative size, a short stride, a null or misaligned pointer and an unknown dtype give cudaErrorInvalidValue.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <vector>

#include "kernelmark/dtype.h"
#include "kernelmark/launch_options.h"

namespace kernelmark {

struct SoftmaxArgs {
  DType dtype = DType::kBf16;
  std::int64_t rows = 0;
  std::int64_t cols = 0;
  const void* x = nullptr;
  std::int64_t x_stride = 0;
  void* y = nullptr;  ///< May be `x` itself, with the same stride; no other overlap.
  std::int64_t y_stride = 0;
  LaunchOptions options{};
};

/// y = e^x / sum(e^x)
///
/// -inf masks an element, and a row that is wholly -inf gives zeros (PyTorch gives NaN). A row that holds NaN or +inf
/// gives NaN throughout.
cudaError_t softmax(const SoftmaxArgs& args, cudaStream_t stream);

/// For `options.config`: see launch_config.h.
std::vector<LaunchConfig> softmax_configs(const SoftmaxArgs& args);

struct SoftmaxBwdArgs {
  DType dtype = DType::kBf16;
  std::int64_t rows = 0;
  std::int64_t cols = 0;
  const void* y = nullptr;  ///< What softmax() gave.
  std::int64_t y_stride = 0;
  const void* dy = nullptr;
  std::int64_t dy_stride = 0;
  void* dx = nullptr;  ///< May be `y` or `dy` itself, with the same stride; no other overlap.
  std::int64_t dx_stride = 0;
  LaunchOptions options{};
};

/// dx = y * (dy - sum(y * dy))
cudaError_t softmax_bwd(const SoftmaxBwdArgs& args, cudaStream_t stream);

/// For `options.config`: see launch_config.h.
std::vector<LaunchConfig> softmax_bwd_configs(const SoftmaxBwdArgs& args);

}  // namespace kernelmark
