// The residual add, RMSNorm and FP8 quantization in one pass. A block holds one row in registers. Sixteen neighbouring
// lanes hold a block of scales. Shared memory has only each warp's summaries.
#pragma once

#include "kernelmark/fused.h"
#include "kernels/common/row_team.cuh"
#include "kernels/quantize/convert.cuh"

namespace kernelmark::detail {

template <class T, int kVectors>
__global__ void __launch_bounds__(kMaxBlockThreads, 1) norm_quantize(const __grid_constant__ AddRmsNormQuantizeArgs a) {
  using Access = VectorAccess<T>;
  constexpr int kBlockLanes = kScaleBlock / Access::kSize;
  __shared__ WideTeam<float>::Shared of_squares;
  __shared__ WideTeam<Peak>::Shared of_peaks;
  const std::int64_t row = blockIdx.x;
  const int width = static_cast<int>(a.cols) / Access::kSize;
  const auto for_each_vector = [&](const auto& visit) {
#pragma unroll
    for (int i = 0; i < kVectors; ++i) visit(i, static_cast<int>(threadIdx.x + i * blockDim.x));
  };
  const auto load = [&](uint4(&bits)[kVectors], const void* matrix, std::int64_t stride) {
    const uint4* own = static_cast<const uint4*>(matrix) + row * (stride / Access::kSize);
    for_each_vector([&](int i, int at) { ptx::load_if(matrix != nullptr && at < width, bits[i], own + at); });
  };
  const auto store = [&](const uint4(&bits)[kVectors], void* matrix, std::int64_t stride) {
    uint4* own = static_cast<uint4*>(matrix) + row * (stride / Access::kSize);
    for_each_vector([&](int i, int at) { ptx::store_if(matrix != nullptr && at < width, own + at, bits[i]); });
  };

  // Load and add.
  uint4 x[kVectors] = {};
  uint4 residual[kVectors] = {};
  uint4 weights[kVectors] = {};
  const bool weights_first = a.options.pdl && a.options.constant_weights && kVectors <= 2;
  if (weights_first) load(weights, a.weight, 0);
  ptx::wait_and_launch_dependents_if(a.options.pdl);
  load(x, a.x, a.x_stride);
  load(residual, a.residual, a.residual_stride);
  if (!weights_first && kVectors <= 2) load(weights, a.weight, 0);
  if (a.residual != nullptr) for_each_vector([&](int i, int) { x[i] = Access::add(x[i], residual[i]); });
  store(x, a.residual, a.residual_stride);
  if (kVectors > 2) load(weights, a.weight, 0);  // Into the residual's registers.

  // Normalise.
  float squares = 0;
  for_each_vector([&](int i, int) {
#pragma unroll
    for (const auto values = Access::unpack(x[i]); const float value : values.values) squares += value * value;
  });
  const float scale = rsqrtf(WideTeam<float>::total(of_squares, squares) / static_cast<float>(a.cols) + a.eps);
  Peak of_row{};
  for_each_vector([&](int i, int) {
    ptx::keep_packed(x[i]);
    auto values = Access::unpack(x[i]);
#pragma unroll
    for (int j = 0; j < Access::kSize; ++j) values[j] = values[j] * scale * Access::unpack(weights[i])[j];
    x[i] = Access::pack(values);
    of_row = merge(of_row, peak_of<T>(x[i]));
  });
  store(x, a.y, a.y_stride);

  // Quantize.
  const bool by_row = a.scaling == Scaling::kRow;
  if (by_row) of_row = WideTeam<Peak>::total(of_peaks, of_row);
  for_each_vector([&](int i, int at) {
    const float own = e4m3_scale_for((by_row ? of_row : merge_lanes<kBlockLanes>(peak_of<T>(x[i]))).value);
    if (at >= width) return;
    static_cast<uint2*>(a.q)[row * (a.q_stride / Access::kSize) + at] =
        vector_to_fp8<T>(x[i], __frcp_rn(own), /*e5m2=*/false);
    if (by_row ? at == 0 : at % kBlockLanes == 0) a.scale[at / kBlockLanes * a.rows + row] = own;
  });
}

}  // namespace kernelmark::detail
