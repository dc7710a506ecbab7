// The product on Hopper where the output has too few tiles to occupy the card. A cluster shares one tile, each block
// taking a stretch of K. Each block then finishes a share of the columns: the others push their fp32 sums straight into
// its shared memory, and it adds them in the order of their ranks. So there is no workspace, no second launch, and one
// way across the cluster. Its stores need no alignment, so with a cluster of one it also serves any y.
#pragma once

#include "kernels/gemm/outputs.cuh"
#include "kernels/gemm/sm90_scaled_pipeline.cuh"

namespace kernelmark::detail {

template <class T, int kM, int kN>
constexpr int kSplitKThreads = Pipeline<T, kM, kN>::kWarps* kWarpSize;

/// The grid is tiles x split.
template <class T, int kM, int kN>
__global__ void __launch_bounds__((kSplitKThreads<T, kM, kN>), 1)
    gemm_split_k(const __grid_constant__ PipelineParams p) {
  using Ring = PipelineFor<T, kM, kN>;
  constexpr int kConsumers = Ring::kConsumerWarps * kWarpSize;
  constexpr int kGroups = kN / 8;
  extern __shared__ PipelineBarriers barriers[];
  Ring ring(p, barriers[0]);
  const int warp = ring.warp();
  const int lane = threadIdx.x % kWarpSize;

  const int split = gridDim.y;
  const int part = blockIdx.y;
  const Corner tile = ring.tile_of(blockIdx.x >> (ring.blocks() - 1));
  const int first_slice = part * p.slices + min(part, p.longer_parts);
  const int slices = p.slices + (part < p.longer_parts);

  // A group is 8 columns, and one float4 of each thread's sums.
  const int share = p.groups_per_block;
  const int groups = max(0, min(share, kGroups - part * share));
  const int warps_with_rows = max(0, min(Ring::kConsumerWarps, (p.gemm.m - tile.row + 15) / 16));

  // Without multicast, no block needs another before it pushes its sums, so the cluster's barrier hides under the
  // loads.
  const bool waits_late = ring.blocks() == 1 && split > 1;
  std::uint64_t* all_arrived = &barriers[0].spare;
  if (threadIdx.x == 0) ptx::init_dsmem_barrier(ptx::shared_address(all_arrived));
  __syncwarp();
  ring.blocks() > 1 ? ptx::cluster_sync_relaxed() : __syncthreads();
  if (waits_late) ptx::cluster_arrive_relaxed();

  // Load.
  if (warp >= Ring::kConsumerWarps) {
    ring.produce([&](const auto& load) { load({tile, first_slice, slices}); });
    __syncwarp();
    if (waits_late) ptx::cluster_wait();
    return;
  }

  // Multiply.
  if (threadIdx.x == 0) {
    const int bytes = (split - 1) * groups * warps_with_rows * kWarpSize * sizeof(float4);
    ptx::mbarrier_arrive_expect_tx(ptx::shared_address(all_arrived), bytes);
  }
  __syncwarp();
  if (waits_late) ptx::cluster_wait();
  float d[kN / 2] = {};
  ring.consume(d, true);
#pragma unroll 1
  for (int slice = 1; slice < slices; ++slice) ring.consume(d, false);
  ring.finish(d, tile);
  if (warp >= warps_with_rows) return;

  const auto sums_of = [&](int group) {
    return float4{d[4 * group], d[4 * group + 1], d[4 * group + 2], d[4 * group + 3]};
  };
  const auto store = [&](int group, const float4& sum) {
    const int own_row = tile.row + 16 * warp + lane / 4;
    const int own_col = tile.col + 8 * group + lane % 4 * 2;
    store_pair<T>(p.gemm, own_row, own_col, sum.x, sum.y);
    store_pair<T>(p.gemm, own_row + 8, own_col, sum.z, sum.w);
  };
  if (split == 1) {
#pragma unroll
    for (int group = 0; group < kGroups; ++group) store(group, sums_of(group));
    return;
  }

  // Push each group to the block that finishes it. The inbox is [sender][group][thread], so a thread's own sums come
  // back to itself, and need neither the cluster's network nor a barrier.
  float4* inbox = reinterpret_cast<float4*>(reinterpret_cast<char*>(barriers) + p.ring_bytes) + threadIdx.x;
  int owner = 0;
  int place = 0;
#pragma unroll
  for (int group = 0; group < kGroups; ++group) {
    float4* slot = inbox + (part * share + place) * kConsumers;
    if (owner == part) {
      *slot = sums_of(group);
    } else {
      ptx::st_async(slot, sums_of(group), all_arrived, owner * ring.blocks() + ring.side());
    }
    if (++place == share) {
      place = 0;
      ++owner;
    }
  }

  // Add and store.
  ptx::mbarrier_wait_cluster(ptx::shared_address(all_arrived), 0);
#pragma unroll 2
  for (int group = 0; group < groups; ++group) {
    float4 sum{};
#pragma unroll
    for (int sender = 0; sender < kMaxCluster; ++sender) {
      const float4 more = sender < split ? inbox[(sender * share + group) * kConsumers] : float4{};
      sum = {sum.x + more.x, sum.y + more.y, sum.z + more.z, sum.w + more.w};
    }
    store(part * share + group, sum);
  }
}

}  // namespace kernelmark::detail
