// The end of a MoE layer: each token's weighted expert results are summed, in the order of its slots.
//
// Grid: a thread for each 16 bytes of y.
#pragma once

#include "kernels/common/access.cuh"
#include "kernels/common/divisor.h"
#include "kernels/common/edges.cuh"
#include "kernels/common/ptx.cuh"
#include "kernels/moe/params.h"

namespace kernelmark::detail {

/// Widths and strides count vectors.
struct MoeCombineParams {
  static constexpr int kThreads = 256;

  Routing routing;
  const uint4* results;  ///< [slots, width]. Those of other ranks' slots were never written.
  uint4* y;
  std::uint32_t y_stride;
  Divisor width;
  unsigned threads;
  bool pdl;
};

template <class T>
__global__ void __launch_bounds__(MoeCombineParams::kThreads) moe_combine(const MoeCombineParams p) {
  using Access = VectorAccess<T>;
  constexpr int kDepth = 8;
  const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
  const auto [token, vector] = p.width.divide(min(thread, p.threads - 1));
  const int first_slot = token * p.routing.top;

  // The ids were settled several kernels ago, and need no waiting for.
  unsigned local = 0;
  for (int j = 0; j < p.routing.top; ++j)
    local |= unsigned{p.routing.expert_of(first_slot + j) < p.routing.experts} << j;
  ptx::wait_and_launch_dependents_if(p.pdl);

  Floats<Access::kSize> sum{};
  for (int first = 0; first < p.routing.top; first += kDepth) {
    uint4 results[kDepth] = {};
#pragma unroll
    for (int j = 0; j < kDepth; ++j)
      ptx::load_once_if(local >> (first + j) & 1, results[j],
                        row_of(p.results, first_slot + first + j, p.width.value()) + vector);
#pragma unroll
    for (const uint4& result : results) sum += Access::unpack(result);
  }
  if (thread < p.threads) row_of(p.y, token, p.y_stride)[vector] = Access::pack(sum);

  // No one reads the results again, so those that are still in the L2 need never reach DRAM. Eight lanes have read a
  // line, and each drops those of every eighth slot.
  __syncwarp();
  if (thread >= p.threads || p.width.value() % 8 != 0) return;
  for (int j = vector % 8; j < p.routing.top; j += 8)
    ptx::discard_from_l2(row_of(p.results, first_slot + j, p.width.value()) + vector / 8 * 8);
}

}  // namespace kernelmark::detail
