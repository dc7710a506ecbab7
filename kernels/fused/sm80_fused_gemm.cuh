// Skinny GEMM for a few tokens, with RMSNorm in its prologue, and one of epilogues.cuh. Its folded MMAs are those of
// sm80_gemm_decode.cuh.
//
// Grid: tiles of W's rows x tiles of tokens. Rows come in pairs that the epilogue picks, such as a gate and its up: the
// upper half of each MMA has the first of each pair, and the lower half the second.
// Warps: all alike, lanes x warps. They take the chunks of K round-robin.
// Shared memory: only each warp's sums of squares and partial sums, and what the epilogue has loaded.
//
// Every block normalises x for itself, while its first weights are on their way. Under PDL those weights load before
// the wait, as the preceding kernel's blocks leave, so DRAM stays busy across the boundary. A persistent kernel is
// slower in such a chain: its blocks start wherever there is room, and so two land on one SM.
#pragma once

#include "kernels/fused/epilogues.cuh"
#include "kernels/gemm/sm80_gemm_decode.cuh"

namespace kernelmark::detail {

struct FusedOperands {
  const void* x;
  const void* norm_weight;
  const void* w;
  const void* bias;
  std::uint32_t m;
  std::uint32_t k;
  std::uint32_t x_stride;
  std::uint32_t w_stride;
  float eps;
  float inverse_k;
  bool weights_first;  ///< They may load before the wait.
};

template <class Epilogue>
struct FusedGemmParams {
  FusedOperands operands;
  Epilogue epilogue;
};

template <int kFoldSize, int kRowTileCount, int kDepthSize, int kRegisters, int kRegistersWithNorm>
struct FusedTile {
  static constexpr int kFold = kFoldSize;
  static constexpr int kRowTiles = kRowTileCount;
  static constexpr int kDepth = kDepthSize;  ///< The steps of a chunk, which are all in flight at once.
  static constexpr int kMaxWarps = 16;
  static constexpr int kTokens = 8 / kFold;
  static constexpr int kHalfRows = 8 / kFold;  ///< Of an MMA.
  static constexpr int kRows = 2 * kRowTiles * kHalfRows;
  static constexpr int kStep = 32 * kFold;
  static constexpr int kChunk = kDepth * kStep;
  static constexpr int kMinWarps = ceil_div(kRows * kTokens, kWarpSize);

  /// The fewer, the more weights an SM has in flight.
  static constexpr int registers(bool norm) { return norm ? kRegistersWithNorm : kRegisters; }

  static __device__ PairedRow row(unsigned in_tile) {
    return {blockIdx.x * (kRows / 2) + in_tile / (2 * kHalfRows) * kHalfRows + in_tile % kHalfRows,
            in_tile / kHalfRows % 2 == 1};
  }
};

/// A lane's vectors of one chunk of a row.
template <class T, class Tile>
struct ChunkVectors {
  uint4 steps[Tile::kDepth];

  template <bool kReadOnce = false>
  __device__ void load(const T* row, unsigned k, unsigned end) {
#pragma unroll
    for (int step = 0; step < Tile::kDepth; ++step)
      steps[step] = load_vector<true, kReadOnce>(row + k, step * Tile::kStep, end - k);
  }

  [[nodiscard]] __device__ float squares() const {
    float sums[2] = {};
#pragma unroll
    for (const uint4& bits : steps) {
      const auto x = VectorAccess<T>::unpack(bits);
#pragma unroll
      for (int i = 0; i < 8; ++i) sums[i % 2] += x[i] * x[i];
    }
    return sums[0] + sums[1];
  }

  __device__ void normalize(float scale, const ChunkVectors& weights) {
#pragma unroll
    for (int step = 0; step < Tile::kDepth; ++step) {
      ptx::keep_packed(steps[step]);
      auto x = VectorAccess<T>::unpack(steps[step]);
#pragma unroll
      for (int i = 0; i < 8; ++i) x[i] = x[i] * scale * VectorAccess<T>::unpack(weights.steps[step])[i];
      steps[step] = VectorAccess<T>::pack(x);
    }
  }
};

/// 1 / rms of the lane's token, by the whole block. `first` is its chunk at `k`.
template <class T, class Tile>
__device__ float inverse_rms(const FusedOperands& p, const T* x, const ChunkVectors<T, Tile>& first, unsigned k) {
  constexpr int kLanes = 4 * Tile::kFold;
  __shared__ float of_warps[Tile::kTokens][Tile::kMaxWarps];
  float squares = 0;
#pragma unroll 1
  while ((k += blockDim.y * Tile::kChunk) < p.k) {
    ChunkVectors<T, Tile> later;
    later.load(x, k, p.k);
    squares += later.squares();
  }
  squares = merge_lanes<kLanes>(squares + first.squares());
  float* const own = of_warps[threadIdx.x / kLanes];
  if (threadIdx.x % kLanes == 0) own[threadIdx.y] = squares;
  __syncthreads();
  return rsqrtf(strided_sum<Tile::kMaxWarps>(own, 1, blockDim.y) * p.inverse_k + p.eps);
}

/// A block's first threads each have one output, of [token][row]. It is worked out afresh at each use, since to keep it
/// would take registers from the mainloop.
template <class Tile>
struct OwnOutput {
  unsigned thread = ptx::pinned(threadIdx.y * kWarpSize + threadIdx.x);
  unsigned token = blockIdx.y * Tile::kTokens + thread / Tile::kRows;
  PairedRow row = Tile::row(thread % Tile::kRows);

