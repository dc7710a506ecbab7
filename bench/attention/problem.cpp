#include "bench/attention/problem.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>

#include "baselines/attention/sequences.cuh"
#include "bench/harness/random.h"
#include "bench/model/input_error.h"
#include "kernels/common/sizes.h"

namespace kernelmark::bench {
namespace {

using kernelmark::detail::ceil_div;
using Indices = std::vector<std::int32_t>;

/// The scores' deviation is then 2: a few keys in a hundred carry a row, and leaving some out shows.
constexpr float kScoring = 2.5F;

void require_sense(const Case& c) {
  if (c.size("q_heads") % c.size_or("kv_heads", 1) != 0) throw InputError("q_heads must be a multiple of kv_heads");
  const auto real = [&](const char* axis, std::int64_t absent = 0) {
    return static_cast<double>(c.size_or(axis, absent));
  };
  if (real("batch") * real("context") > std::numeric_limits<std::int32_t>::max())
    throw InputError("batch x context must be below 2^31");
  if (real("q_heads") * std::max({real("dim"), real("v_dim"), real("latent") + real("rope")}) > 1 << 24)
    throw InputError("q_heads x the head size must be 2^24 or less");
  if (real("queries") > real("context")) throw InputError("queries must be at most context, which includes them");
  if (real("ragged") > 0 && real("batch") * real("context") / real("page", c.size("context")) > 1 << 24)
    throw InputError("with ragged, batch x context / page must be 2^24 or less");
}

/// From half the context to all of it. Multiples of the golden ratio spread evenly, for any batch, with no seed.
std::int64_t paged_length(const AttentionArgs& a, std::int64_t sequence) {
  const double share = std::fmod(static_cast<double>(sequence + 1) * std::numbers::phi, 1);
  const std::int64_t half = a.context / 2;
  return a.context - std::llround(share * static_cast<double>(half));
}

/// A power law over a fixed shuffle of the batch.
std::int64_t ragged_length(const AttentionArgs& a, std::int64_t sequence, std::int64_t steepness) {
  constexpr double kWidestRatio = 128;
  const auto rank = static_cast<double>(shuffled_index(/*key=*/0, sequence, a.batch) + 1);
  return std::llround(static_cast<double>(a.context) / std::min(std::pow(rank, steepness), kWidestRatio));
}

Indices lengths_of(const Case& c, const AttentionArgs& a) {
  const std::int64_t ragged = c.size_or("ragged", 0);
  const bool paged = c.find("page") != nullptr;
  Indices lengths(a.batch);
  for (std::int64_t i = 0; i < a.batch; ++i) {
    const std::int64_t length = ragged > 0 ? ragged_length(a, i, ragged) : paged ? paged_length(a, i) : a.context;
    lengths[i] = static_cast<std::int32_t>(std::max<std::int64_t>({length, a.queries, 1}));
  }
  return lengths;
}

/// What the sequences add up to. Only the keys that some query sees count.
struct Totals {
  Totals(const AttentionArgs& a, const Indices& lengths) {
    const baselines::Sequences sequences{a};
    const bool is_whole_prefill = a.prefill && a.queries == 0;
    const std::int64_t page = a.cache.page_size;
    // Of a sequence's first `tokens` tokens as queries.
    const auto pairs_of = [&](std::int64_t tokens) {
      const std::int64_t seen = sequences.window_before(tokens).count();
      return seen * (seen + 1) / 2 + (tokens - seen) * seen;
    };
    for (const std::int64_t length : lengths) {
      const std::int64_t queries = is_whole_prefill ? length : sequences.most_queries();
      const baselines::KeyRange live = sequences.live_at(length);
      q_starts.push_back(static_cast<std::int32_t>(q_starts.back() + queries));
      keys += live.count();
      pages += ceil_div(live.end, page) - live.first / page;
      // FlashAttention's count for a plain prefill is half the square, and its rates are quoted so everywhere.
      pairs += is_whole_prefill && a.window == 0 ? static_cast<double>(length * length) / 2
                                                 : static_cast<double>(pairs_of(length) - pairs_of(length - queries));
    }
  }

