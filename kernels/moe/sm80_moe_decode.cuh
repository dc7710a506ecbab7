// A MoE layer for a few tokens, as two split-K GEMVs and no sort: gate_up with the activation, and down with the sum
// over a token's slots. Each slot reads its expert's weights for itself.
//
// Grid: a block for each four rows of weights, times the slots (gate_up) or the tokens (down).
// Warps: all alike. They split K, which for down runs through all of a token's slots.
// Shared memory: each warp's four sums.
//
// A lane loads 16 bytes of each row and of x. An MMA takes them as they come: each four lanes fill one of its rows and
// one of its columns, and the diagonal of the result holds their dot products.
#pragma once

#include <type_traits>

#include "kernels/common/divisor.h"
#include "kernels/common/edges.cuh"
#include "kernels/common/ptx_mma.cuh"
#include "kernels/gemm/epilogue/gated_activation.cuh"
#include "kernels/moe/params.h"
#include "kernels/moe/quantize_block.cuh"

namespace kernelmark::detail {

/// One of the two GEMVs. Strides count vectors of their own operand.
struct MoeGemvParams {
  static constexpr int kRows = 4;
  static constexpr int kDepth = 2;  ///< Vectors of each row that a lane has in flight.
  static constexpr int kMaxWarps = 8;
  static constexpr int kWarpStep = kDepth * kWarpSize;

  Routing routing;
  const uint4* w;
  std::uint32_t w_stride;
  int n;
  Divisor vectors;  ///< In a row of w: a multiple of 4, and of 8 for FP8.
  const float* w_scale;
  const void* bias;
  const uint4* x;
  std::uint32_t x_stride;
  void* y;
  std::uint32_t y_stride;  ///< In elements.
  GatedActivation activation;
  bool pdl;
};

/// A warp's share of the dot products of x with four rows of weights. T is x's type, and W the weights'.
template <class T, class W>
class FourDots {
  static constexpr int kRows = MoeGemvParams::kRows;
  static constexpr int kXVectors = sizeof(T) / sizeof(W);

 public:
  /// One lane's 16 bytes of K. All is zero where there is nothing to load.
  struct Step {
    uint4 w[kRows] = {};
    uint4 x[kXVectors] = {};
    float factors[2] = {};  ///< On the first two rows, and on the others.
  };

  /// Rows `row`, `row` + 1, and the same `half_offset` further on.
  static __device__ void load_weights(Step& step, const MoeGemvParams& p, bool wanted, std::uint32_t expert, int row,
                                      int half_offset, unsigned vector, float factor) {
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
      const uint4* w = row_of(p.w, expert * p.n + row + i % 2 + i / 2 * half_offset, p.w_stride);
      ptx::load_once_if(wanted, step.w[i], w + vector);
    }
#pragma unroll
    for (int half = 0; half < 2 && wanted; ++half) {
      const std::uint32_t block = (expert * p.n + row + half * half_offset) / kScaleBlock;
      step.factors[half] = kIsE4m3<W> ? factor * row_of(p.w_scale, block, p.vectors.value() / 8)[vector / 8] : factor;
    }
  }

  static __device__ void load_x(Step& step, const MoeGemvParams& p, bool wanted, std::uint32_t row, unsigned vector) {
#pragma unroll
    for (int i = 0; i < kXVectors; ++i)
      ptx::load_if(wanted, step.x[i], row_of(p.x, row, p.x_stride) + kXVectors * vector + i);
  }

  __device__ void add(const Step& step) {
    QuantizedVector x{step.x[0], 1};
    if constexpr (kIsE4m3<W>) x = quantize_block<T>(step.x);
    const unsigned row = threadIdx.x % kWarpSize / 4;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const uint4& upper = step.w[2 * half];
      const uint4& lower = step.w[2 * half + 1];
      float d[4] = {};
      ptx::mma<W>(d, {upper.x, lower.x, upper.y, lower.y}, x.bits.x, x.bits.y);
      ptx::mma<W>(d, {upper.z, lower.z, upper.w, lower.w}, x.bits.z, x.bits.w);
      const float factor = step.factors[half] * x.scale;
      sums_[2 * half] = fmaf(row % 2 == 0 ? d[0] : d[1], factor, sums_[2 * half]);
      sums_[2 * half + 1] = fmaf(row % 2 == 0 ? d[2] : d[3], factor, sums_[2 * half + 1]);
    }
  }

  /// By all threads. In the first warp, lane i gets the whole sum of row i % 4.
  __device__ float sum_over_block() const {
    __shared__ float by_warp[MoeGemvParams::kMaxWarps][kRows];
    const unsigned lane = threadIdx.x % kWarpSize;
    // Each four lanes take the diagonal from the one that has it, a row each.
    float own = 0;
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
      const float diagonal = __shfl_sync(kWholeWarp, sums_[i], lane / 8, 4);
      if (lane % 4 == i) own = diagonal;
    }
    own = sum_over_quads(own);
    if (lane < kRows) by_warp[threadIdx.x / kWarpSize][lane] = own;
    __syncthreads();
    static_assert(MoeGemvParams::kMaxWarps * kRows == kWarpSize);
    return sum_over_quads(lane / 4 < blockDim.x / kWarpSize ? by_warp[lane / 4][lane % 4] : 0);
  }

 private:
  static __device__ float sum_over_quads(float value) {
#pragma unroll
    for (int distance = 4; distance < kWarpSize; distance *= 2) value += __shfl_xor_sync(kWholeWarp, value, distance);
    return value;
  }

  float sums_[kRows] = {};  // Meaningful only in the lanes that hold the diagonal.
};

