// Softmax, or its gradient, for rows that are too wide for registers, or off 16-byte bounds and not peeled.
//
// Each block of a cluster takes a slice of the row, and keeps it in shared memory between the walk that summarises it
// and the walk that writes the results: so these rows, too, are read from memory once. The slice stays in its
// own dtype, and its exponentials are taken twice. That leaves room for several blocks on an SM, of which some load
// while others wait for their cluster. Only a slice that outgrows shared memory is read again.
//
// A thread revisits only its own columns, so neither the copy nor working in place needs a barrier.
#pragma once

#include "kernels/common/ptx.cuh"
#include "kernels/common/row_team.cuh"
#include "kernels/softmax/directions.cuh"
#include "kernels/softmax/params.h"

namespace kernelmark::detail {

template <class Piece>
__global__ void __launch_bounds__(kMaxBlockThreads, 1) softmax_wide(const SoftmaxParams p) {
  using Team = WideTeam<typename Piece::Summary>;
  using Bits = typename Piece::Bits;
  constexpr int kCount = Piece::kCount;
  constexpr int kInputs = Piece::kInputs;
  __shared__ typename Team::Shared shared;
  extern __shared__ uint4 stage[];

  const std::int64_t row = blockIdx.x;
  const std::int64_t start = blockIdx.y * p.slice;
  const auto length = static_cast<unsigned>(max(min(p.slice, p.width - start), std::int64_t{0}));
  const auto input = [&](int i) { return static_cast<const Bits*>(p.inputs[i]) + row * p.input_strides[i] + start; };
  Bits* const copies = reinterpret_cast<Bits*>(stage);
  const auto copy_of = [&](int i) { return copies + i * length; };
  Bits* output = static_cast<Bits*>(p.output) + row * p.output_stride + start;

  using Held = Bits[kInputs][kCount];
  const auto load = [&](Held& bits, unsigned first, bool from_copy) {
#pragma unroll
    for (int v = 0; v < kCount; ++v) {
      const unsigned column = first + v * blockDim.x;
#pragma unroll
      for (int i = 0; i < kInputs; ++i) {
        bits[i][v] = Piece::padding();
        if (!from_copy) ptx::load_once_if(column < length, bits[i][v], input(i) + column);
        if (from_copy && column < length) bits[i][v] = copy_of(i)[column];
      }
    }
  };

  // The walk makes several trips to memory. With the whole slice on its way to the L2, only the first is a long one.
  ptx::wait_and_launch_dependents_if(p.pdl);
  if (p.prefetches_slice && threadIdx.x == 0) {
#pragma unroll
    for (int i = 0; i < kInputs; ++i) ptx::prefetch_vectors_within(input(i), length * sizeof(Bits));
  }
  Team::open(shared);

  // Copy and summarise.
  auto summary = nothing<typename Piece::Summary>();
  for (unsigned first = threadIdx.x; first < length; first += kCount * blockDim.x) {
    Held bits;
    load(bits, first, /*from_copy=*/false);
#pragma unroll
    for (int v = 0; v < kCount; ++v) {
      const unsigned column = first + v * blockDim.x;
#pragma unroll
      for (int i = 0; i < kInputs; ++i) {
        if (p.staged && column < length) copy_of(i)[column] = bits[i][v];
      }
    }
    summary = merge(summary, Piece(bits).summary);
  }
  const auto whole = Team::total(shared, summary);

  // Finish and store.
  for (unsigned first = threadIdx.x; first < length; first += kCount * blockDim.x) {
    Held bits;
    p.staged ? load(bits, first, /*from_copy=*/true) : load(bits, first, /*from_copy=*/false);
    const Piece piece(bits, whole);
#pragma unroll
    for (int v = 0; v < kCount; ++v) {
      const unsigned column = first + v * blockDim.x;
      ptx::store_if(column < length, output + column, piece.result(v, whole));
    }
  }
}

}  // namespace kernelmark::detail
