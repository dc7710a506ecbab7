// Softmax, or its gradient, with the row held in registers: every byte crosses the memory bus once, and every
// exponential is taken once. The teams and the prefetch are rmsnorm's, for the reasons given there.
// Shared memory holds only the warps' running max and sum.
#pragma once

#include "kernels/common/ptx.cuh"
#include "kernels/common/row_team.cuh"
#include "kernels/softmax/directions.cuh"
#include "kernels/softmax/params.h"

namespace kernelmark::detail {

/// The widest layouts are held to 64 registers: a cluster that waits for its sums needs another on its SMs that loads.
template <class Piece, class Team, bool kMayPrefetch>
__global__ void __launch_bounds__(Team::kBlockThreads, Piece::kCount > 2 ? kMaxBlockThreads / Team::kBlockThreads : 1)
    softmax_narrow(const SoftmaxParams p) {
  constexpr int kVectors = Piece::kCount;
  __shared__ typename Team::template Shared<typename Piece::Summary> shared;

  // A thread's vectors lie Team::kSize apart. A team past the last row has none, but stays for the block's barrier.
  const std::int64_t row = Team::row();
  const unsigned lane = Team::lane();
  const unsigned width = Team::kRows == 1 || row < p.rows ? static_cast<unsigned>(p.width) : 0;
  const auto inside = [&](int v) { return lane + v * Team::kSize < width; };
  const auto input = [&](int i) { return static_cast<const uint4*>(p.inputs[i]) + row * p.input_strides[i] + lane; };
  uint4* output = static_cast<uint4*>(p.output) + row * p.output_stride + lane;

  // Load.
  ptx::wait_and_launch_dependents_if(p.pdl);
  uint4 bits[Piece::kInputs][kVectors];
#pragma unroll
  for (int v = 0; v < kVectors; ++v) {
#pragma unroll
    for (int i = 0; i < Piece::kInputs; ++i) {
      bits[i][v] = Piece::padding();
      ptx::load_if(inside(v), bits[i][v], input(i) + v * Team::kSize);
    }
  }
  if (kMayPrefetch && row < p.prefetch.below && lane == 0) {
#pragma unroll
    for (int i = 0; i < Piece::kInputs; ++i)
      ptx::bulk_prefetch_to_l2(input(i) + p.prefetch.ahead * p.input_strides[i], width * kVectorBytes);
  }
  Team::open(shared);

  // Summarise, merge and store.
  const Piece piece(bits);
  const auto whole = Team::total(shared, piece.summary);
#pragma unroll
  for (int v = 0; v < kVectors; ++v) {
    if constexpr (Piece::kInputs == 2 && kVectors > 2) ptx::keep_packed(bits[0][v], bits[1][v]);
    ptx::store_if(inside(v), output + v * Team::kSize, piece.result(v, whole));
  }
}

}  // namespace kernelmark::detail
