// Skinny split-K GEMM for up to 16 tokens at a time, or for rows too long for sm80_fused_gemv.cuh, with one of
// epilogues.cuh. Like that kernel it is made for a chain of dependent launches, and paces its weights in the same way.
//
// Grid: tiles of W's rows x (tiles of tokens x split-K). On Hopper, the blocks of a split are a cluster.
// Warps: all alike, lanes x warps. They take the chunks of K round-robin.
// Shared memory: a cp.async pipeline of weights for each warp, and once that is spent its partial sums; then the sums
// from the cluster, of which each block finishes an equal share.
//
// A warp has x in registers for every chunk in its pipeline, so that after the wait all of those are used at once.
#pragma once

#include "kernels/fused/mainloop.cuh"

namespace kernelmark::detail {

template <class Epilogue>
struct FusedGemmParams {
  FusedOperands operands;
  int split_log2;
  Epilogue epilogue;

  [[nodiscard]] __device__ unsigned split() const { return 1 << split_log2; }
  [[nodiscard]] __device__ unsigned rank() const { return blockIdx.y & (split() - 1); }
  [[nodiscard]] __device__ unsigned token_tile() const { return blockIdx.y >> split_log2; }
};

/// Sums a tile over the warps and then over the cluster, of which each block finishes an equal share of the pairs.
/// Those are numbered by [token][pair].
template <class T, FusedTile kTile, int kLeastWarps, class Epilogue>
class SplitKOutputs {
  static constexpr int kPairs = kTile.rows() / 2;  // Of one token.
  static constexpr int kPerThread = (kTile.pairs() - 1) / (kLeastWarps * kWarpSize) + 1;

 public:
  /// By the whole block.
  __device__ SplitKOutputs(const FusedGemmParams<Epilogue>& params, std::uint64_t& all_arrived)
      : p_(params), all_arrived_(all_arrived) {
    if (p_.split() == 1) return;
    if (thread() == 0) ptx::init_dsmem_barrier(ptx::shared_address(&all_arrived_));
    __syncwarp();
    ptx::cluster_arrive_relaxed();
  }

  __device__ void guess() {
    for_each([&](auto& output, unsigned token, unsigned pair, unsigned /*in_share*/) {
      output.guess(p_.operands, p_.epilogue, token, pair);
    });
  }

  __device__ void load() {
    for_each([&](auto& output, unsigned token, unsigned pair, unsigned /*in_share*/) {
      output.load(p_.epilogue, token, pair);
    });
  }

  /// By the whole block. Warp i has left its sums at of_warps[i * stride]. `received` has room for the tile's pairs.
  __device__ void store(const float* of_warps, unsigned stride, float2* received) {
    const bool splits = p_.split() > 1;
    const auto block_sum = [&](unsigned number) {
      return sum_pairs(of_warps + number / kPairs * kTile.pitch() + number % kPairs * 2, stride, blockDim.y);
    };
    if (splits) ptx::cluster_wait();
    __syncthreads();
    if (splits) {
      const std::uint32_t barrier = ptx::shared_address(&all_arrived_);
      if (thread() == 0) ptx::mbarrier_arrive_expect_tx(barrier, kTile.pairs() * sizeof(float2));
      for (unsigned number = thread(); number < kTile.pairs(); number += blockDim.y * kWarpSize) {
        const unsigned owner = (number << p_.split_log2) / kTile.pairs();
        ptx::st_async(received + p_.rank() * share() + (number & (share() - 1)), block_sum(number), &all_arrived_,
                      owner);
      }
      ptx::mbarrier_wait_cluster(barrier, 0);
    }
    for_each([&](auto& output, unsigned token, unsigned pair, unsigned in_share) {
      output.store(p_.epilogue, token, pair,
                   splits ? sum_pairs(&received[in_share].x, 2 * share(), p_.split()) : block_sum(in_share));
    });
  }

 private:
  static __device__ unsigned thread() { return threadIdx.y * kWarpSize + threadIdx.x; }
  [[nodiscard]] __device__ unsigned share() const { return kTile.pairs() >> p_.split_log2; }

  template <class Visit>
  __device__ void for_each(const Visit& visit) {
#pragma unroll
    for (int i = 0; i < kPerThread; ++i) {
      const unsigned in_share = thread() + i * blockDim.y * kWarpSize;
      const unsigned number = p_.rank() * share() + in_share;
      const unsigned token = p_.token_tile() * kTile.tokens() + number / kPairs;
      if (in_share < share() && token < p_.operands.m)
        visit(outputs_[i], token, blockIdx.x * kPairs + number % kPairs, in_share);
    }
  }

