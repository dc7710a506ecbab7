#include <algorithm>
#include <array>
#include <bit>

#include "kernels/common/dispatch.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/common/operands.h"
#include "kernels/moe/sm80_moe_route.cuh"

namespace kernelmark {
namespace detail {
namespace {

constexpr auto kExpertsPerLane = std::to_array({1, 2, 4, 8, 16, 32});
static_assert(kExpertsPerLane.back() * kWarpSize == kMaxExperts && kMaxTop <= kWarpSize &&
              kMaxExpertGroups <= kWarpSize);

bool has_valid_choice(const MoeRouteArgs& a) {
  return are_sizes({a.tokens, a.experts, a.top, a.logits_stride}) && a.experts <= kMaxExperts && a.top >= 1 &&
         a.top <= kMaxTop && a.groups >= 1 && a.groups <= kMaxExpertGroups && a.experts % a.groups == 0 &&
         a.keep >= 1 && a.keep <= a.groups && a.top <= a.experts / a.groups * a.keep &&
         (a.group_best == 1 || a.group_best == 2) && (a.scoring == Scoring::kSoftmax || a.scoring == Scoring::kSigmoid);
}

}  // namespace
}  // namespace detail

cudaError_t moe_route(const MoeRouteArgs& a, cudaStream_t stream) {
  using namespace detail;
  if (!has_valid_choice(a) || (!is_16_bits(a.dtype) && a.dtype != DType::kFp32)) return cudaErrorInvalidValue;
  if (a.tokens == 0) return cudaSuccess;
  if (!holds_rows(a.logits, a.logits_stride, a.experts, size_of(a.dtype)) || !is_array(a.ids) || !is_array(a.weights) ||
      !lies_on(a.bias, sizeof(float)))
    return cudaErrorInvalidValue;
  DeviceTraits device;
  if (const cudaError_t status = usable_device_traits(a.options, device); status != cudaSuccess) return status;

  const MoeRouteParams p{.logits = a.logits,
                         .logits_stride = static_cast<std::uint32_t>(a.logits_stride),
                         .bias = a.bias,
                         .ids = a.ids,
                         .weights = a.weights,
                         .tokens = static_cast<int>(a.tokens),
                         .experts = static_cast<int>(a.experts),
                         .top = static_cast<int>(a.top),
                         .groups = static_cast<int>(a.groups),
                         .keep = static_cast<int>(a.keep),
                         .group_size = Divisor(a.experts / a.groups),
                         .log_team = static_cast<int>(std::bit_width(static_cast<unsigned>(kWarpSize / a.groups))) - 1,
                         .sums_two = a.group_best == 2,
                         .sigmoid = a.scoring == Scoring::kSigmoid,
                         .renormalize = a.renormalize,
                         .pdl = a.options.pdl && device.hopper,
                         .scale = a.scale};
  const unsigned warps = std::min<std::int64_t>(a.tokens, p.kMaxWarps);
  const Grid grid{.blocks = ceil_div(a.tokens, warps), .threads = dim3(kWarpSize, warps), .pdl = p.pdl};
  const auto index =
      std::ranges::lower_bound(kExpertsPerLane, ceil_div(a.experts, kWarpSize)) - kExpertsPerLane.begin();
  return dispatch_dtype(a.dtype, [&]<class T>() {
    return dispatch_index<kExpertsPerLane.size()>(static_cast<int>(index), [&]<int kIndex>() {
      return launch(moe_route_top_k<T, kExpertsPerLane[kIndex]>, grid, p, stream);
    });
  });
}

}  // namespace kernelmark