  Indices q_starts = {0};
  std::int64_t keys = 0;
  std::int64_t pages = 0;
  double pairs = 0;  ///< Of a query and a key, for one head.
};

/// A pool with room for every sequence's whole context would be nearly empty. This one has only the pages in use, in a
/// fixed shuffle, after a page 0 that every other entry names.
Indices ragged_page_table(const AttentionArgs& a, const Indices& lengths) {
  const std::int64_t page = a.cache.page_size;
  const auto pages_of = [&](std::int64_t length) { return ceil_div(length, page); };
  const std::int64_t pool =
      std::transform_reduce(lengths.begin(), lengths.end(), std::int64_t{0}, std::plus(), pages_of);
  Indices table(a.batch * a.cache.page_table_stride);
  std::int64_t taken = 0;
  for (std::int64_t sequence = 0; sequence < a.batch; ++sequence) {
    for (std::int64_t i = 0; i < pages_of(lengths[sequence]); ++i)
      table[sequence * a.cache.page_table_stride + i] =
          static_cast<std::int32_t>(1 + shuffled_index(/*key=*/0, taken++, pool));
  }
  return table;
}

Operand index_vector(const char* name, const Indices& given) {
  return {name, OperandKind::kInput, DType::kInt32, 1, std::ssize(given), {}, {}, given};
}

Operand fp32_vector(const char* name, std::int64_t count, float low, float high) {
  return {name, OperandKind::kWeight, DType::kFp32, 1, count, {low, high}};
}

/// k and, unless it holds the values too, v. Then their scales.
std::vector<Operand> cache_operands(const Case& c, const AttentionArgs& a, std::int64_t pages, std::int64_t live_keys) {
  constexpr float kUsualValueScale = 0.125F;
  const bool fp8 = a.cache.is_fp8;
  const auto cached = [&](const char* name, std::int64_t dim, float largest) {
    // Keys of earlier steps are found as weights are: long since out of the L2.
    return Operand{.name = name,
                   .kind = a.prefill && a.queries == 0 ? OperandKind::kInput : OperandKind::kWeight,
                   .dtype = fp8 ? DType::kE4m3 : c.dtype,
                   .rows = pages * a.kv_heads * a.cache.page_size,
                   .cols = dim,
                   .values = {-largest, largest},
                   .touched_elements = live_keys * a.kv_heads * dim,
                   .touches_one_part = c.find("ragged") != nullptr || (a.window > 0 && c.find("page") == nullptr)};
  };
  const auto scale = [](const char* name, float usual) { return fp32_vector(name, 1, 0.8F * usual, 1.2F * usual); };
  std::vector<Operand> operands = {cached("k", a.dim, fp8 ? kScoring / kUsualKeyScale : kScoring)};
  if (!is_latent(c)) operands.push_back(cached("v", a.value_dim(), fp8 ? 1 / kUsualValueScale : 1));
  if (fp8) operands.push_back(scale("k_scale", kUsualKeyScale));
  if (fp8 && !is_latent(c)) operands.push_back(scale("v_scale", kUsualValueScale));
  return operands;
}

}  // namespace

AttentionArgs attention_sizes(const Case& c, AttentionPhase phase) {
  const std::int64_t context = c.size("context");
  const std::int64_t kv_heads = c.size_or("kv_heads", 1);
  const std::int64_t dim = is_latent(c) ? c.size("latent") + c.size("rope") : c.size("dim");
  const std::int64_t v_dim = is_latent(c) ? c.size("latent") : c.size_or("v_dim", dim);
  const std::int64_t page = c.size_or("page", context);
  AttentionArgs a{.dtype = c.dtype,
                  .prefill = phase == AttentionPhase::kPrefill,
                  .batch = c.size("batch"),
                  .context = context,
                  .q_heads = c.size("q_heads"),
                  .kv_heads = kv_heads,
                  .dim = dim,
                  .scale = static_cast<float>(1 / std::sqrt(dim)),
                  .q_stride = c.size("q_heads") * dim,
                  .cache = {.page_stride = kv_heads * page * dim,
                            .head_stride = page * dim,
                            .slot_stride = dim,
                            .page_size = page,
                            .page_table_stride = ceil_div(context, page),
                            .is_fp8 = c.find("kv") != nullptr},
                  .y_stride = c.size("q_heads") * v_dim,
                  .v_dim = v_dim == dim ? 0 : v_dim,
                  .queries = c.size_or("queries", 0),
                  .window = c.size_or("window", 0),
                  .softcap = static_cast<float>(c.size_or("softcap", 0))};
  a.q_rows = a.batch * baselines::Sequences{a}.most_queries();
  if (v_dim != dim && !is_latent(c)) a.cache.v_strides = {kv_heads * page * v_dim, page * v_dim, v_dim};
  return a;
}

Problem attention_problem(const Case& c, AttentionPhase phase) {
  require_sense(c);
  const AttentionArgs a = attention_sizes(c, phase);
  const bool paged = c.find("page") != nullptr;
  const bool ragged = c.find("ragged") != nullptr;
  const Indices lengths = lengths_of(c, a);
  const Totals totals(a, lengths);

  Operand table{"page_table", OperandKind::kInput,       DType::kInt32,
                a.batch,      a.cache.page_table_stride, {.kind = Values::Kind::kShuffle}};
  if (paged && ragged) table.given = ragged_page_table(a, lengths);
  if (ragged || a.window > 0) table.touched_elements = totals.pages;
  const std::int64_t pages = table.given.empty() ? table.rows * table.cols : std::ranges::max(table.given) + 1;

  const std::int64_t rows = totals.q_starts.back();
  std::vector<Operand> operands = {{"q", OperandKind::kInput, c.dtype, rows, a.q_stride, {-kScoring, kScoring}}};
  std::ranges::move(cache_operands(c, a, pages, totals.keys), std::back_inserter(operands));
  operands.push_back({"y", OperandKind::kOutput, c.dtype, rows, a.y_stride});
  if (paged) operands.push_back(table);
  if (paged || ragged) operands.push_back(index_vector("lengths", lengths));
  if ((paged || ragged) && a.prefill) operands.push_back(index_vector("q_starts", totals.q_starts));
  if (c.find("sinks") != nullptr) {
    // The keys' log-sum-exp is about this + 2, so a sink takes from a tenth to three quarters of a row.
    const float log_keys = std::log(static_cast<float>(baselines::Sequences{a}.window_before(a.context).count()));
    operands.push_back(fp32_vector("sinks", a.q_heads, log_keys, log_keys + 3));
  }
  return {operands, 2 * totals.pairs * static_cast<double>(a.q_heads * (a.dim + a.value_dim())), {{"scale", a.scale}}};
}

}  // namespace kernelmark::bench
