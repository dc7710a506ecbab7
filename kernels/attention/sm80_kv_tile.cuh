// A tile of 16 keys and their values in shared memory, and how a warp copies it there.
//
// These kernels are short of instructions as soon as a tile is small or FP8. So every address is one pinned register
// plus or xor a constant: left to itself, ptxas works each out afresh in every step.
#pragma once

#include <cstdint>
#include <type_traits>

#include "kernels/attention/sequence.cuh"
#include "kernels/common/ptx_mma.cuh"

namespace kernelmark::detail {

/// 16 rows of `kRowBytes`. Vectors are swizzled so that the eight rows of one ldmatrix meet different banks.
template <int kRowBytes>
struct KvPanel {
  static constexpr int kBytes = kTileKeys * kRowBytes;
  static constexpr int kVectors = kRowBytes / kVectorBytes;
  static constexpr int kLanes = kVectors < 8 ? kVectors : 8;  ///< That copy a row: at most one line's.

  static __device__ constexpr std::uint32_t offset(unsigned row, unsigned vector) {
    return row * kRowBytes + (vector ^ (row / (8 / kLanes) % kLanes)) * kVectorBytes;
  }

  /// From an address to the one so many rows and vectors on, which must share no bit with its own row and vector.
  static __device__ std::uint32_t moved(std::uint32_t address, int rows, int vectors) {
    const std::uint32_t swizzled = offset(rows, vectors) & (kLanes * kVectorBytes - 1);
    return (address ^ swizzled) + (offset(rows, vectors) - swizzled);
  }
};

/// The columns of a head that one warp works on. Those past the head's size are zeros. A tile is a panel of values and
/// then one of keys.
///
/// Under MLA the values are `kDim` columns of the latent, and so keys too. The second panel has 32 bytes of the rope
/// part.
template <class Query, bool kFp8Cache, int kCols, bool kLatentCache = false>
struct HeadSlice {
  using T = Query;
  using Cached = std::conditional_t<kFp8Cache, E4m3, T>;
  using Operand = std::conditional_t<kFp8Cache, __half, T>;  ///< Of the MMAs.
  static constexpr bool kFp8 = kFp8Cache;
  static constexpr bool kLatent = kLatentCache;
  static constexpr int kDim = kCols;
  static constexpr int kStepCols = 2 * kVectorBytes / sizeof(Cached);  ///< Of one ldmatrix.
  static constexpr int kRopeDim = kLatent ? kStepCols : 0;

  using Values = KvPanel<kDim * sizeof(Cached)>;
  using Keys = KvPanel<(kLatent ? kRopeDim : kDim) * sizeof(Cached)>;
  static constexpr int kTileBytes = Values::kBytes + Keys::kBytes;

  /// Where the second panel of the head's slice `index` starts in a key.
  static __device__ int first_key_col(const AttentionParams& p, int index) {
    return kLatent ? p.v.dim + index * kRopeDim : index * kDim;
  }
};

/// 16 bytes to shared memory, or zeros. Unaligned ones pass through registers.
template <class Element>
__device__ __forceinline__ void copy_any_vector(std::uint32_t target, const Element* source, bool exists,
                                                bool aligned) {
  using Bits = std::conditional_t<sizeof(Element) == 1, std::uint8_t, std::uint16_t>;
  if (aligned) return ptx::cp_async(target, source, exists);
  auto* const elements = static_cast<Bits*>(__cvta_shared_to_generic(target));
#pragma unroll 1
  for (int i = 0; i < kVectorBytes / sizeof(Bits); ++i)
    elements[i] = exists ? reinterpret_cast<const Bits*>(source)[i] : 0;
}

/// The keys that some query of a sequence sees. Any other may be NaN, which a weight of 0 would not cancel, and so
/// arrives as zeros.
struct LiveKeys {
  int first;
  int end;

  [[nodiscard]] __device__ bool holds(int token) const {
    return static_cast<unsigned>(token - first) < static_cast<unsigned>(end - first);
  }
};

/// A lane's part in copying one panel of every tile. Each request takes up to 128 bytes of each of several rows.
template <class Panel, class Cached, bool kReadOnce>
class PanelLoader {
  static constexpr int kPerVector = kVectorBytes / sizeof(Cached);
  static constexpr int kRowsAtOnce = kWarpSize / Panel::kLanes;

 public:
  __device__ PanelLoader(const CacheSide& side, int kv_head, int first_col, std::uint32_t panel) : side_(side) {
    const int vector = threadIdx.x % Panel::kLanes;
    const int col = first_col + vector * kPerVector;
    const Cached* source = static_cast<const Cached*>(side.data) + kv_head * side.head_stride + col;
    source_ = reinterpret_cast<const char*>(ptx::pinned(reinterpret_cast<std::uint64_t>(source)));
    target_ = ptx::pinned(panel + Panel::offset(own_row(), vector));
    cols_left_ = side.dim - col;
  }

