// The launch of Hopper's prefill: tensor maps, and the grid.
#include <algorithm>
#include <numeric>

#include "kernels/attention/dispatch.cuh"
#include "kernels/attention/sm90_attention_prefill.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/common/tensor_map.h"

namespace kernelmark::detail {
namespace {

int box_keys(const AttentionArgs& a) {
  return a.cache.page_table != nullptr ? static_cast<int>(std::gcd(a.cache.page_size, kPrefillSide)) : kPrefillSide;
}

std::int64_t most_tiles(const AttentionArgs& a) { return ceil_div(a.context, kPrefillSide) * a.batch * a.q_heads; }

int section_heads(const AttentionArgs& a) {
  constexpr std::int64_t kGroupThatSparesDram = 4;
  constexpr std::int64_t kSectionBytes = 16 << 20;
  const std::int64_t group = a.q_heads / a.kv_heads;
  const std::int64_t kv_heads = std::max<std::int64_t>(1, kSectionBytes / (4 * a.q_rows * a.dim));
  return static_cast<int>(group >= kGroupThatSparesDram ? a.q_heads : std::min(kv_heads, a.kv_heads) * group);
}

cudaError_t make_cache_map(CUtensorMap& map, const void* data, const AttentionArgs& a) {
  // Only the page table knows how many pages there are.
  const KvCache& c = a.cache;
  const bool paged = c.page_table != nullptr;
  return make_tensor_map(map, {data, paged ? c.page_size : a.context, a.dim, c.slot_stride}, box_keys(a), kPanelCols,
                         {{a.kv_heads, c.head_stride}, {paged ? INT32_MAX : a.batch, c.page_stride}});
}

}  // namespace

bool suits_sm90_prefill(const AttentionArgs& a, const DeviceTraits& device) {
  constexpr int kSwizzleRows = 8;
  constexpr std::int64_t kMostTiles = INT32_MAX;
  return device.wgmma && rows_aligned(a) && box_keys(a) >= kSwizzleRows && a.batch * a.q_heads <= kMostTiles &&
         most_tiles(a) <= kMostTiles;
}

cudaError_t launch_sm90_prefill(const AttentionArgs& a, const DeviceTraits& device, cudaStream_t stream) {
  PrefillParams p{attention_params(a), box_keys(a), section_heads(a), {}, {}, {}};
  cudaError_t status = make_tensor_map(p.q, {a.q, a.q_rows, a.q_heads * a.dim, a.q_stride}, kPrefillSide, kPanelCols);
  if (status == cudaSuccess) status = make_cache_map(p.k, a.cache.k, a);
  if (status == cudaSuccess) status = make_cache_map(p.v, a.cache.v, a);
  if (status != cudaSuccess) return status;

  return dispatch_head(a, [&]<class T, int kDim>() {
    const Grid grid{.blocks = std::min<std::int64_t>(most_tiles(a), device.sm_count),
                    .threads = kPrefillThreads,
                    .shared_bytes = sizeof(PrefillShared<kDim>),
                    .pdl = a.options.pdl};
    return launch(attention_prefill<T, kDim>, grid, p, stream);
  });
}

}  // namespace kernelmark::detail
