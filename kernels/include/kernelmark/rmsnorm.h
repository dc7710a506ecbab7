// Root-mean-square normalisation of each row of a matrix, and its gradients.
//
// The ops sum in fp32, round each result once, and give the same bits for the same arguments on the same card. They
// allocate nothing, never synchronise and can be captured in a graph. Only rmsnorm_bwd needs a workspace.
//
// Strides count elements and are at least `cols`. Any width, stride and element-aligned pointer is served; the fastest
// path needs pointers, strides and width to be multiples of 16 bytes. The forward ops are nearly as fast wherever each
// row is equally far from such a multiple in x and in y or the residual. With no rows or no columns nothing is
// launched. A negative size or eps, a short stride, a null or misaligned pointer and an unknown dtype give
// cudaErrorInvalidValue.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <vector>

#include "kernelmark/dtype.h"
#include "kernelmark/launch_options.h"

namespace kernelmark {

struct RmsNormArgs {
  DType dtype = DType::kBf16;
  std::int64_t rows = 0;
  std::int64_t cols = 0;
  const void* x = nullptr;
  std::int64_t x_stride = 0;
  const void* weight = nullptr;  ///< [cols]
  void* y = nullptr;             ///< May be `x` itself, with the same stride; no other overlap.
  std::int64_t y_stride = 0;
  float eps = 1e-6F;
  LaunchOptions options{};
};

/// y = x / sqrt(mean(x^2) + eps) * weight
cudaError_t rmsnorm(const RmsNormArgs& args, cudaStream_t stream);

/// For `options.config`: see launch_config.h.
std::vector<LaunchConfig> rmsnorm_configs(const RmsNormArgs& args);

struct AddRmsNormArgs {
  DType dtype = DType::kBf16;
  std::int64_t rows = 0;
  std::int64_t cols = 0;
  void* x = nullptr;
  std::int64_t x_stride = 0;
  void* residual = nullptr;  ///< Shares no element with `x`.
  std::int64_t residual_stride = 0;
  const void* weight = nullptr;  ///< [cols]
  float eps = 1e-6F;
  LaunchOptions options{};
};

/// residual += x, then x = rmsnorm(residual). The sum is rounded to `dtype` before it is normalised, as it would be
/// between two separate kernels.
cudaError_t add_rmsnorm(const AddRmsNormArgs& args, cudaStream_t stream);

/// For `options.config`: see launch_config.h.
std::vector<LaunchConfig> add_rmsnorm_configs(const AddRmsNormArgs& args);

struct RmsNormBwdArgs {
  DType dtype = DType::kBf16;
  std::int64_t rows = 0;
  std::int64_t cols = 0;
  const void* x = nullptr;
  std::int64_t x_stride = 0;
  const void* weight = nullptr;  ///< [cols]
  const void* dy = nullptr;
  std::int64_t dy_stride = 0;
  void* dx = nullptr;  ///< May be `x` or `dy` itself, with the same stride; no other overlap.
  std::int64_t dx_stride = 0;
  void* dw = nullptr;  ///< [cols]. Overwritten, not added to; with no rows, left as it is.
  float eps = 1e-6F;
  LaunchOptions options{};
};

/// What rmsnorm_bwd needs in `options.workspace`, on a multiple of 16 bytes. Its contents do not matter. Needs no GPU.
std::size_t rmsnorm_bwd_workspace_bytes(std::int64_t rows, std::int64_t cols);

/// The gradients of rmsnorm with respect to x and weight, in two launches. It needs nothing saved by the forward pass.
cudaError_t rmsnorm_bwd(const RmsNormBwdArgs& args, cudaStream_t stream);

}  // namespace kernelmark
