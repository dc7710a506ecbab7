#include "kernels/common/tensor_map.h"

#include <array>

namespace kernelmark::detail {
namespace {

/// Through the runtime, so that programs start on a machine without a driver.
decltype(&cuTensorMapEncodeTiled) find_encoder() {
  void* function = nullptr;
#if CUDART_VERSION >= 12050
  cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000, cudaEnableDefault);
#else
  cudaGetDriverEntryPoint("cuTensorMapEncodeTiled", &function, cudaEnableDefault);
#endif
  return reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(function);
}

}  // namespace

cudaError_t make_tensor_map(CUtensorMap& map, const MatrixSpan& matrix, int box_rows, int box_cols,
                            std::initializer_list<Stack> stacks, BoxOrder order) {
  static const auto encode = find_encoder();
  if (encode == nullptr) return cudaErrorNotSupported;

  constexpr int kMaxRank = 5;
  std::array<cuuint64_t, kMaxRank> sizes = {static_cast<cuuint64_t>(matrix.cols), static_cast<cuuint64_t>(matrix.rows)};
  std::array<cuuint64_t, kMaxRank - 1> strides = {static_cast<cuuint64_t>(matrix.stride * matrix.element_bytes)};
  unsigned rank = 2;
  for (const Stack& stack : stacks) {
    strides.at(rank - 1) = stack.stride * matrix.element_bytes;
    sizes.at(rank++) = stack.size;
  }
  const std::array box = {static_cast<cuuint32_t>(box_cols), static_cast<cuuint32_t>(box_rows), 1U, 1U, 1U};
  const std::array<cuuint32_t, kMaxRank> steps = {1, 1, 1, 1, 1};
  const auto type = matrix.element_bytes == 1 ? CU_TENSOR_MAP_DATA_TYPE_UINT8 : CU_TENSOR_MAP_DATA_TYPE_UINT16;
  const auto swizzle = box_cols * matrix.element_bytes == 128 ? CU_TENSOR_MAP_SWIZZLE_128B : CU_TENSOR_MAP_SWIZZLE_NONE;
  // Fetching the next 128 bytes too suits DRAM, but delays the first box, which on short rows weighs more. A burst
  // asks for those bytes itself, and is 5 to 6% slower if they are fetched for it.
  constexpr std::int64_t kShortRowBytes = 2048;
  const bool fetches_ahead = order == BoxOrder::kOneByOne && matrix.cols * matrix.element_bytes > kShortRowBytes;
  const auto promotion = fetches_ahead ? CU_TENSOR_MAP_L2_PROMOTION_L2_256B : CU_TENSOR_MAP_L2_PROMOTION_L2_128B;
  const CUresult status =
      encode(&map, type, rank, const_cast<void*>(matrix.data), sizes.data(), strides.data(), box.data(), steps.data(),
             CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle, promotion, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  return status == CUDA_SUCCESS ? cudaSuccess : cudaErrorInvalidValue;
}

}  // namespace kernelmark::detail
