// One-pass softmax for rows of any width and alignment, where x and y are equally far from a multiple of 16 bytes. The
// grid has a team for each row, which holds the row's body in registers (peeled_row.cuh). Shared memory holds only the
// warps' running max and sum.
//
// A thread with many vectors keeps them packed across the reduction and takes their exponentials again, so that an SM
// holds twice as much of x.
#pragma once

#include "kernels/common/peeled_row.cuh"
#include "kernels/common/row_team.cuh"
#include "kernels/softmax/directions.cuh"
#include "kernels/softmax/params.h"

namespace kernelmark::detail {

/// The widths and strides in `p` count elements.
template <class T, class Team, int kVectors>
__global__ void __launch_bounds__(Team::kBlockThreads, kVectors > 2 ? kMaxBlockThreads / Team::kBlockThreads : 1)
    softmax_peeled(const SoftmaxParams p) {
  using Body = SoftmaxForward<VectorAccess<T>, kVectors>;
  using Edge = SoftmaxForward<ScalarAccess<T>, 1>;
  constexpr bool kStaysPacked = kVectors * VectorAccess<T>::kSize > 40;
  __shared__ typename Team::template Shared<Exponentials> shared;

  const std::int64_t row = Team::row();
  const int cols = Team::kRows == 1 || row < p.rows ? static_cast<int>(p.width) : 0;
  const T* x = static_cast<const T*>(p.inputs[0]) + row * p.input_strides[0];
  T* y = static_cast<T*>(p.output) + row * p.output_stride;
  const PeeledRow<T, Team> part(y, cols);

  // Load.
  ptx::wait_and_launch_dependents_if(p.pdl);
  uint4 bits[1][kVectors];
#pragma unroll
  for (int v = 0; v < kVectors; ++v) {
    bits[0][v] = Body::padding();
    ptx::load_if(part.has_vector(v), bits[0][v], part.body(x) + v * Team::kSize);
  }
  T edge[1][1] = {{Edge::padding()}};
  ptx::load_if(part.has_edge(), edge[0][0], x + part.edge_column());
  if (row < p.prefetch.below && Team::lane() == 0)
    ptx::prefetch_vectors_within(x + p.prefetch.ahead * p.input_strides[0], cols * sizeof(T));
  Team::open(shared);

  // Reduce to the row's max and sum.
  const Body body(bits);
  const Exponentials whole =
      Team::total(shared, part.warp_has_edges() ? merge(body.summary, Edge(edge).summary) : body.summary);

  // Store.
  if (part.has_edge()) y[part.edge_column()] = Edge(edge, whole).result(0, whole);
#pragma unroll
  for (int v = 0; v < kVectors; ++v) {
    uint4 result;
    if constexpr (kStaysPacked) {
      ptx::keep_packed(bits[0][v]);
      result = SoftmaxForward<VectorAccess<T>, 1>({{bits[0][v]}}, whole).result(0, whole);
    } else {
      result = body.result(v, whole);
    }
    ptx::store_if(part.has_vector(v), part.body(y) + v * Team::kSize, result);
  }
}

}  // namespace kernelmark::detail
