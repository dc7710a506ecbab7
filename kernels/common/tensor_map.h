#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <cstdint>
#include <initializer_list>

namespace kernelmark::detail {

/// A row-major matrix of 8-bit or 16-bit elements. Its rows start on multiples of 16 bytes.
struct MatrixSpan {
  const void* data;
  std::int64_t rows;
  std::int64_t cols;
  std::int64_t stride;
  int element_bytes = 2;
};

/// A further dimension, along which there are `size` such matrices.
struct Stack {
  std::int64_t size;
  std::int64_t stride;
};

/// How the boxes of a row are loaded: one now and the next later, or several neighbours at once.
enum class BoxOrder { kOneByOne, kInBursts };

/// Describes `matrix` to the TMA, which moves it in boxes. Those with rows of 128 bytes are swizzled in shared memory:
/// 16-byte vector v of row r lies at v ^ (r % 8). Narrower ones lie plain.
cudaError_t make_tensor_map(CUtensorMap& map, const MatrixSpan& matrix, int box_rows, int box_cols,
                            std::initializer_list<Stack> stacks = {}, BoxOrder order = BoxOrder::kOneByOne);

}  // namespace kernelmark::detail
