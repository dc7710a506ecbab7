// Tile schedulers: which outputs a block computes, and over which part of K. Mainloops and epilogues see only the
// WorkTile, so another scheduler makes another GEMM, such as the one in grouped/.
//
// Every thread has a copy of its block's scheduler. One is made from (Params, GemmParams, MulticastPair), and has
// done(), tile() and advance(). Once it is done, tile() may be called but means nothing. One that has a static
// prepare(Params) gets it called first, by the whole block. The two blocks of a multicast pair must get equally many
// tiles, with the same K ranges.
#pragma once

#include "kernels/gemm/config.h"
#include "kernels/gemm/params.h"
#include "kernels/gemm/tile_order.h"

namespace kernelmark::detail {

/// `count` k-blocks, at least one, from `first` on in steps of 1 or -1.
struct KRange {
  int first;
  int count;
  int step = 1;

  [[nodiscard]] __device__ int operator[](int i) const { return first + i * step; }
};

struct WorkTile {
  int group;    ///< Which [n, k] matrix of w, with its scales and bias. Those of all groups lie one after another.
  int row;      ///< The first row of x and y.
  int row_end;  ///< Of the group's rows. The tile may reach past it, or lie wholly past it.
  int col;      ///< The first column of y. The tile may reach past n likewise.
  KRange k;
};

/// The one or two neighbouring blocks of a cluster that share an operand by TMA multicast.
struct MulticastPair {
  Multicast shared;

  [[nodiscard]] __device__ int size() const { return blocks_that_share(shared); }
  [[nodiscard]] __device__ int side() const { return blockIdx.x & (size() - 1); }
  [[nodiscard]] __device__ unsigned index() const { return blockIdx.x >> (size() - 1); }
  [[nodiscard]] __device__ unsigned count() const { return gridDim.x >> (size() - 1); }

  /// This block's tile of the pair's place, in a GEMM of one group.
  template <int kM, int kN>
  [[nodiscard]] __device__ WorkTile tile_at(TileOrder::Place place, int m, KRange k) const {
    return {.group = 0,
            .row = (shared == Multicast::kW ? 2 * place.row + side() : place.row) * kM,
            .row_end = m,
            .col = (shared == Multicast::kX ? 2 * place.col + side() : place.col) * kN,
            .k = k};
  }
};

/// Deals the tiles out to the blocks round-robin. A block's every other tile runs backwards along K, and so starts on
/// the part of x that the L2 still holds.
template <int kM, int kN>
class PersistentScheduler {
 public:
  struct Params {
    TileOrder order;
    int k_blocks;
  };

  __device__ PersistentScheduler(const Params& p, const GemmParams& gemm, MulticastPair pair)
      : p_(p), gemm_(gemm), pair_(pair), index_(pair.index()), tile_(find_tile(/*k_step=*/1)) {}

  [[nodiscard]] __device__ bool done() const { return index_ >= p_.order.size(); }
  [[nodiscard]] __device__ WorkTile tile() const { return tile_; }

  __device__ void advance() {
    index_ += pair_.count();
    if (!done()) tile_ = find_tile(-tile_.k.step);
  }

 private:
  [[nodiscard]] __device__ WorkTile find_tile(int k_step) const {
    return pair_.tile_at<kM, kN>(p_.order[index_], gemm_.m, {k_step > 0 ? 0 : p_.k_blocks - 1, p_.k_blocks, k_step});
  }

  const Params& p_;
  const GemmParams& gemm_;
  MulticastPair pair_;
  unsigned index_;
  WorkTile tile_;
};

/// One tile for each block along x, and one K range for each along y.
template <int kM, int kN>
class SplitKScheduler {
 public:
  struct Params {
    TileOrder order;
    int k_blocks;       ///< Of each range,
    int longer_ranges;  ///< but so many of the first have one more.
  };

  __device__ SplitKScheduler(const Params& p, const GemmParams& gemm, MulticastPair pair) {
    const int part = blockIdx.y;
    const KRange k{part * p.k_blocks + min(part, p.longer_ranges), p.k_blocks + (part < p.longer_ranges)};
    tile_ = pair.tile_at<kM, kN>(p.order[pair.index()], gemm.m, k);
  }

  [[nodiscard]] __device__ bool done() const { return done_; }
  [[nodiscard]] __device__ WorkTile tile() const { return tile_; }
  __device__ void advance() { done_ = true; }

 private:
  WorkTile tile_;
  bool done_ = false;
};

}  // namespace kernelmark::detail
