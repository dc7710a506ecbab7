// The launch of Hopper's prefill: tensor maps, and the grid.
#include <algorithm>

#include "kernels/attention/sm90_attention_prefill.cuh"
#include "kernels/common/dispatch.cuh"
#include "kernels/common/launch.cuh"

namespace kernelmark::detail {
namespace {

std::int64_t most_tiles(const AttentionArgs& a) {
  return ceil_div(most_queries(a), kPrefillQueries) * a.batch * a.q_heads;
}

int section_heads(const AttentionArgs& a) {
  constexpr std::int64_t kGroupThatSparesDram = 4;
  constexpr std::int64_t kSectionBytes = 16 << 20;
  const std::int64_t group = a.q_heads / a.kv_heads;
  const std::int64_t tokens = a.queries > 0 ? a.batch * a.context : a.q_rows;
  if (group >= kGroupThatSparesDram) return static_cast<int>(a.q_heads);
  const std::int64_t fit =
      std::clamp<std::int64_t>(kSectionBytes / tokens / (2 * (a.dim + a.value_dim())), 1, a.kv_heads);
  // A short last section unbalances the blocks more than somewhat larger ones cost.
  const std::int64_t sections = (a.kv_heads + fit / 2) / fit;
  return static_cast<int>(ceil_div(a.kv_heads, sections) * group);
}

/// For how many places of a warp's first token, from a step's last key on, all the warp's rows see all the step's keys.
unsigned plain_span(const AttentionParams& p, int step_keys) {
  return p.softcap_scale != 0 ? 0 : std::max(p.window - (kWarpQueries - 1) - (step_keys - 1), 0);
}

bool has_variants(const AttentionParams& p) {
  return !p.all_are_queries || p.window != kNoWindow || p.softcap_scale != 0 || p.sinks != nullptr || p.lse != nullptr;
}

template <class Shape>
cudaError_t launch_shape(const AttentionArgs& a, const DeviceTraits& device, cudaStream_t stream) {
  constexpr int kStepKeys = Shape::kStepKeys;
  const AttentionParams params = attention_params(a);
  PrefillParams p{params, box_keys(a, kStepKeys), section_heads(a), plain_span(params, kStepKeys), {}, {}, {}};
  cudaError_t status = make_tensor_map(p.q, {a.q, a.q_rows, a.dim, a.q_stride}, kPrefillQueries, kPanelCols,
                                       {{a.q_heads, a.dim}, {1, 0}});
  if (status == cudaSuccess) status = make_cache_map(p.k, params.k, a, kStepKeys);
  if (status == cudaSuccess) status = make_cache_map(p.v, params.v, a, kStepKeys);
  if (status != cudaSuccess) return status;

  const Grid grid{.blocks = std::min<std::int64_t>(most_tiles(a), device.sm_count),
                  .threads = kPrefillThreads,
                  .shared_bytes = sizeof(PrefillShared<Shape>),
                  .pdl = a.options.pdl};
  return dispatch_16_bits(a.dtype, [&]<class T>() { return launch(attention_prefill<T, Shape>, grid, p, stream); });
}

}  // namespace

bool suits_sm90_prefill(const AttentionArgs& a, const DeviceTraits& device) {
  constexpr std::int64_t kMostTiles = INT32_MAX;
  return device.wgmma && tma_reaches_cache(a) && a.batch * a.q_heads <= kMostTiles && most_tiles(a) <= kMostTiles;
}

cudaError_t launch_sm90_prefill(const AttentionArgs& a, const DeviceTraits& device, cudaStream_t stream) {
  const auto fits = [&](int dim, int v_dim) { return a.dim <= dim && a.value_dim() <= v_dim; };
  if (fits(128, 128) && !has_variants(attention_params(a))) {
    return fits(64, 64) ? launch_shape<PrefillShape<64, 64, false>>(a, device, stream)
                        : launch_shape<PrefillShape<128, 128, false>>(a, device, stream);
  }
  if (fits(64, 64)) return launch_shape<PrefillShape<64, 64>>(a, device, stream);
  if (fits(128, 128)) return launch_shape<PrefillShape<128, 128>>(a, device, stream);
  if (fits(192, 128)) return launch_shape<PrefillShape<192, 128>>(a, device, stream);
  return launch_shape<PrefillShape<kMaxHeadDim, kMaxHeadDim>>(a, device, stream);
}

}  // namespace kernelmark::detail
