// From 16 bits to FP8. A group is the elements that one team of threads takes the maximum of. On the fast paths it
// stays in their registers meanwhile, so that every byte crosses the memory bus once.
#pragma once

#include "kernels/common/edges.cuh"
#include "kernels/common/row_team.cuh"
#include "kernels/quantize/convert.cuh"

namespace kernelmark::detail {

struct FlatQuantize {
  static constexpr int kVectors = 2;
  static constexpr int kGroupVectors = kScaleBlock / 8;
  static constexpr int kLanes = kGroupVectors / kVectors;
  static constexpr int kThreads = 256;
  static constexpr int kGroups = kThreads / kLanes;
};

/// For tensor and block scaling, where no group needs more than a few lanes: blocks of 128 elements are numbered
/// straight through all rows.
template <class T, bool kBlocks>
__global__ void __launch_bounds__(FlatQuantize::kThreads) quantize_flat(const QuantizeParams p) {
  using Team = RowTeam<FlatQuantize::kThreads, 1, 1>;
  constexpr int kLanes = FlatQuantize::kLanes;
  const unsigned group = blockIdx.x * FlatQuantize::kGroups + threadIdx.x / kLanes;
  const auto [row, block] = p.groups_per_row.divide(group);
  const unsigned col = block * FlatQuantize::kGroupVectors + threadIdx.x % kLanes;
  const unsigned width = group < p.groups ? p.width : 0;
  const uint4* x = row_of(static_cast<const uint4*>(p.x), row, p.x_stride) + col;
  uint2* q = row_of(static_cast<uint2*>(p.q), row, p.q_stride) + col;

  ptx::wait_and_launch_dependents_if(p.pdl);
  uint4 values[FlatQuantize::kVectors]{};
#pragma unroll
  for (int v = 0; v < FlatQuantize::kVectors; ++v) ptx::load_if(col + v * kLanes < width, values[v], x + v * kLanes);
  float scale = kBlocks ? 0.0F : ptx::load_now(p.scale);

  Peak peak{};
#pragma unroll
  for (const uint4& bits : values) peak = merge(peak, peak_of<T>(bits));
  if constexpr (kBlocks) {
    scale = scale_for(p, merge_lanes<kLanes>(peak));
    if (threadIdx.x % kLanes == 0 && width > 0) row_of(p.scale, block, p.rows)[row] = scale;
  }
  const float factor = 1.0F / scale;
#pragma unroll
  for (int v = 0; v < FlatQuantize::kVectors; ++v) {
    const uint2 bytes = vector_to_fp8<T>(values[v], factor, p.e5m2);
    if (col + v * kLanes < width) q[v * kLanes] = bytes;
  }

  if constexpr (!kBlocks) {
    __shared__ Team::Shared<Peak> shared;
    peak = Team::total(shared, peak);
    if (threadIdx.x == 0) raise_amax(p, peak);
  }
}

/// For row scaling, with a team to each row.
template <class T, class Team, int kVectors>
__global__ void __launch_bounds__(Team::kBlockThreads, 1) quantize_rows(const QuantizeParams p) {
  __shared__ typename Team::template Shared<Peak> shared;
  const unsigned row = Team::row();
  const unsigned lane = Team::lane();
  const unsigned width = Team::kRows == 1 || row < p.rows ? p.width : 0;
  const auto inside = [&](int v) { return lane + v * Team::kSize < width; };
  const uint4* x = row_of(static_cast<const uint4*>(p.x), row, p.x_stride) + lane;
  uint2* q = row_of(static_cast<uint2*>(p.q), row, p.q_stride) + lane;

  ptx::wait_and_launch_dependents_if(p.pdl);
  uint4 values[kVectors]{};
#pragma unroll
  for (int v = 0; v < kVectors; ++v) ptx::load_if(inside(v), values[v], x + v * Team::kSize);
  Team::open(shared);

  Peak peak{};
#pragma unroll
  for (const uint4& bits : values) peak = merge(peak, peak_of<T>(bits));
  const float scale = scale_for(p, Team::total(shared, peak));
  const float factor = 1.0F / scale;
#pragma unroll
  for (int v = 0; v < kVectors; ++v) {
    const uint2 bytes = vector_to_fp8<T>(values[v], factor, p.e5m2);
    if (inside(v)) q[v * Team::kSize] = bytes;
  }
  if (lane == 0 && width > 0) p.scale[row] = scale;
}

inline constexpr int kWalkingThreads = 128;

/// For any scaling, width and alignment: a block reads its group twice, element by element.
template <class T>
__global__ void __launch_bounds__(kWalkingThreads) quantize_walking(const QuantizeParams p) {
  using Team = RowTeam<kWalkingThreads, 1, 1>;
  __shared__ Team::Shared<Peak> shared;
  const auto [row, block] = p.groups_per_row.divide(blockIdx.x);
  const unsigned first = block * kScaleBlock + threadIdx.x;
  const unsigned end = p.scaling == Scaling::kBlock ? min(p.width, (block + 1) * unsigned{kScaleBlock}) : p.width;
  const T* x = row_of(static_cast<const T*>(p.x), row, p.x_stride);
  std::uint8_t* q = row_of(static_cast<std::uint8_t*>(p.q), row, p.q_stride);

  ptx::wait_and_launch_dependents_if(p.pdl);
  Peak peak{};
  for (unsigned col = first; col < end; col += kWalkingThreads) peak.value = fmaxf(peak.value, fabsf(float{x[col]}));
  peak = Team::total(shared, peak);

  const bool given = p.scaling == Scaling::kTensor;
  const float scale = given ? *p.scale : scale_for(p, peak);
  const float factor = 1.0F / scale;
  for (unsigned col = first; col < end; col += kWalkingThreads) q[col] = pair_to_fp8(float{x[col]} * factor, 0, p.e5m2);
  if (threadIdx.x > 0) return;
  if (given) {
    raise_amax(p, peak);
  } else {
    row_of(p.scale, block, p.rows)[row] = scale;
  }
}

}  // namespace kernelmark::detail
