// GEMV for one or a few tokens, with RMSNorm in its prologue, and one of epilogues.cuh.
//
// Grid: blocks that take the tiles of W's rows round-robin x tiles of tokens.
// Warps: all alike, lanes x warps. They take the chunks of K round-robin, and hold their chunks of x in registers.
// Shared memory: a cp.async pipeline of weights for each warp, then each warp's partial sums of all the block's tiles.
//
// It is made for a chain of dependent launches. Several blocks share an SM, and each that leaves makes room for one of
// a later kernel, which fills its pipelines before the wait. So DRAM stays busy across each boundary, and under
// attention, for as long as the card's shared memory lasts.
#pragma once

#include "kernels/fused/mainloop.cuh"

namespace kernelmark::detail {

template <class Epilogue>
struct FusedGemvParams {
  FusedOperands operands;
  FusedGemvConfig config;
  std::uint32_t tiles;  ///< Along N.
  Epilogue epilogue;
};

/// A warp's pipeline, which has more stages than it keeps in flight. About 50 KB in flight on each SM keep DRAM busy.
/// Any more only queue, and every other load of the card then waits behind them. The spare stages fill at that same
/// pace while the preceding kernels end, and are used up at once after the wait.
///
/// It goes through the block's tiles, for each through the warp's chunks, and for each of those through its MMAs.
template <class T, FusedTile kTile, class Epilogue>
class PacedPipeline {
  using Stage = WeightStage<T, kTile>;

 public:
  /// `stages` is the warp's shared memory.
  __device__ PacedPipeline(const FusedGemvParams<Epilogue>& params, unsigned first_chunk, std::uint32_t stages)
      : p_(params), first_chunk_(first_chunk), stages_(stages) {
    enter_tile(blockIdx.x);
  }

  /// Starts to load every stage: at once, or before a dependent launch's wait each when an earlier one has arrived.
  __device__ void fill() {
#pragma unroll 1
    while (unread_ < p_.config.stages && tile_ < p_.tiles) {
      if (p_.operands.weights_first) await_all_but(p_.config.in_flight - 1);
      fetch();
    }
  }

  /// Reads the oldest stage. The first few are replaced at once, and the others once the spare stages are used up.
  __device__ Stage take() {
    await_all_but(--unread_);
    const Stage oldest(stages_ + read_);
    advance(read_);
    if ((taken_++ < p_.config.in_flight || unread_ < p_.config.in_flight) && tile_ < p_.tiles) fetch();
    return oldest;
  }

 private:
  static __device__ void await_all_but(int newest) {
    newest == 0 ? ptx::cp_async_wait<0>() : newest == 1 ? ptx::cp_async_wait<1>() : ptx::cp_async_wait<2>();
  }

  __device__ void enter_tile(unsigned tile) {
    tile_ = tile;
    chunk_ = first_chunk_;
    rows_ = Stage::row_of_lane(p_.epilogue, tile);
  }

  __device__ void fetch() {
    Stage::fetch(stages_ + write_, p_.operands, rows_, row_, chunk_);
    ptx::cp_async_commit();
    advance(write_);
    ++unread_;
    if (kTile.row_tiles > 1 && (row_ += kTile.mma_rows()) < kTile.rows()) return;
    row_ = 0;
    if ((chunk_ += blockDim.y * kTile.chunk()) >= p_.operands.k) enter_tile(tile_ + gridDim.x);
  }

  __device__ void advance(int& offset) const {
    offset += FusedTile::kStageBytes;
    if (offset == p_.config.stages * FusedTile::kStageBytes) offset = 0;
  }

