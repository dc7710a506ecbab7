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

MainloopParams mainloop_params(const GemmProblem& a, HopperTile tile, Multicast multicast, int epilogue_bytes) {
  constexpr int kSwizzleBytes = 1024;
  const int stage_bytes = tile.stage_bytes() + (a.has_block_scales() ? tile.m * static_cast<int>(sizeof(float)) : 0);
  const auto whole_periods = [](int bytes) { return static_cast<int>(ceil_div(bytes, kSwizzleBytes)) * kSwizzleBytes; };
  const int room = kHopperSharedBytes - kMainloopHeaderBytes - whole_periods(epilogue_bytes);
  const int stages = std::min(room / stage_bytes, kMaxStages);
  return {.stages = stages,
          .shared_bytes = kMainloopHeaderBytes + whole_periods(stages * stage_bytes),
          .multicast = multicast,
          .x_rows = static_cast<int>(a.m),
          .w_rows = static_cast<int>(a.n),
          .gemm = gemm_params(a),
          .grouped = {}};
}

}  // namespace

cudaError_t plan_mainloop(MainloopParams& params, MainloopMaps& maps, const GemmProblem& a, HopperTile tile,
                          Multicast multicast, int epilogue_bytes) {
  params = mainloop_params(a, tile, multicast, epilogue_bytes);
  const MatrixSpan x{a.x, a.m, a.k, a.x_stride, a.operand_bytes()};
  const MatrixSpan w{a.w, a.n, a.k, a.w_stride, a.operand_bytes()};
  const cudaError_t status = make_maps(maps.x, x, multicast == Multicast::kX ? tile.m / 2 : tile.m);
  if (status != cudaSuccess) return status;
  return make_maps(maps.w, w, multicast == Multicast::kW ? tile.n / 2 : tile.n);
}

cudaError_t plan_grouped_mainloop(MainloopParams& params, MainloopMaps& maps, const GemmProblem& a, HopperTile tile,
                                  int epilogue_bytes, int groups, GroupedLoads loads) {
  params = mainloop_params(a, tile, Multicast::kNone, epilogue_bytes);
  params.grouped = loads;
  constexpr int kLongestBurst = 4;
  if (loads.w_is_read_once) params.grouped.w_burst = std::min(kLongestBurst, 2 * params.stages / 3);
  const MatrixSpan x{a.x, a.m, a.k, a.x_stride, a.operand_bytes()};
  const MatrixSpan w{a.w, groups * a.n, a.k, a.w_stride, a.operand_bytes()};
  const int box_cols = HopperTile::kRowBytes / a.operand_bytes();
  const cudaError_t status = make_tensor_map(maps.w.whole, w, tile.n / 2, box_cols, {},
                                             loads.w_is_read_once ? BoxOrder::kInBursts : BoxOrder::kOneByOne);
  return status != cudaSuccess || loads.x_rows != nullptr ? status : make_tensor_map(maps.x.whole, x, tile.m, box_cols);
}

}  // namespace kernelmark::detail