  const FusedGemmParams<Epilogue>& p_;
  std::uint64_t& all_arrived_;
  PairOutput<T, Epilogue> outputs_[kPerThread];
};

template <class T, int kIndex, bool kNarrow, class Epilogue>
__global__ void __maxnreg__(kFusedGemmTiles[kIndex].registers)
    fused_gemm_split_k(const __grid_constant__ FusedGemmParams<Epilogue> params) {
  constexpr FusedTile kTile = kFusedGemmTiles[kIndex];
  constexpr int kStages = kTile.x_chunks * kTile.row_tiles;
  constexpr int kLeastWarps = (kNarrow ? 1 : 2) * FusedGemmConfig::kNarrowWarps;
  constexpr int kInFlight = kNarrow ? 3 : 4;
  constexpr int kEarlyInFlight = kNarrow ? 1 : 2;  // Before the wait, any more would hold up the preceding kernel.
  constexpr int kWarpFloats = kStages * FusedTile::kStageBytes / sizeof(float);
  static_assert(kTile.sums() <= kWarpFloats && kTile.rows() <= kWarpSize);
  using Chunk = ChunkVectors<T, kTile>;
  using Stage = WeightStage<T, kTile>;
  const FusedOperands& p = params.operands;
  const unsigned warp = ptx::warp_uniform(threadIdx.y);
  const auto chunk = [&](unsigned i) {
    return ((i * params.split() + params.rank()) * blockDim.y + warp) * kTile.chunk();
  };
  extern __shared__ __align__(128) float of_warps[];
  __shared__ std::uint64_t all_arrived;
  float* const own = of_warps + warp * kWarpFloats;

  // A round is as many chunks as the pipeline holds. A `stage` past its last is one of the next round.
  const unsigned rows = Stage::row_of_lane(params.epilogue, blockIdx.x);
  const auto address = [&](int stage) { return ptx::shared_address(own) + stage % kStages * FusedTile::kStageBytes; };
  const auto fetch = [&](int stage, unsigned round, bool wanted = true) {
    const unsigned k = chunk(round + stage / kTile.row_tiles);
    if (wanted && k < p.k) Stage::fetch(address(stage), p, rows, stage % kTile.row_tiles * kTile.mma_rows(), k);
    ptx::cp_async_commit();
  };
  Chunk x[kTile.x_chunks][kTile.token_tiles];
  const auto load_x = [&](int i, unsigned round) {
#pragma unroll
    for (int j = 0; j < kTile.token_tiles; ++j)
      x[i][j].load(Chunk::row_of_x(p, params.token_tile() * kTile.tokens() + j * kTile.mma_tokens()), chunk(round + i),
                   p.k);
  };

  // Before the wait: only what is constant.
  ptx::launch_dependents();
  SplitKOutputs<T, kTile, kLeastWarps, Epilogue> outputs(params, all_arrived);
  if (!p.weights_first) ptx::griddepcontrol_wait();
#pragma unroll
  for (int stage = 0; stage < kStages; ++stage) {
    if (p.weights_first && stage >= kEarlyInFlight) ptx::cp_async_wait<kEarlyInFlight - 1>();
    fetch(stage, 0);
  }
  if (p.weights_first) outputs.guess();
  ptx::griddepcontrol_wait();

  // Prologue.
#pragma unroll
  for (int i = 0; i < kTile.x_chunks; ++i) load_x(i, 0);
  if (!p.weights_first) outputs.guess();
  outputs.load();

  // Mainloop. Each stage that is read starts the load kInFlight stages on, unless the fill has done that.
  float d[kTile.row_tiles][kTile.token_tiles][4] = {};
#pragma unroll 1
  for (unsigned round = 0; chunk(round) < p.k; round += kTile.x_chunks) {
#pragma unroll
    for (int i = 0; i < kTile.x_chunks && (i == 0 || chunk(round + i) < p.k); ++i) {
#pragma unroll
      for (int row_tile = 0; row_tile < kTile.row_tiles; ++row_tile) {
        const int stage = i * kTile.row_tiles + row_tile;
        ptx::cp_async_wait<kInFlight - 1>();
        const Stage w(address(stage));
        fetch(stage + kInFlight, round, round > 0 || stage + kInFlight >= kStages);
#pragma unroll
        for (int j = 0; j < kTile.token_tiles; ++j) w.multiply(d[row_tile][j], x[i][j]);
      }
      load_x(i, round + kTile.x_chunks);
    }
  }

  // Epilogue.
#pragma unroll
  for (int i = 0; i < kTile.row_tiles; ++i) {
#pragma unroll
    for (int j = 0; j < kTile.token_tiles; ++j) {
      float* corner = own + j * kTile.mma_tokens() * kTile.pitch() + i * kTile.mma_rows();
      store_unfolded<kTile.fold, kTile.pitch()>(corner, d[i][j], threadIdx.x);
    }
  }
  outputs.store(of_warps, kWarpFloats, reinterpret_cast<float2*>(of_warps + blockDim.y * kWarpFloats));
}

}  // namespace kernelmark::detail