  const FusedGemvParams<Epilogue>& p_;
  unsigned first_chunk_;
  std::uint32_t stages_;
  // What loads next, and the row of W that is this lane's in that tile.
  unsigned tile_ = 0;
  unsigned chunk_ = 0;
  unsigned row_ = 0;
  unsigned rows_ = 0;
  // Where in the stages, in bytes.
  int write_ = 0;
  int read_ = 0;
  int unread_ = 0;
  int taken_ = 0;
};

/// RMSNorm of the block's tokens, whose chunks its warps have.
template <class T, FusedTile kTile>
__device__ void normalize(const FusedOperands& p, ChunkVectors<T, kTile> (&x)[kTile.x_chunks],
                          const ChunkVectors<T, kTile> (&weights)[kTile.x_chunks], int own_chunks) {
  using Access = VectorAccess<T>;
  constexpr int kLanes = 4 * kTile.fold;  // Of one token.
  __shared__ __align__(16) float of_warps[kTile.tokens()][FusedTile::kMaxWarps];
  const auto for_each_vector = [&](const auto& visit) {
#pragma unroll
    for (int i = 0; i < kTile.x_chunks && (i == 0 || i < own_chunks); ++i) {
#pragma unroll
      for (int step = 0; step < FusedTile::kSteps; ++step) visit(x[i].steps[step], weights[i].steps[step]);
    }
  };

  float squares[2] = {};
  for_each_vector([&](const uint4& bits, const uint4& /*weight*/) {
    const auto values = Access::unpack(bits);
#pragma unroll
    for (int i = 0; i < Access::kSize; ++i) squares[i % 2] += values[i] * values[i];
  });
  const float of_warp = merge_lanes<kLanes>(squares[0] + squares[1]);
  float* const own = of_warps[threadIdx.x / kLanes];
  if (threadIdx.x % kLanes == 0) own[threadIdx.y] = of_warp;
  if (threadIdx.y == 0) {  // Zeros for the warps that there are not, so that the sum needs no predicates.
#pragma unroll
    for (unsigned first = 0; first < FusedTile::kMaxWarps; first += kLanes) {
      const unsigned warp = first + threadIdx.x % kLanes;
      if (warp >= blockDim.y && warp < FusedTile::kMaxWarps) own[warp] = 0;
    }
  }
  __syncthreads();

  const float scale = rsqrtf(strided_sum<FusedTile::kMaxWarps>(own, 1, FusedTile::kMaxWarps) * p.inverse_k + p.eps);
  for_each_vector([&](uint4& bits, const uint4& weight) {
    ptx::keep_packed(bits);
    auto values = Access::unpack(bits);
#pragma unroll
    for (int i = 0; i < Access::kSize; ++i) values[i] = values[i] * scale * Access::unpack(weight)[i];
    bits = Access::pack(values);
  });
}

/// A block has no more warps than K has chunks, and a thread for each of its pairs.
template <class T, int kIndex, class Epilogue>
__global__ void __maxnreg__(kFusedGemvTiles[kIndex].registers)
    fused_gemv(const __grid_constant__ FusedGemvParams<Epilogue> params) {
  constexpr FusedTile kTile = kFusedGemvTiles[kIndex];
  constexpr int kPairs = kTile.rows() / 2;  // Of one token in one tile.
  using Chunk = ChunkVectors<T, kTile>;
  const FusedOperands& p = params.operands;
  const FusedGemvConfig& config = params.config;
  const Epilogue& epilogue = params.epilogue;
  const unsigned warp = ptx::warp_uniform(threadIdx.y);
  const auto chunk = [&](int i) { return (i * blockDim.y + warp) * kTile.chunk(); };
  const int warp_bytes = config.stages * FusedTile::kStageBytes;
  const int warp_sums = config.block_tiles * kTile.sums();
  extern __shared__ __align__(128) char stages[];
  auto* const sums = reinterpret_cast<float*>(stages + blockDim.y * warp_bytes);
  PacedPipeline<T, kTile, Epilogue> weights(params, chunk(0), ptx::shared_address(stages + warp * warp_bytes));

  // The block's first threads each finish one pair, of [tile][token][pair]. Which one is worked out afresh at each use,
  // since to keep that would take registers from the mainloop.
  const auto with_own_pair = [&](const auto& visit) {
    const unsigned thread = ptx::pinned(threadIdx.y * kWarpSize + threadIdx.x);
    const unsigned tile = blockIdx.x + thread / kTile.pairs() * gridDim.x;
    const unsigned token = blockIdx.y * kTile.tokens() + thread / kPairs % kTile.tokens();
    if (tile < params.tiles && token < p.m) visit(token, tile * kPairs + thread % kPairs);
  };
  PairOutput<T, Epilogue> output;

  // Before the wait: only what is constant.
  ptx::launch_dependents();
  if (!p.weights_first) ptx::griddepcontrol_wait();
  Chunk norm_weights[kTile.x_chunks];
#pragma unroll
  for (int i = 0; i < kTile.x_chunks; ++i)
    norm_weights[i].load(static_cast<const T*>(p.norm_weight), chunk(i), p.norm_weight != nullptr ? p.k : 0);
  weights.fill();
  if (p.weights_first) with_own_pair([&](unsigned token, unsigned pair) { output.guess(p, epilogue, token, pair); });
  ptx::griddepcontrol_wait();

  // Prologue.
  Chunk x[kTile.x_chunks];
  int own_chunks = 0;
#pragma unroll
  for (int i = 0; i < kTile.x_chunks; ++i) {
    x[i].load(Chunk::row_of_x(p, blockIdx.y * kTile.tokens()), chunk(i), p.k);
    own_chunks += chunk(i) < p.k;
  }
  with_own_pair([&](unsigned token, unsigned pair) {
    if (!p.weights_first) output.guess(p, epilogue, token, pair);
    output.load(epilogue, token, pair);
  });
  if (p.norm_weight != nullptr) normalize<T, kTile>(p, x, norm_weights, own_chunks);

  // Mainloop.
  float* tile_sums = sums + warp * warp_sums;
#pragma unroll 1
  for (unsigned tile = blockIdx.x; tile < params.tiles; tile += gridDim.x, tile_sums += kTile.sums()) {
    float d[kTile.row_tiles][4] = {};
#pragma unroll
    for (int i = 0; i < kTile.x_chunks && i < own_chunks; ++i) {
#pragma unroll
      for (auto& of_rows : d) weights.take().multiply(of_rows, x[i]);
    }
#pragma unroll
    for (int i = 0; i < kTile.row_tiles; ++i)
      store_unfolded<kTile.fold, kTile.pitch()>(tile_sums + i * kTile.mma_rows(), d[i], threadIdx.x);
  }

  // Epilogue: sum over the warps.
  __syncthreads();
  with_own_pair([&](unsigned token, unsigned pair) {
    const float* own = sums + 2 * (threadIdx.y * kWarpSize + threadIdx.x);
    output.store(epilogue, token, pair, sum_pairs(own, warp_sums, blockDim.y));
  });
}

}  // namespace kernelmark::detail
