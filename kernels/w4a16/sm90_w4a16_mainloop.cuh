// The warp-specialized mainloop of the W4A16 GEMMs on Hopper.
//
// Warps: two consumer warpgroups, each with one or two panels of w and all the tile's tokens; then the producers.
// Shared memory: the stages, each of a k-block of x, codes and scales.
//
// The operands are swapped, because wgmma takes only its first from registers. A warpgroup dequantizes half a k-block
// there while its wgmmas on the half before still run.
#pragma once

#include "kernels/common/ptx_tma.cuh"
#include "kernels/common/ptx_wgmma.cuh"
#include "kernels/common/sm90_pipeline.cuh"
#include "kernels/w4a16/config.h"
#include "kernels/w4a16/dequantize.cuh"

namespace kernelmark::detail {

inline constexpr int kW4Consumers = W4Config::kWgmmaWarps * kWarpSize;

using W4Pipeline = Pipeline<Scope::kCta>;

/// A block's tile is `kTokens` x (2 `kPanels` panels). x lies in two halves of k, each with the 128-byte swizzle.
template <int kTokens, int kPanels>
struct W4Stage {
  static constexpr int kXHalfBytes = kTokens * PackedLayout::kBlockK;
  static constexpr int kPanelBytes = PackedLayout::kPanelTiles * PackedLayout::kTileBytes;
  static constexpr int kCodesOffset = 2 * kXHalfBytes;
  static constexpr int kScalesOffset = kCodesOffset + 2 * kPanels * kPanelBytes;

  /// By one thread, which arrives on `full` and has it expect `x_bytes` more. `first_row(i)` is that of the block's
  /// panel i in w. Panels past the end repeat the last one.
  template <class FirstRow>
  static __device__ void load_weights(const PackedLayout& layout, const char* w, const FirstRow& first_row, int k_block,
                                      std::uint32_t stage, std::uint32_t full, int x_bytes) {
    const int scale_bytes = PackedLayout::kPanelTiles * layout.tile_scale_bytes;
    ptx::mbarrier_arrive_expect_tx(full, x_bytes + 2 * kPanels * (kPanelBytes + scale_bytes));
#pragma unroll
    for (int i = 0; i < 2 * kPanels; ++i) {
      const int panel = min(first_row(i) / PackedLayout::kPanelRows, layout.panels - 1);
      const std::int64_t index = layout.tile_index(panel * PackedLayout::kPanelTiles, k_block);
      ptx::bulk_load(stage + kCodesOffset + i * kPanelBytes, w + index * PackedLayout::kTileBytes, kPanelBytes, full);
      ptx::bulk_load(stage + kScalesOffset + i * scale_bytes,
                     w + layout.scales_offset + index * layout.tile_scale_bytes, scale_bytes, full);
    }
  }
};

/// A consumer's thread. Its sums are those of one panel after another.
template <class Kind, int kTokens, int kPanels, bool kGathers = false>
class W4Consumer {
  using T = typename Kind::T;
  using Stage = W4Stage<kTokens, kPanels>;
  static constexpr int kHalfSteps = PackedLayout::kBlockK / 2 / 16;

 public:
  using Sums = float[kPanels * kTokens / 2];

  __device__ W4Consumer(const W4Params& p, char* stages, W4Pipeline pipeline, int warp)
      : w4_(p), stages_(stages), pipeline_(pipeline), own_tile_(warp / 4 * 4 * kPanels + warp % 4) {}

  __device__ void multiply(Sums& d, int k_blocks) {
    int spent = -1;
#pragma unroll 1
    for (int i = 0; i < k_blocks; ++i) {
      const char* const stage = stages_ + pipeline_.stage() * w4_.stage_bytes;
      Dequantizer<Kind> groups[kPanels];
      pipeline_.consumer_wait();
      if constexpr (kGathers) ptx::fence_proxy_async();  // cp.async writes through the generic proxy.
      multiply_half<0>(d, stage, groups, i > 0);
      if (i > 0) pipeline_.consumer_release(spent);
      multiply_half<1>(d, stage, groups, true);
      spent = pipeline_.stage();
      pipeline_.advance();
    }
    ptx::wgmma_wait_for<0>(d);
    pipeline_.consumer_release(spent);
  }

  /// Of this warp in one of its panels, from the tile's first.
  [[nodiscard]] __device__ int first_col(int panel) const { return tile_of(panel) * PackedLayout::kTileRows; }

 private:
  [[nodiscard]] __device__ int tile_of(int panel) const { return own_tile_ + panel * PackedLayout::kPanelTiles; }

  /// Returns once the wgmmas of the half before are done, and have freed the registers of its weights.
  template <int kHalf>
  __device__ void multiply_half(Sums& d, const char* stage, Dequantizer<Kind> (&groups)[kPanels], bool accumulate) {
    const char* const codes = stage + Stage::kCodesOffset;
    const char* const scales = stage + Stage::kScalesOffset;
    uint4 w[kPanels][kHalfSteps];
#pragma unroll
    for (int panel = 0; panel < kPanels; ++panel) {
      const uint4 words = reinterpret_cast<const uint4*>(
          codes + tile_of(panel) * PackedLayout::kTileBytes)[kHalf * kWarpSize + threadIdx.x % kWarpSize];
#pragma unroll
      for (int i = 0; i < kHalfSteps; ++i) {
        if (const int step = kHalf * kHalfSteps + i; step % Kind::kGroupSteps == 0)
          groups[panel].load_group(scales + tile_of(panel) * Kind::scale_bytes(w4_.layout), w4_.layout, step);
        w[panel][i] = groups[panel].scaled((&words.x)[i]);
        ptx::compute_now(w[panel][i]);
      }
    }
    const ptx::MatrixDescriptor x = ptx::k_major_descriptor(ptx::shared_address(stage) + kHalf * Stage::kXHalfBytes);
    ptx::wgmma_fence();
#pragma unroll
    for (int i = 0; i < kHalfSteps; ++i) {
#pragma unroll
      for (int panel = 0; panel < kPanels; ++panel) {
        ptx::wgmma<T, kTokens, false>(reinterpret_cast<float(&)[kTokens / 2]>(d[panel * kTokens / 2]), w[panel][i],
                                      x + 16 * i * sizeof(T), accumulate || i > 0);
      }
    }
    ptx::wgmma_commit();
    ptx::wgmma_wait<1>();
  }

  const W4Params& w4_;
  char* stages_;
  W4Pipeline pipeline_;
  int own_tile_;
};

}  // namespace kernelmark::detail