  [[nodiscard]] __device__ bool exists(const FusedOperands& p) const {
    return thread < Tile::kRows * Tile::kTokens && token < p.m;
  }
};

template <class T, class Tile, bool kNorm, class Epilogue>
__global__ void __maxnreg__(Tile::registers(kNorm))
    gemm_fused(const __grid_constant__ FusedGemmParams<Epilogue> params) {
  constexpr int kLanes = 4 * Tile::kFold;  // Of one row.
  __shared__ float partial_sums[Tile::kMaxWarps][Tile::kTokens * Tile::kRows];
  __shared__ typename Epilogue::Loaded loaded[Tile::kMinWarps * kWarpSize];
  __shared__ float biases[Tile::kMinWarps * kWarpSize];
  const FusedOperands& p = params.operands;
  const Epilogue& epilogue = params.epilogue;

  // Rows and tokens past the end repeat the last one, and are not stored.
  const unsigned own_row = threadIdx.x / kLanes;
  const T* x = row_of(static_cast<const T*>(p.x), min(blockIdx.y * Tile::kTokens + own_row, p.m - 1), p.x_stride);
  const T* w[2 * Tile::kRowTiles];
#pragma unroll
  for (int i = 0; i < 2 * Tile::kRowTiles; ++i)
    w[i] = row_of(static_cast<const T*>(p.w), epilogue.row_of_w(Tile::row(i * Tile::kHalfRows + own_row)), p.w_stride);

  ChunkVectors<T, Tile> weights[2 * Tile::kRowTiles];
  ChunkVectors<T, Tile> norm_weights;
  ChunkVectors<T, Tile> tokens;
  const auto load_weights = [&](unsigned k) {
    if constexpr (kNorm) norm_weights.load(static_cast<const T*>(p.norm_weight), k, p.k);
#pragma unroll
    for (int i = 0; i < 2 * Tile::kRowTiles; ++i) weights[i].template load</*kReadOnce=*/true>(w[i], k, p.k);
  };

  // Prologue. The epilogue's loads hide under it and the mainloop.
  const unsigned own_k = threadIdx.x % kLanes * VectorAccess<T>::kSize;
  unsigned chunk = threadIdx.y * Tile::kChunk;
  ptx::launch_dependents();
  if (!p.weights_first) ptx::griddepcontrol_wait();
  load_weights(chunk + own_k);
  if (p.weights_first && blockIdx.x == 0 && threadIdx.y == 0) epilogue.prefetch(blockIdx.y * Tile::kTokens);
  ptx::griddepcontrol_wait();
  tokens.load(x, chunk + own_k, p.k);
  decltype(epilogue.template peek<T>(0, {})) peeked{};
  T bias{};
  if (const OwnOutput<Tile> own; own.exists(p)) {
    peeked = epilogue.template peek<T>(own.token, own.row);
    if (p.bias != nullptr) bias = static_cast<const T*>(p.bias)[epilogue.row_of_w(own.row)];
  }
  const float scale = kNorm ? inverse_rms(p, x, tokens, chunk + own_k) : 1;
  if (const OwnOutput<Tile> own; own.exists(p)) {
    epilogue.load(loaded[own.thread], peeked, own.token, own.row);
    biases[own.thread] = static_cast<float>(bias);
  }

  // Mainloop.
  float d[Tile::kRowTiles][4] = {};
#pragma unroll 1
  while (true) {
    if constexpr (kNorm) tokens.normalize(scale, norm_weights);
#pragma unroll
    for (int step = 0; step < Tile::kDepth; ++step) {
#pragma unroll
      for (int i = 0; i < Tile::kRowTiles; ++i) {
        const uint4& upper = weights[2 * i].steps[step];
        const uint4& lower = weights[2 * i + 1].steps[step];
        const uint4& b = tokens.steps[step];
        ptx::mma<T>(d[i], {upper.x, lower.x, upper.y, lower.y}, b.x, b.y);
        ptx::mma<T>(d[i], {upper.z, lower.z, upper.w, lower.w}, b.z, b.w);
      }
    }
    chunk += blockDim.y * Tile::kChunk;
    if (chunk >= p.k) break;
    load_weights(chunk + own_k);
    tokens.load(x, chunk + own_k, p.k);
  }

  // Epilogue: sum over the warps.
#pragma unroll
  for (int i = 0; i < Tile::kRowTiles; ++i)
    store_unfolded<Tile::kFold, Tile::kRows>(partial_sums[threadIdx.y] + i * 2 * Tile::kHalfRows, d[i], threadIdx.x);
  __syncthreads();
  if (threadIdx.y >= Tile::kMinWarps) return;
  const OwnOutput<Tile> own;
  const float* sums =
      partial_sums[0] + own.thread / Tile::kRows % Tile::kTokens * Tile::kRows + own.thread % Tile::kRows;
  const float sum = strided_sum<Tile::kMaxWarps>(sums, Tile::kTokens * Tile::kRows, blockDim.y) + biases[own.thread];
  const float other = __shfl_xor_sync(kWholeWarp, sum, Tile::kHalfRows);
  if (own.exists(p)) epilogue.template store<T>(loaded[own.thread], own.token, own.row, sum, other);
}

}  // namespace kernelmark::detail
