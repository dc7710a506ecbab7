// The entry points: check the arguments, and choose a kernel.
#include "kernelmark/attention.h"

#include <cmath>
#include <numbers>

#include "kernels/attention/params.h"
#include "kernels/common/operands.h"

namespace kernelmark {
namespace detail {
namespace {

constexpr int kElementBytes = 2;

bool has_variant(const AttentionArgs& a) {
  const bool usual_queries = a.queries == 0 || (a.queries == 1 && !a.prefill);
  return !usual_queries || (a.v_dim != 0 && a.v_dim != a.dim) || a.window != 0 || a.softcap != 0 ||
         a.sinks != nullptr || a.cache.v_strides || a.cache.is_fp8;
}

bool serves_sizes_and_dtype(const AttentionArgs& a) {
  if (!is_16_bits(a.dtype) || !are_sizes({a.batch, a.context, a.q_heads, a.kv_heads, a.q_rows})) return false;
  if (a.batch == 0 || a.q_heads == 0) return true;
  return (a.dim == 64 || a.dim == 128) && a.kv_heads > 0 && a.q_heads % a.kv_heads == 0;
}

bool serves_cache(const AttentionArgs& a) {
  const KvCache& c = a.cache;
  const bool pages_fit = c.page_table == nullptr ? c.page_size >= a.context
                                                 : is_array(c.page_table) && c.page_size > 0 &&
                                                       c.page_table_stride >= ceil_div(a.context, c.page_size);
  return are_sizes({c.page_size, c.page_table_stride}) && pages_fit && c.page_stride >= 0 && c.head_stride >= 0 &&
         holds_rows(c.k, c.slot_stride, a.dim, kElementBytes) && holds_rows(c.v, c.slot_stride, a.dim, kElementBytes);
}

bool serves_operands(const AttentionArgs& a) {
  const bool ragged_queries = a.prefill && a.lengths != nullptr;
  const bool rows_fit = ragged_queries ? is_array(a.q_starts) : a.q_rows == a.batch * (a.prefill ? a.context : 1);
  const std::size_t workspace = attention_workspace_bytes(a);
  return rows_fit && lies_on(a.lengths, sizeof(*a.lengths)) && a.scale > 0 && std::isfinite(a.scale) &&
         holds_rows(a.q, a.q_stride, a.q_heads * a.dim, kElementBytes) &&
         holds_rows(a.y, a.y_stride, a.q_heads * a.dim, kElementBytes) && (a.context == 0 || serves_cache(a)) &&
         (workspace == 0 || (a.options.workspace != nullptr && lies_on(a.options.workspace, kVectorBytes) &&
                             a.options.workspace_bytes >= workspace));
}

}  // namespace

AttentionParams attention_params(const AttentionArgs& a) {
  const bool paged = a.cache.page_table != nullptr && a.context > 0;
  return {.lengths = a.lengths,
          .page_table = paged ? a.cache.page_table : nullptr,
          .page_table_stride = static_cast<std::uint32_t>(a.cache.page_table_stride),
          .context = static_cast<int>(a.context),
          .page_size = Divisor(paged ? a.cache.page_size : INT32_MAX),
          .group = Divisor(a.q_heads / a.kv_heads),
          .k = a.cache.k,
          .v = a.cache.v,
          .page_stride = a.cache.page_stride,
          .head_stride = a.cache.head_stride,
          .slot_stride = static_cast<std::uint32_t>(a.cache.slot_stride),
          .q_stride = static_cast<std::uint32_t>(a.q_stride),
          .q = a.q,
          .q_starts = a.prefill && a.lengths != nullptr ? a.q_starts : nullptr,
          .y = a.y,
          .y_stride = static_cast<std::uint32_t>(a.y_stride),
          .batch = static_cast<int>(a.batch),
          .q_heads = static_cast<int>(a.q_heads),
          .scale_log2 = a.scale * std::numbers::log2e_v<float>,
          .pdl = a.options.pdl};
}

bool rows_aligned(const AttentionArgs& a) {
  const KvCache& c = a.cache;
  const std::int64_t strides = a.q_stride | a.y_stride | c.page_stride | c.head_stride | c.slot_stride;
  return strides % (kVectorBytes / kElementBytes) == 0 && lies_on(a.q, kVectorBytes) && lies_on(a.y, kVectorBytes) &&
         lies_on(c.k, kVectorBytes) && lies_on(c.v, kVectorBytes);
}

}  // namespace detail

std::size_t attention_workspace_bytes(const AttentionArgs& a) {
  if (a.prefill || !detail::serves_sizes_and_dtype(a) || a.batch == 0 || a.q_heads == 0) return 0;
  const int splits = detail::most_decode_splits(a);
  return splits == 1 ? 0 : a.batch * a.q_heads * splits * (a.dim + 2) * sizeof(float);
}

cudaError_t attention(const AttentionArgs& args, cudaStream_t stream) {
  using namespace detail;
  if (has_variant(args)) return cudaErrorNotSupported;
  if (!serves_sizes_and_dtype(args)) return cudaErrorInvalidValue;
  if (args.batch == 0 || args.q_heads == 0 || (args.prefill && std::min(args.q_rows, args.context) == 0))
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
