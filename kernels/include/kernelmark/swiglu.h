// The activation of a gated MLP, over the output of its fused gate and up projections.
//
// It works in fp32 and rounds each result once. It allocates nothing, never synchronises, needs no workspace and can be
// captured in a graph.
//
// Strides count elements. Any width below 2^31, stride and element-aligned pointer is served; the fast path needs
// pointers, strides and width to be multiples of 16 bytes. With no rows or no columns nothing is launched. A negative
// size, a short stride, a null or misaligned pointer and an unknown dtype give cudaErrorInvalidValue.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

#include "kernelmark/dtype.h"
#include "kernelmark/launch_options.h"

namespace kernelmark {

struct SwigluArgs {
  DType dtype = DType::kBf16;
  std::int64_t rows = 0;
  std::int64_t cols = 0;          ///< Of `y`.
  const void* gate_up = nullptr;  ///< [rows, 2 cols]: each row holds its gates, then its ups.
  std::int64_t gate_up_stride = 0;
  void* y = nullptr;  ///< May be either half of `gate_up`, with the same stride; no other overlap.
  std::int64_t y_stride = 0;
  LaunchOptions options{};
};

/// y = gate / (1 + e^-gate) * up
cudaError_t swiglu(const SwigluArgs& args, cudaStream_t stream);

}  // namespace kernelmark
