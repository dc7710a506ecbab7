#include "kernels/gemm/mainloop/sm90_params.h"

#include <algorithm>

#include "kernels/common/tensor_map.h"

namespace kernelmark::detail {
namespace {

cudaError_t make_maps(OperandMaps& maps, const MatrixSpan& matrix, int box_rows) {
  const int last_rows = static_cast<int>((matrix.rows - 1) % box_rows + 1);
  const int box_cols = HopperTile::kRowBytes / matrix.element_bytes;
  const cudaError_t status = make_tensor_map(maps.whole, matrix, box_rows, box_cols);
  return status != cudaSuccess ? status : make_tensor_map(maps.last, matrix, last_rows, box_cols);
}

}  // namespace

cudaError_t plan_mainloop(MainloopParams& params, MainloopMaps& maps, const GemmProblem& a, HopperTile tile,
                          Multicast multicast, int epilogue_bytes, int groups) {
  constexpr int kSwizzleBytes = 1024;
  const int stage_bytes = tile.stage_bytes() + (a.has_block_scales() ? tile.m * static_cast<int>(sizeof(float)) : 0);
  params.stages = std::min((kHopperSharedBytes - kMainloopHeaderBytes - epilogue_bytes) / stage_bytes, kMaxStages);
  const int all_stages = params.stages * stage_bytes;
  params.shared_bytes = kMainloopHeaderBytes + static_cast<int>(ceil_div(all_stages, kSwizzleBytes)) * kSwizzleBytes;
  params.multicast = multicast;
  params.x_rows = groups == 1 ? static_cast<int>(a.m) : INT32_MAX;
  params.w_rows = groups == 1 ? static_cast<int>(a.n) : INT32_MAX;
  params.gemm = gemm_params(a);

  const MatrixSpan x{a.x, a.m, a.k, a.x_stride, a.operand_bytes()};
  const MatrixSpan w{a.w, groups * a.n, a.k, a.w_stride, a.operand_bytes()};
  const cudaError_t status = make_maps(maps.x, x, multicast == Multicast::kX ? tile.m / 2 : tile.m);
  if (status != cudaSuccess) return status;
  return make_maps(maps.w, w, multicast == Multicast::kW ? tile.n / 2 : tile.n);
}

}  // namespace kernelmark::detail
