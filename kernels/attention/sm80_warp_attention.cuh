// What a warp does in the kernels that every card has: it copies tiles of 16 keys and their values to shared memory,
// and lets its 16 queries attend to tiles there.
#pragma once

#include <cstdint>

#include "kernels/attention/online_softmax.cuh"
#include "kernels/attention/sequence.cuh"
#include "kernels/common/ptx_mma.cuh"

namespace kernelmark::detail {

/// Vectors are permuted so that the eight rows of one ldmatrix meet different banks.
template <int kDim>
struct KvTile {
  static constexpr int kVectors = kDim / 8;

  uint4 k[kTileKeys][kVectors];
  uint4 v[kTileKeys][kVectors];

  static __device__ int place(int row, int vector) { return vector ^ (row % 8); }
};

/// Lane i finds token i of a tile, and tells the lanes that copy it. Looking up its page is a step of its own, which
/// can be taken early.
template <class T, int kDim, bool kAligned, bool kReadOnce>
class TileLoader {
 public:
  __device__ TileLoader(const AttentionParams& p, int sequence, int kv_head)
      : p_(p),
        sequence_(sequence),
        k_(static_cast<const T*>(p.k) + kv_head * p.head_stride + vector() * 8),
        v_(static_cast<const T*>(p.v) + kv_head * p.head_stride + vector() * 8) {}

  [[nodiscard]] __device__ int look_up(int first_token) const {
    return page_of(p_, sequence_, first_token + threadIdx.x % kTileKeys);
  }

  /// Tokens from `length` on arrive as zeros: what lies there may be NaN, which a weight of 0 would not cancel.
  __device__ void copy(KvTile<kDim>& tile, int first_token, int page, int length) const {
    const int token = first_token + threadIdx.x % kTileKeys;
    const std::int64_t found =
        token < length ? page * p_.page_stride + std::uint64_t{slot_of(p_, token)} * p_.slot_stride : 0;
#pragma unroll
    for (int first_row = 0; first_row < kTileKeys; first_row += kWarpSize / kVectors) {
      const int row = first_row + threadIdx.x % kWarpSize / kVectors;
      const std::int64_t offset = __shfl_sync(kWholeWarp, found, row);
      const int place = KvTile<kDim>::place(row, vector());
      copy_vector(tile.k[row][place], k_ + offset, row < length - first_token);
      copy_vector(tile.v[row][place], v_ + offset, row < length - first_token);
    }
  }

 private:
  static constexpr int kVectors = KvTile<kDim>::kVectors;

  static __device__ int vector() { return threadIdx.x % kVectors; }

  static __device__ void copy_vector(uint4& target, const T* source, bool exists) {
    if constexpr (!kAligned) {
      target = gather_vector(source, exists ? 8 : 0);
    } else if constexpr (kReadOnce) {
      ptx::cp_async_evict_first(ptx::shared_address(&target), source, exists);
    } else {
      ptx::cp_async(ptx::shared_address(&target), source, exists);
    }
  }

  const AttentionParams& p_;
  int sequence_;
  const T* k_;
  const T* v_;
};

template <class T, int kDim, bool kAligned>
class WarpAttention : public OnlineSoftmax<kDim> {
 public:
  /// Queries from `count` on are zeros.
  __device__ void load_queries(const T* first, std::uint32_t stride, int count) {
    const int lane = threadIdx.x % kWarpSize;
    const auto word = [&](int row, int col) {
      const T* address = row_of(first, lane / 4 + row, stride) + lane % 4 * 2 + col;
      const bool exists = lane / 4 + row < count;
      if constexpr (!kAligned) return gather_word(address, exists ? 2 : 0);
      return exists ? *reinterpret_cast<const std::uint32_t*>(address) : 0U;
    };
#pragma unroll
    for (int col = 0; col < kDim; col += 16)
      queries_[col / 16] = {word(0, col), word(8, col), word(0, col + 8), word(8, col + 8)};
  }

  /// `mask(scores)` may hide some keys.
  template <int kTiles, class Mask>
  __device__ void attend(const KvTile<kDim>* tiles, float scale_log2, const Mask& mask) {
    const int row = threadIdx.x % 16;
    const auto place = [&](int step) { return KvTile<kDim>::place(row, 2 * step + threadIdx.x % kWarpSize / 16); };

    float scores[8 * kTiles] = {};
#pragma unroll
    for (int step = 0; step < kDim / 16; ++step) {
#pragma unroll
      for (int i = 0; i < kTiles; ++i) {
        const uint4 k = ptx::ldmatrix(ptx::shared_address(&tiles[i].k[row][place(step)]));
        ptx::mma<T>(scores + 8 * i, queries_[step], k.x, k.z);
        ptx::mma<T>(scores + 8 * i + 4, queries_[step], k.y, k.w);
      }
    }
    mask(scores);
    this->rescale(this->weigh(scores, scale_log2));

#pragma unroll
    for (int i = 0; i < kTiles; ++i) {
      const uint4 weights = to_operand<T>(scores + 8 * i);
#pragma unroll
      for (int step = 0; step < kDim / 16; ++step) {
        const uint4 v = ptx::ldmatrix_trans(ptx::shared_address(&tiles[i].v[row][place(step)]));
        ptx::mma<T>(this->out + 8 * step, weights, v.x, v.y);
        ptx::mma<T>(this->out + 8 * step + 4, weights, v.z, v.w);
      }
    }
  }

 private:
  uint4 queries_[kDim / 16];
};

}  // namespace kernelmark::detail