  /// For a tile of aligned rows that lies within one page, from `slot` on.
  __device__ void copy_from_page(std::uint32_t tile, int token, int page, std::uint32_t slot, LiveKeys live) const {
    const char* first = row_at(page, slot + own_row());
#pragma unroll
    for (int row = 0; row < kTileKeys; row += kRowsAtOnce) {
      copy_row<true>(Panel::moved(tile + target_, row, 0), row_of(first, row, side_.slot_bytes),
                     live.holds(token + own_row() + row));
    }
  }

  /// For any others, `kKeys` at a time. Lane i has the page and the slot of token i.
  template <bool kAligned, int kKeys, int kTileBytes>
  __device__ void copy_by_token(std::uint32_t tiles, int token, int own_page, std::uint32_t own_slot,
                                LiveKeys live) const {
    const auto own =
        reinterpret_cast<std::uint64_t>(row_at(own_page, own_slot) - threadIdx.x % Panel::kLanes * kVectorBytes);
#pragma unroll(kAligned ? kKeys : 1)
    for (int first = 0; first < kKeys; first += kRowsAtOnce) {
      const auto* row = reinterpret_cast<const char*>(__shfl_sync(kWholeWarp, own, first + own_row()));
      copy_row<kAligned>(Panel::moved(tiles + first / kTileKeys * kTileBytes + target_, first % kTileKeys, 0),
                         row + threadIdx.x % Panel::kLanes * kVectorBytes, live.holds(token + first + own_row()));
    }
  }

 private:
  /// This lane's vectors of one row.
  template <bool kAligned>
  __device__ void copy_row(std::uint32_t target, const char* source, bool is_live) const {
#pragma unroll
    for (int bytes = 0; bytes < Panel::kVectors * kVectorBytes; bytes += Panel::kLanes * kVectorBytes) {
      const bool exists = is_live && bytes / int{sizeof(Cached)} < cols_left_;
      if constexpr (kAligned && kReadOnce) {
        ptx::cp_async_evict_first(target + bytes, source + bytes, exists);
      } else {
        copy_any_vector(target + bytes, reinterpret_cast<const Cached*>(source + bytes), exists, kAligned);
      }
    }
  }

  static __device__ int own_row() { return threadIdx.x % kWarpSize / Panel::kLanes; }

  [[nodiscard]] __device__ const char* row_at(std::uint32_t page, std::uint32_t slot) const {
    return row_of(source_ + page * side_.page_bytes, slot, side_.slot_bytes);
  }

  const CacheSide& side_;
  const char* source_;
  std::uint32_t target_;  // Within a tile.
  int cols_left_;
};

/// Lane i looks up the page of token i of `kTiles` tiles. That is a step of its own, which can be taken early.
template <int kTiles>
__device__ __forceinline__ int page_of_lane(const AttentionParams& p, int sequence, int first_token) {
  static_assert(kTiles * kTileKeys <= kWarpSize);
  return page_of(p, sequence, first_token + threadIdx.x % (kTiles * kTileKeys));
}

/// Copies `kTiles` tiles at a time.
template <class Slice, int kTiles, bool kReadOnce>
class TileLoader {
  static constexpr int kKeys = kTiles * kTileKeys;

 public:
  __device__ TileLoader(const AttentionParams& p, int kv_head, int slice)
      : p_(p),
        k_(p.k, kv_head, Slice::first_key_col(p, slice), Slice::Values::kBytes),
        v_(p.v, kv_head, slice * Slice::kDim, 0) {}

  __device__ void copy(std::uint32_t tiles, int token, int own_page, LiveKeys live) const {
    if (p_.whole_tiles) [[likely]] {
#pragma unroll
      for (int i = 0; i < kTiles; ++i) {
        const int first = token + i * kTileKeys;
        const int page = kTiles == 1 ? own_page : __shfl_sync(kWholeWarp, own_page, i * kTileKeys);
        k_.copy_from_page(tiles + i * Slice::kTileBytes, first, page, slot_of(p_, first), live);
        v_.copy_from_page(tiles + i * Slice::kTileBytes, first, page, slot_of(p_, first), live);
      }
    } else {
      p_.aligned ? copy_by_token<true>(tiles, token, own_page, live)
                 : copy_by_token<false>(tiles, token, own_page, live);
    }
  }

 private:
  template <bool kAligned>
  __device__ void copy_by_token(std::uint32_t tiles, int token, int own_page, LiveKeys live) const {
    const std::uint32_t own_slot = slot_of(p_, token + threadIdx.x % kKeys);
    k_.template copy_by_token<kAligned, kKeys, Slice::kTileBytes>(tiles, token, own_page, own_slot, live);
    v_.template copy_by_token<kAligned, kKeys, Slice::kTileBytes>(tiles, token, own_page, own_slot, live);
  }

  const AttentionParams& p_;
  PanelLoader<typename Slice::Keys, typename Slice::Cached, kReadOnce> k_;
  PanelLoader<typename Slice::Values, typename Slice::Cached, kReadOnce> v_;
};

}  // namespace kernelmark::detail
