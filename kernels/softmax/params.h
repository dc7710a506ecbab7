#pragma once

#include <cstdint>

#include "kernelmark/dtype.h"
#include "kernels/common/row_layout.h"

namespace kernelmark::detail {

/// Both directions as their kernels see them: x in and y out, or y and dy in and dx out.
struct SoftmaxParams {
  // Widths and strides count accesses: vectors or single elements, as the kernel reads them.
  std::int64_t rows = 0;
  std::int64_t width = 0;
  const void* inputs[2] = {};
  std::int64_t input_strides[2] = {};
  void* output = nullptr;
  std::int64_t output_stride = 0;
  RowPrefetch prefetch{};  ///< For the narrow kernel.
  bool pdl = false;
  // For the wide kernel.
  bool staged = false;  ///< A block keeps its slice in shared memory.
  bool prefetches_slice = false;
  std::int64_t slice = 0;  ///< The width of a block's part of a row.
};

/// The forward direction with one of kPeeledLayouts, and with `p` in elements.
cudaError_t launch_peeled(const SoftmaxParams& p, DType dtype, int layout, cudaStream_t stream);

}  // namespace kernelmark::detail
