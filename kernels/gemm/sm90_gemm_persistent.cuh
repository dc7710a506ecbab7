// Persistent, warp-specialized GEMM for many tokens on Hopper, made of a tile scheduler, a mainloop, and an epilogue of
// a transform and a store.
//
// Grid: a block for each SM, or for each tile if those are fewer.
// Warps: the consumers multiply and store. The producers load, and run on into the next tile before this one is done.
// Shared memory: the mainloop's, then the store's buffers.
#pragma once

#include "kernels/gemm/mainloop/sm90_mainloop.cuh"

namespace kernelmark::detail {

template <class Scheduler, class Store>
struct PersistentParams {
  typename Scheduler::Params scheduler;
  MainloopParams mainloop;
  MainloopMaps maps;
  typename Store::Params store;
};

/// Wide tiles need the producers' registers, and only a whole warpgroup can give them up.
template <class Mainloop>
constexpr bool kMovesRegisters = (Mainloop::kM * Mainloop::kN) > 128 * 128;

/// Each of the three warpgroups starts with 168.
template <class Mainloop>
constexpr int kConsumerRegisters = (3 * 168 - Mainloop::kProducerRegisters) / 2;

template <class Mainloop>
constexpr int kPersistentThreads =
    (kMovesRegisters<Mainloop> ? Mainloop::kConsumerWarps + 4 : Mainloop::kWarps) * kWarpSize;

template <class Scheduler, class Mainloop, class Transform, class Store>
__global__ void __launch_bounds__(kPersistentThreads<Mainloop>, 1)
    gemm_persistent(const __grid_constant__ PersistentParams<Scheduler, Store> p) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL  // No other target launches it, and without setmaxnreg its registers would spill.
  const GemmParams& gemm = p.mainloop.gemm;
  extern __shared__ MainloopHeader header[];
  Mainloop mainloop(p.mainloop, p.maps, header[0]);
  if constexpr (requires { Scheduler::prepare(p.scheduler); }) Scheduler::prepare(p.scheduler);

  if (mainloop.warp() >= Mainloop::kConsumerWarps) {
    if constexpr (kMovesRegisters<Mainloop>) ptx::setmaxnreg_dec<Mainloop::kProducerRegisters>();
    Scheduler scheduler(p.scheduler, gemm, mainloop.pair());
    mainloop.produce(scheduler);
  } else {
    mainloop.synchronize();
    if constexpr (kMovesRegisters<Mainloop>) ptx::setmaxnreg_inc<kConsumerRegisters<Mainloop>>();
    Scheduler scheduler(p.scheduler, gemm, mainloop.pair());
    Store store(p.store, gemm, ptx::shared_address(header) + p.mainloop.shared_bytes, mainloop.warp());
    if (gemm.pdl) ptx::griddepcontrol_wait();
    typename Mainloop::Sums d = {};
    while (!scheduler.done()) {
      const WorkTile tile = scheduler.tile();
      // Mainloop, with the previous tile's stores under its first k-blocks.
      Transform transform(gemm, tile.group, tile.row + 16 * mainloop.warp(), tile.col);
      store.begin(tile);
      if constexpr (requires { mainloop.begin(tile); }) mainloop.begin(tile);
      mainloop.start(d, tile.k.count, [&](int first_col, int end) { store.drain(first_col, end); });
      transform.prefetch();
      scheduler.advance();
      mainloop.multiply(d, tile.k.count, /*last=*/scheduler.done());

      // Epilogue.
      transform.load();
      mainloop.finish(d);
      transform(d);
      store.take(d, tile);
    }
    store.flush(mainloop);
  }
#endif
}

}  // namespace kernelmark::detail
