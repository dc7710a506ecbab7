// The MoE layer. A few tokens take two GEMVs. More, and any with 4-bit weights, take four launches: sort (and
// quantize), gate_up with the rows gathered and the activation in its epilogue, down with the routing weight in its
// epilogue, and the sum over slots. On Hopper each launch after the first is a dependent one, and loads its first
// weights while the last one drains.
#include "kernelmark/moe.h"

#include <algorithm>
#include <cmath>

#include "kernels/common/operands.h"
#include "kernels/gemm/grouped/problem.h"
#include "kernels/moe/launch.h"

namespace kernelmark {
namespace detail {
namespace {

bool is_fp8_layer(const MoeArgs& a) { return a.format == WeightFormat::kFp8; }

bool has_valid_sizes(const MoeArgs& a) {
  constexpr std::int64_t kMostElements = std::int64_t{1} << 33;  // So that the vectors of y count in 31 bits.
  return are_sizes({a.tokens, a.experts, a.top, a.hidden, a.inter, a.first_expert, a.all_experts}) &&
         a.experts <= kMaxExperts && a.top <= kMaxTop && a.tokens * a.top <= kMaxSize &&
         a.tokens * std::max(a.hidden, a.inter) <= kMostElements;
}

GroupedGemmArgs gate_up_args(const MoeArgs& a, const MoeWorkspace& w) {
  const bool fp8 = is_fp8_layer(a);
  return {a.dtype,   a.format,        a.experts, a.tokens * a.top,    2 * a.inter,
          a.hidden,  w.sorted.counts, 0,         fp8 ? w.x_fp8 : a.x, fp8 ? a.hidden : a.x_stride,
          w.x_scale, a.gate_up,       w.h,       2 * a.inter,         a.options};
}

GroupedGemmArgs down_args(const MoeArgs& a, const MoeWorkspace& w) {
  const void* h = is_fp8_layer(a) ? static_cast<const void*>(w.h_fp8) : w.h;
  return {a.dtype, a.format, a.experts, a.tokens * a.top, a.hidden,  a.inter,  w.sorted.counts, 0,
          h,       a.inter,  w.h_scale, a.down,           w.results, a.hidden, a.options};
}

bool is_valid_layer(const MoeArgs& a, const MoeWorkspace& w) {
  const RowOperands tokens(a.dtype, a.hidden, {{a.x, a.x_stride}, {a.y, a.y_stride}});
  return a.experts > 0 && a.top > 0 && a.inter > 0 && a.activation >= Activation::kSwiglu &&
         a.activation <= Activation::kClamped && tokens.valid() && tokens.in_vectors() &&
         are_sizes({a.x_stride, a.y_stride}) && is_array(a.ids) && is_array(a.weights) &&
         (!is_fp8_layer(a) || (a.hidden % kScaleBlock == 0 && a.inter % kScaleBlock == 0)) &&
         (!is_4_bits(a.format) || a.inter % 16 == 0) && a.options.workspace != nullptr &&
         lies_on(a.options.workspace, MoeWorkspace::kAlignment) && a.options.workspace_bytes >= w.bytes() &&
         is_valid(gate_up_args(a, w)) && is_valid(down_args(a, w));
}

/// The GEMVs read an expert's weights again for each further slot that picks it. The sort and two more launches take
/// about as long as 24 MB of that.
bool suits_gemvs(const MoeArgs& a) {
  constexpr std::int64_t kQuad = 32;  // Elements that four lanes load, which must lie within one row.
  constexpr double kBreakEvenBytes = 24e6;
  if (is_4_bits(a.format) || a.hidden % kQuad != 0 || a.inter % kQuad != 0) return false;
  if (a.tokens == 1) return true;
  const std::int64_t all_experts = std::max(a.experts, a.all_experts);
  if (2 * a.tokens * a.top > std::min(all_experts, kMaxExperts)) return false;

  // Under even routing, of each of this rank's experts.
  const double share = static_cast<double>(a.top) / static_cast<double>(all_experts);
  const double repeats = static_cast<double>(a.tokens) * share - 1 + std::pow(1 - share, a.tokens);
  const double expert_bytes = 3 * static_cast<double>(a.hidden * a.inter) * (is_fp8_layer(a) ? 1 : 2);
  return repeats * static_cast<double>(a.experts) * expert_bytes <= kBreakEvenBytes;
}

cudaError_t launch_gemms(const MoeArgs& a, const MoeWorkspace& w, const DeviceTraits& device, cudaStream_t stream) {
  GroupedProblem gate_up = grouped_problem(gate_up_args(a, w));
  GroupedProblem down = grouped_problem(down_args(a, w));
  for (GroupedProblem* each : {&gate_up, &down}) {
    each->usual_rows = a.tokens * a.top / std::max(a.experts, a.all_experts);
    // The first launch has waited for whatever wrote the weights.
    each->gemm.options = {.pdl = device.hopper, .constant_weights = true};
  }
  const bool quantizes_in_epilogue = is_fp8_layer(a) && device.wgmma;
  gate_up.gemm.m = a.tokens;
  gate_up.gemm.y = quantizes_in_epilogue ? static_cast<void*>(w.h_fp8) : w.h;
  gate_up.gemm.y_stride = a.inter;
  gate_up.x_rows = w.sorted.tokens;
  gate_up.gating = {a.activation, quantizes_in_epilogue ? w.h_scale : nullptr};
  down.y_rows = w.sorted.slots;
  down.y_weights = w.sorted.weights;
  down.counts_are_settled = true;

  cudaError_t status = launch_grouped(gate_up, device, stream);
  if (status == cudaSuccess && is_fp8_layer(a) && !quantizes_in_epilogue) {
    status = quantize({a.dtype,
                       DType::kE4m3,
                       Scaling::kBlock,
                       a.tokens * a.top,
                       a.inter,
                       w.h,
                       a.inter,
                       w.h_fp8,
                       a.inter,
                       w.h_scale,
                       nullptr,
                       {.portable = a.options.portable}},
                      stream);
  }
  return status == cudaSuccess ? launch_grouped(down, device, stream) : status;
}

}  // namespace
}  // namespace detail

std::size_t moe_workspace_bytes(const MoeArgs& a) {
  return detail::has_valid_sizes(a) ? detail::MoeWorkspace(a).bytes() : 0;
}

cudaError_t moe(const MoeArgs& args, cudaStream_t stream) {
  using namespace detail;
  if (!is_16_bits(args.dtype) || !has_valid_sizes(args)) return cudaErrorInvalidValue;
  if (args.tokens == 0 || args.hidden == 0) return cudaSuccess;
  const MoeWorkspace workspace(args);
  if (!is_valid_layer(args, workspace)) return cudaErrorInvalidValue;
  DeviceTraits device;
  cudaError_t status = usable_device_traits(args.options, device);
  if (status != cudaSuccess) return status;

  MoeArgs a = args;
  a.options.pdl = a.options.pdl && device.hopper;
  if (suits_gemvs(a)) return launch_moe_decode(a, workspace, device, stream);
  status = launch_moe_prepare(a, workspace, device, stream);
  if (status == cudaSuccess) status = launch_gemms(a, workspace, device, stream);
  return status == cudaSuccess ? launch_moe_combine(a, workspace, device, stream) : status;
}

}  // namespace kernelmark