template <class T, class W>
__global__ void __launch_bounds__(MoeGemvParams::kMaxWarps* kWarpSize) moe_decode_gate_up(const MoeGemvParams p) {
  using Dots = FourDots<T, W>;
  const int slot = blockIdx.z;
  const int col = 2 * blockIdx.x;
  const int inter = p.n / 2;
  if (p.pdl) ptx::griddepcontrol_wait();
  ptx::launch_dependents();
  const std::uint32_t expert = p.routing.expert_of(slot);
  if (expert >= p.routing.experts) return;

  Dots dots;
  const unsigned lane = threadIdx.x % kWarpSize;
#pragma unroll 1
  for (unsigned first = (threadIdx.x - lane) * MoeGemvParams::kDepth; first < p.vectors.value();
       first += blockDim.x * MoeGemvParams::kDepth) {
    typename Dots::Step steps[MoeGemvParams::kDepth];
#pragma unroll
    for (int i = 0; i < MoeGemvParams::kDepth; ++i) {
      const unsigned vector = first + i * kWarpSize + lane;
      Dots::load_weights(steps[i], p, vector < p.vectors.value(), expert, col, inter, vector, 1);
      Dots::load_x(steps[i], p, vector < p.vectors.value(), slot / p.routing.top, vector);
    }
#pragma unroll
    for (const auto& step : steps) dots.add(step);
  }

  float sum = dots.sum_over_block();
  if (threadIdx.x >= kWarpSize) return;
  if (p.bias != nullptr)
    sum +=
        static_cast<float>(row_of(static_cast<const T*>(p.bias), expert, p.n)[col + lane % 2 + lane % 4 / 2 * inter]);
  const float up = __shfl_down_sync(kWholeWarp, sum, 2);
  if (lane < 2) row_of(static_cast<T*>(p.y), slot, p.y_stride)[col + lane] = T{p.activation(sum, up)};
}

/// Under a dependent launch, its first weights are on their way before gate_up ends.
template <class T, class W>
__global__ void __launch_bounds__(MoeGemvParams::kMaxWarps* kWarpSize) moe_decode_down(const MoeGemvParams p) {
  using Dots = FourDots<T, W>;
  const int token = blockIdx.z;
  const int col = MoeGemvParams::kRows * blockIdx.x;
  const int first_slot = token * p.routing.top;
  const unsigned all_vectors = p.routing.top * p.vectors.value();

  Dots dots;
  const unsigned lane = threadIdx.x % kWarpSize;
#pragma unroll 1
  for (unsigned first = (threadIdx.x - lane) * MoeGemvParams::kDepth; first < all_vectors;
       first += blockDim.x * MoeGemvParams::kDepth) {
    typename Dots::Step steps[MoeGemvParams::kDepth];
    Divisor::Result places[MoeGemvParams::kDepth];
    bool wanted[MoeGemvParams::kDepth];
#pragma unroll
    for (int i = 0; i < MoeGemvParams::kDepth; ++i) {
      const unsigned index = first + i * kWarpSize + lane;
      places[i] = p.vectors.divide(min(index, all_vectors - 1));
      const int slot = first_slot + places[i].quotient;
      const std::uint32_t expert = p.routing.expert_of(slot);
      wanted[i] = index < all_vectors && expert < p.routing.experts;
      Dots::load_weights(steps[i], p, wanted[i], expert, col, 2, places[i].remainder, p.routing.weights[slot]);
    }
    ptx::griddepcontrol_wait();
#pragma unroll
    for (int i = 0; i < MoeGemvParams::kDepth; ++i)
      Dots::load_x(steps[i], p, wanted[i], first_slot + places[i].quotient, places[i].remainder);
#pragma unroll
    for (const auto& step : steps) dots.add(step);
  }
  ptx::launch_dependents();

  float sum = dots.sum_over_block();
  if (threadIdx.x >= MoeGemvParams::kRows) return;
  for (int slot = first_slot; p.bias != nullptr && slot < first_slot + p.routing.top; ++slot) {
    const std::uint32_t expert = p.routing.expert_of(slot);
    if (expert < p.routing.experts)
      sum = fmaf(p.routing.weights[slot],
                 static_cast<float>(row_of(static_cast<const T*>(p.bias), expert, p.n)[col + lane]), sum);
  }
  row_of(static_cast<T*>(p.y), token, p.y_stride)[col + lane] = T{sum};
}

}  // namespace kernelmark::detail
