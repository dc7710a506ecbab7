// Split-K GEMM on Hopper, for outputs with too few tiles to occupy the card. Its stores need no alignment, so without a
// split it also serves any y.
//
// Grid: tiles x split. The blocks of one tile are a cluster, and each sums one K range.
// Warps: the mainloop's producers and consumers.
// Shared memory: the mainloop's, then the buffer of the split-K sum.
#pragma once

#include "kernels/gemm/epilogue/direct_store.cuh"
#include "kernels/gemm/epilogue/sm90_split_k_sum.cuh"
#include "kernels/gemm/mainloop/sm90_mainloop.cuh"

namespace kernelmark::detail {

template <int kM, int kN>
struct SplitKParams {
  typename SplitKScheduler<kM, kN>::Params scheduler;
  int share;
  MainloopParams mainloop;
  MainloopMaps maps;
};

template <class Mainloop, class Transform>
__global__ void __launch_bounds__(Mainloop::kWarps* kWarpSize, 1)
    gemm_split_k(const __grid_constant__ SplitKParams<Mainloop::kM, Mainloop::kN> p) {
  using T = typename Mainloop::Element;
  constexpr int kM = Mainloop::kM;
  constexpr int kN = Mainloop::kN;
  const GemmParams& gemm = p.mainloop.gemm;
  extern __shared__ MainloopHeader header[];
  Mainloop mainloop(p.mainloop, p.maps, header[0]);
  const int warp = mainloop.warp();

  // Without multicast, no block needs another before it pushes its sums, so the cluster's barrier hides under the
  // loads.
  const bool splits = gridDim.y > 1;
  const bool waits_late = splits && mainloop.pair().size() == 1;
  if (warp >= Mainloop::kConsumerWarps) {
    if (waits_late) ptx::cluster_arrive_relaxed();
    SplitKScheduler<kM, kN> scheduler(p.scheduler, gemm, mainloop.pair());
    mainloop.produce(scheduler);
    __syncwarp();
    if (waits_late) ptx::cluster_wait();
    return;
  }

  const SplitKSum<kM, kN> sum(reinterpret_cast<char*>(header) + p.mainloop.shared_bytes, header[0].epilogue_barrier,
                              p.share);
  if (threadIdx.x == 0) sum.init();
  __syncwarp();
  mainloop.synchronize();
  if (waits_late) ptx::cluster_arrive_relaxed();

  // Mainloop.
  const WorkTile tile = SplitKScheduler<kM, kN>(p.scheduler, gemm, mainloop.pair()).tile();
  const int warps_with_rows = max(0, min(Mainloop::kConsumerWarps, (tile.row_end - tile.row + 15) / 16));
  if (threadIdx.x == 0) sum.expect(warps_with_rows);
  __syncwarp();
  if (waits_late) ptx::cluster_wait();
  if (gemm.pdl) ptx::griddepcontrol_wait();
  Transform transform(gemm, tile.group, tile.row + 16 * warp, tile.col);
  transform.prefetch();
  float d[kN / 2] = {};
  mainloop.start(d, tile.k.count, [](int, int) {});
  mainloop.multiply(d, tile.k.count, /*last=*/false);
  mainloop.finish(d);
  if (warp >= warps_with_rows) return;

  // Epilogue.
  const auto store = [&](int col, const float* values) {
    store_fragment<T>(gemm, tile.row + 16 * warp, tile.row_end, tile.col + col, values);
  };
  if (!splits) {
    transform.load();
    transform(d);
#pragma unroll
    for (int col = 0; col < kN; col += 8) store(col, d + col / 2);
    return;
  }
  sum.push(d, mainloop.pair());
  sum.reduce([&](int col, float(&sums)[4]) {
    transform(col, sums);
    store(col, sums);
  });
}

}  // namespace kernelmark::detail
