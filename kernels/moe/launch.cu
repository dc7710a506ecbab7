#include "kernels/moe/launch.h"

#include <algorithm>

#include "kernels/common/dispatch.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/moe/sm80_moe_combine.cuh"
#include "kernels/moe/sm80_moe_decode.cuh"
#include "kernels/moe/sm80_moe_prepare.cuh"

namespace kernelmark::detail {
namespace {

constexpr int kPerVector = kVectorBytes / 2;

int weight_bytes(const MoeArgs& a) { return a.format == WeightFormat::kFp8 ? 1 : 2; }

MoeGemvParams gemv_params(const MoeArgs& a, const ExpertMatrices& w, std::int64_t n, std::int64_t k, const void* x,
                          std::int64_t x_stride, void* y, std::int64_t y_stride) {
  MoeGemvParams p{};
  p.routing = routing_of(a);
  p.w = static_cast<const uint4*>(w.data);
  p.w_stride = narrow(w.stride * weight_bytes(a) / kVectorBytes);
  p.n = static_cast<int>(n);
  p.vectors = Divisor(k * weight_bytes(a) / kVectorBytes);
  p.w_scale = w.scale;
  p.bias = w.bias;
  p.x = static_cast<const uint4*>(x);
  p.x_stride = narrow(x_stride / kPerVector);
  p.y = y;
  p.y_stride = narrow(y_stride);
  p.activation = GatedActivation::of(a.activation);
  p.pdl = a.options.pdl;
  return p;
}

/// The fewest warps that need no more steps along K than kMaxWarps would.
cudaError_t launch_gemv(void (*kernel)(MoeGemvParams), const MoeGemvParams& p, std::int64_t vectors, std::int64_t rows,
                        bool pdl, cudaStream_t stream) {
  const std::int64_t steps = ceil_div(vectors, p.kWarpStep);
  const std::int64_t warps = ceil_div(steps, ceil_div(steps, p.kMaxWarps));
  const Grid grid{
      .blocks = p.n / p.kRows, .threads = narrow(warps * kWarpSize), .layers = static_cast<int>(rows), .pdl = pdl};
  return launch(kernel, grid, p, stream);
}

}  // namespace

cudaError_t launch_moe_prepare(const MoeArgs& a, const MoeWorkspace& workspace, const DeviceTraits& device,
                               cudaStream_t stream) {
  constexpr std::int64_t kSlotsPerBlock = 128;  // Eight blocks sort 1024 slots 1.6 us sooner than one.
  constexpr std::int64_t kMostSortBlocks = 32;
  const std::int64_t slots = a.tokens * a.top;
  const std::int64_t experts_per_block =
      ceil_div(a.experts, std::min(ceil_div(slots, kSlotsPerBlock), kMostSortBlocks));
  const std::int64_t threads = std::min<std::int64_t>(
      ceil_div(std::max({slots, experts_per_block, std::int64_t{256}}), kWarpSize) * kWarpSize, kMaxBlockThreads);
  const std::int64_t per_token = ceil_div(a.hidden, kVectorBytes);
  const MoePrepareParams p{.routing = routing_of(a),
                           .sorted = workspace.sorted,
                           .slots = static_cast<int>(slots),
                           .top = Divisor(a.top),
                           .sort_blocks = static_cast<int>(ceil_div(a.experts, experts_per_block)),
                           .experts_per_block = static_cast<int>(experts_per_block),
                           .pdl = device.hopper,
                           .x = a.x,
                           .x_stride = narrow(a.x_stride),
                           .tokens = static_cast<int>(a.tokens),
                           .threads_per_token = Divisor(per_token),
                           .q = reinterpret_cast<uint4*>(workspace.x_fp8),
                           .q_scale = workspace.x_scale};
  const std::int64_t quantizers = a.format == WeightFormat::kFp8 ? ceil_div(a.tokens * per_token, threads) : 0;
  const Grid grid{.blocks = p.sort_blocks + quantizers, .threads = narrow(threads), .pdl = a.options.pdl};
  return dispatch_16_bits(a.dtype, [&]<class T>() { return launch(moe_prepare<T>, grid, p, stream); });
}

cudaError_t launch_moe_combine(const MoeArgs& a, const MoeWorkspace& workspace, const DeviceTraits& device,
                               cudaStream_t stream) {
  const MoeCombineParams p{.routing = routing_of(a),
                           .results = reinterpret_cast<const uint4*>(workspace.results),
                           .y = static_cast<uint4*>(a.y),
                           .y_stride = narrow(a.y_stride / kPerVector),
                           .width = Divisor(a.hidden / kPerVector),
                           .threads = narrow(a.tokens * a.hidden / kPerVector),
                           .pdl = device.hopper};
  const Grid grid{.blocks = ceil_div(p.threads, p.kThreads), .threads = p.kThreads, .pdl = p.pdl};
  return dispatch_16_bits(a.dtype, [&]<class T>() { return launch(moe_combine<T>, grid, p, stream); });
}

cudaError_t launch_moe_decode(const MoeArgs& a, const MoeWorkspace& workspace, const DeviceTraits& device,
                              cudaStream_t stream) {
  const MoeGemvParams gate_up = gemv_params(a, a.gate_up, 2 * a.inter, a.hidden, a.x, a.x_stride, workspace.h, a.inter);
  const MoeGemvParams down = gemv_params(a, a.down, a.hidden, a.inter, workspace.h, a.inter, a.y, a.y_stride);

  return dispatch_16_bits(a.dtype, [&]<class T>() {
    const bool fp8 = a.format == WeightFormat::kFp8;
    const cudaError_t status = launch_gemv(fp8 ? moe_decode_gate_up<T, E4m3> : moe_decode_gate_up<T, T>, gate_up,
                                           gate_up.vectors.value(), a.tokens * a.top, a.options.pdl, stream);
    if (status != cudaSuccess) return status;
    return launch_gemv(fp8 ? moe_decode_down<T, E4m3> : moe_decode_down<T, T>, down, a.top * down.vectors.value(),
                       a.tokens, device.hopper, stream);
  });
}

}  // namespace kernelmark::detail
