// The entry points: check the arguments, and choose a kernel.
#include "kernelmark/attention.h"

#include <cmath>
#include <numbers>

#include "kernels/attention/decode_params.h"
#include "kernels/common/operands.h"

namespace kernelmark {
namespace detail {
namespace {

constexpr int kElementBytes = 2;

int cached_bytes(const KvCache& c) { return c.is_fp8 ? 1 : kElementBytes; }

CacheStrides key_strides(const KvCache& c) { return {c.page_stride, c.head_stride, c.slot_stride}; }
CacheStrides value_strides(const KvCache& c) { return c.v_strides.value_or(key_strides(c)); }

bool serves_head_sizes(const AttentionArgs& a) {
  const std::int64_t v_dim = a.value_dim();
  if (a.dim == 0 || a.dim % 16 != 0 || v_dim % 16 != 0) return false;
  if (!is_latent(a)) return v_dim <= kMaxHeadDim;
  return !a.prefill && v_dim <= std::min<std::int64_t>(a.dim, kMaxLatentDim) && a.dim - v_dim <= kMaxRopeDim;
}

bool serves_sizes_and_dtype(const AttentionArgs& a) {
  if (!is_16_bits(a.dtype) || !are_sizes({a.batch, a.context, a.q_heads, a.kv_heads, a.q_rows})) return false;
  if (a.batch == 0 || a.q_heads == 0) return true;
  return are_sizes({a.dim, a.v_dim, a.queries}) && a.window >= 0 && serves_head_sizes(a) && a.kv_heads > 0 &&
         a.q_heads % a.kv_heads == 0 && (a.prefill || are_sizes({most_queries(a) * a.q_heads}));
}

bool serves_cache(const AttentionArgs& a) {
  const KvCache& c = a.cache;
  const bool pages_fit = c.page_table == nullptr ? c.page_size >= a.context
                                                 : is_array(c.page_table) && c.page_size > 0 &&
                                                       c.page_table_stride >= ceil_div(a.context, c.page_size);
  const auto holds = [&](const void* data, const CacheStrides& strides, std::int64_t dim) {
    return strides.page >= 0 && strides.head >= 0 && holds_rows(data, strides.slot, dim, cached_bytes(c));
  };
  const CacheStrides v = value_strides(c);
  const bool values_are_keys =
      c.v == c.k && v.page == c.page_stride && v.head == c.head_stride && v.slot == c.slot_stride;
  return are_sizes({c.page_size, c.page_table_stride}) && pages_fit && holds(c.k, key_strides(c), a.dim) &&
         holds(c.v, v, a.value_dim()) && (!is_latent(a) || values_are_keys);
}

bool serves_variants(const AttentionArgs& a) {
  const bool cap_fits = a.softcap == 0 || (a.softcap > 0 && std::isnormal(a.scale / a.softcap));
  return cap_fits && lies_on(a.sinks, sizeof(float)) && lies_on(a.lse, sizeof(float)) &&
         (!a.cache.is_fp8 || (is_array(a.cache.k_scale) && is_array(a.cache.v_scale)));
}

/// Without a workspace, a batch that needs one only for stream-K does without that.
bool serves_workspace(const AttentionArgs& a) {
  const std::size_t bytes = attention_workspace_bytes(a);
  if (bytes == 0) return true;
  if (a.options.workspace == nullptr) return most_decode_splits(a) == 1;
  return lies_on(a.options.workspace, kVectorBytes) && a.options.workspace_bytes >= bytes;
}

bool serves_operands(const AttentionArgs& a) {
  const bool ragged_queries = a.prefill && a.lengths != nullptr;
  const bool rows_fit = ragged_queries ? is_array(a.q_starts) : a.q_rows == a.batch * most_queries(a);
  return rows_fit && lies_on(a.lengths, sizeof(*a.lengths)) && a.scale > 0 && std::isfinite(a.scale) &&
         holds_rows(a.q, a.q_stride, a.q_heads * a.dim, kElementBytes) &&
         holds_rows(a.y, a.y_stride, a.q_heads * a.value_dim(), kElementBytes) && (a.context == 0 || serves_cache(a)) &&
         serves_variants(a) && serves_workspace(a);
}

bool rows_aligned(const AttentionArgs& a) {
  const auto is_aligned = [](const void* data, const CacheStrides& strides, int element_bytes) {
    return lies_on(data, kVectorBytes) &&
           (strides.page | strides.head | strides.slot) % (kVectorBytes / element_bytes) == 0;
  };
  const KvCache& c = a.cache;
  return is_aligned(a.q, {a.q_stride}, kElementBytes) && is_aligned(a.y, {a.y_stride}, kElementBytes) &&
         is_aligned(c.k, key_strides(c), cached_bytes(c)) && is_aligned(c.v, value_strides(c), cached_bytes(c));
}

CacheSide cache_side(const void* data, const CacheStrides& strides, std::int64_t dim, std::uint64_t element_bytes) {
  return {data, strides.page * element_bytes, strides.head, static_cast<std::uint32_t>(strides.slot * element_bytes),
          static_cast<int>(dim)};
}

}  // namespace

AttentionParams attention_params(const AttentionArgs& a) {
  const KvCache& c = a.cache;
  const bool paged = c.page_table != nullptr && a.context > 0;
  return {.lengths = a.lengths,
          .page_table = paged ? c.page_table : nullptr,
          .page_table_stride = static_cast<std::uint32_t>(c.page_table_stride),
          .context = static_cast<int>(a.context),
          .page_size = Divisor(paged ? c.page_size : INT32_MAX),
          .group = Divisor(a.q_heads / a.kv_heads),
          .k = cache_side(c.k, key_strides(c), a.dim, cached_bytes(c)),
          .v = cache_side(c.v, value_strides(c), a.value_dim(), cached_bytes(c)),
          .q = a.q,
          .q_starts = a.prefill && a.lengths != nullptr ? a.q_starts : nullptr,
          .y = a.y,
          .q_stride = static_cast<std::uint32_t>(a.q_stride),
          .y_stride = static_cast<std::uint32_t>(a.y_stride),
          .batch = static_cast<int>(a.batch),
          .q_heads = static_cast<int>(a.q_heads),
          .queries = static_cast<int>(most_queries(a)),
          .window = a.window > 0 && a.window < a.context ? static_cast<int>(a.window) : kNoWindow,
          .scale_log2 = (a.softcap > 0 ? a.softcap : a.scale) * std::numbers::log2e_v<float>,
          .softcap_scale = a.softcap > 0 ? a.scale / a.softcap : 0,
          .sinks = a.sinks,
          .k_scale = c.is_fp8 ? c.k_scale : nullptr,
          .v_scale = c.is_fp8 ? c.v_scale : nullptr,
          .lse = a.lse,
          .all_are_queries = a.prefill && a.queries == 0,
          .aligned = rows_aligned(a),
          .whole_tiles = rows_aligned(a) && (!paged || c.page_size % kTileKeys == 0),
          .pdl = a.options.pdl};
}

}  // namespace detail

bool attention_serves(const AttentionArgs& args) { return detail::serves_sizes_and_dtype(args); }

std::size_t attention_workspace_bytes(const AttentionArgs& a) {
  using namespace detail;
  if (a.prefill || !serves_sizes_and_dtype(a) || a.batch == 0 || a.q_heads == 0) return 0;
  const int splits = most_decode_splits(a);
  const int workers = most_decode_workers(a);
  const std::int64_t slots = std::max<std::int64_t>(splits > 1 ? a.batch * splits : 0, 2L * workers);
  return slots * most_queries(a) * a.q_heads * (a.value_dim() * sizeof(float) + sizeof(SoftmaxState)) +
         (workers > 0 ? SplitDecode::kMaxSplits * sizeof(SplitSequence) : 0);
}

cudaError_t attention(const AttentionArgs& args, cudaStream_t stream) {
  using namespace detail;
  if (!serves_sizes_and_dtype(args)) return cudaErrorInvalidValue;
  if (args.batch == 0 || args.q_heads == 0 || (args.prefill && std::min(args.q_rows, most_queries(args)) == 0))
    return cudaSuccess;
  if (!serves_operands(args)) return cudaErrorInvalidValue;

  DeviceTraits device;
  if (const cudaError_t status = usable_device_traits(args.options, device); status != cudaSuccess) return status;
  AttentionArgs a = args;
  a.options.pdl = a.options.pdl && device.hopper;
  if (!a.prefill) return launch_decode(a, choose_split_decode(a, device), device, stream);
  return suits_sm90_prefill(a, device) ? launch_sm90_prefill(a, device, stream) : launch_sm80_prefill(a, stream);
}

}  // namespace kernelmark
