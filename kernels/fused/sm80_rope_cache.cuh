// RMSNorm of each head, RoPE, and the write to the KV cache.
//
// Grid: tokens x the warps of q's heads, then k's, then v's. A head has a power of two of lanes, and each lane holds
// one or two of its vectors. Neox pairs meet by a shuffle. There is no shared memory.
//
// A step's time here is that of its dependent loads. So under PDL the angles are loaded before the wait, for the
// position that is there by then, and again only if the position has changed.
#pragma once

#include "kernelmark/fused.h"
#include "kernels/common/divisor.h"
#include "kernels/quantize/convert.cuh"

namespace kernelmark::detail {

struct RopeCachePart {
  RopeCacheHeads heads;
  int first_warp;
  int lanes_log2;  ///< Of a head.
};

struct RopeCacheParams {
  RopeCacheArgs args;
  RopeCachePart parts[3];  ///< q, k and v.
  Divisor page_size;
};

/// The angles of one vector. An interleaved one uses the first four.
class VectorAngles {
 public:
  __device__ VectorAngles(const RopeCacheArgs& a, int vector, bool is_turned)
      : a_(a), half_(static_cast<int>(a.rotary) / 16), vector_(vector), is_turned_(is_turned) {}

  __device__ void load(int position) {
    if (!is_turned_) return;
    if (position < 0 || position >= a_.table_rows) {
#pragma unroll
      for (int i = 0; i < 8; ++i) cos_[i / 4][i % 4] = sin_[i / 4][i % 4] = NAN;
      return;
    }
    const auto* cos = reinterpret_cast<const Floats<4>*>(a_.cos_sin + position * a_.rotary) +
                      (is_neox() ? 2 * (vector_ < half_ ? vector_ : vector_ - half_) : vector_);
    const Floats<4>* sin = cos + a_.rotary / 8;
    cos_[0] = cos[0];
    sin_[0] = sin[0];
    if (!is_neox()) return;
    cos_[1] = cos[1];
    sin_[1] = sin[1];
  }

  /// By a whole warp.
  __device__ void turn(Floats<8>& x) const {
    const Floats<8> own = x;
    const bool is_first = vector_ < half_;
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      float turned = 0;
      if (is_neox()) {
        const float other = __shfl_sync(kWholeWarp, own[i], threadIdx.x + (is_first ? half_ : -half_));
        turned = own[i] * cos_[i / 4][i % 4] + (is_first ? -other : other) * sin_[i / 4][i % 4];
      } else {
        turned = own[i] * cos_[0][i / 2] + (i % 2 == 0 ? -own[i ^ 1] : own[i ^ 1]) * sin_[0][i / 2];
      }
      if (is_turned_) x[i] = turned;
    }
  }

 private:
  [[nodiscard]] __device__ bool is_neox() const { return a_.style == RopeStyle::kNeox; }

  const RopeCacheArgs& a_;
  int half_;  ///< The vectors between the two of a neox pair.
  int vector_;
  bool is_turned_;
  Floats<4> cos_[2]{};
  Floats<4> sin_[2]{};
};

template <class T, int kVectors>
__global__ void rope_cache_heads(const __grid_constant__ RopeCacheParams p) {
  using Access = VectorAccess<T>;
  const RopeCacheArgs& a = p.args;
  const unsigned token = blockIdx.x;
  const int warp = (blockIdx.y * blockDim.x + threadIdx.x) / kWarpSize;
  const int which = int{warp >= p.parts[1].first_warp} + int{warp >= p.parts[2].first_warp};
  const auto& [heads, first_warp, lanes_log2] = p.parts[which];
  const int head = ((warp - first_warp) * kWarpSize + threadIdx.x % kWarpSize) >> lanes_log2;
  const int vector = threadIdx.x & ((1 << lanes_log2) - 1);
  const int width = head < heads.heads ? static_cast<int>(heads.dim) / Access::kSize : 0;
  const auto load = [&](uint4(&bits)[kVectors], const void* row) {
#pragma unroll
    for (int i = 0; i < kVectors; ++i)
      ptx::load_if(row != nullptr && vector + i * kWarpSize < width, bits[i],
                   static_cast<const uint4*>(row) + vector + i * kWarpSize);
  };

  // Load.
  const bool rotates = which < 2 && a.rotary > 0;
  const auto position_now = [&] { return rotates ? __ldcg(a.positions + token) : -1; };
  VectorAngles angles(a, vector, rotates && vector * Access::kSize < a.rotary);
  uint4 bits[kVectors] = {};
  uint4 weights[kVectors] = {};
  const bool early = a.options.pdl && a.options.constant_weights;
  int early_position = 0;
  if (a.options.pdl) ptx::launch_dependents();
  if (early) {
    load(weights, heads.norm_weight);
    early_position = position_now();
    angles.load(early_position);
  }
  if (a.options.pdl) ptx::griddepcontrol_wait();
  const int position = position_now();
  load(bits, static_cast<const T*>(heads.in) + token * heads.in_stride + head * heads.dim);
  const int slot = which == 0 ? static_cast<int>(token) : width > 0 ? ptx::load_now(a.slots + token) : -1;
  const float fp8_scale = heads.fp8_scale != nullptr ? ptx::load_now(heads.fp8_scale) : 1;
  if (!early) load(weights, heads.norm_weight);
  if (!early || position != early_position) angles.load(position);

  // Normalise and turn.
  Floats<Access::kSize> x[kVectors];
#pragma unroll
  for (int i = 0; i < kVectors; ++i) x[i] = Access::unpack(bits[i]);
  if (heads.norm_weight != nullptr) {
    float squares = 0;
#pragma unroll
    for (int i = 0; i < kVectors * Access::kSize; ++i) squares += x[i / 8][i % 8] * x[i / 8][i % 8];
    for (int step = 1; step < 1 << lanes_log2; step *= 2) squares += __shfl_xor_sync(kWholeWarp, squares, step);
    const float scale = rsqrtf(__fdividef(squares, width * Access::kSize) + a.eps);
#pragma unroll
    for (int i = 0; i < kVectors * Access::kSize; ++i)
      x[i / 8][i % 8] = x[i / 8][i % 8] * scale * Access::unpack(weights[i / 8])[i % 8];
  }
  if (rotates) angles.turn(x[0]);

  // Store.
  if (slot < 0) return;
  const unsigned page = which == 0 ? 0 : p.page_size.divide(slot).quotient;
  const CacheStrides& strides = heads.out_strides;
  const std::int64_t first =
      (page * strides.page + head * strides.head + (slot - page * a.page_size) * strides.slot) / Access::kSize + vector;
#pragma unroll
  for (int i = 0; i < kVectors; ++i) {
    if (vector + i * kWarpSize >= width) continue;
    if (heads.fp8_scale == nullptr) {
      static_cast<uint4*>(heads.out)[first + i * kWarpSize] = Access::pack(x[i]);
    } else {
      const float factor = __frcp_rn(fp8_scale);
      const auto pair = [&](int j) { return pair_to_fp8(x[i][j] * factor, x[i][j + 1] * factor, /*e5m2=*/false); };
      static_cast<uint2*>(heads.out)[first + i * kWarpSize] = {pair(0) | pair(2) << 16, pair(4) | pair(6) << 16};
    }
  }
}

}  // namespace kernelmark::detail
