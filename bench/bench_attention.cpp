// Attention for multi-head and grouped-query models: a decode step and a causal prefill, contiguous or paged.
#include "bench/bench_attention.h"

#include <fmt/format.h>

#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>

#include "bench/attention/check_passes.h"
#include "bench/family.h"
#include "bench/model/input_error.h"

namespace kernelmark::bench {
namespace {

using Phase = AttentionPhase;

constexpr std::int64_t kUsualPage = 16;

std::vector<LayerShape> layers(const Model& model, std::int64_t batch, std::int64_t context) {
  std::vector<LayerShape> shapes;
  for (const auto& [op, a] : ops_with<AttentionShape>(step(model, context))) {
    shapes.push_back(
        {op.role,
         {{"batch", batch}, {"context", context}, {"q_heads", a.q_heads}, {"kv_heads", a.kv_heads}, {"dim", a.dim}},
         op.calls});
  }
  return shapes;
}

std::vector<LayerGap> delta_nets(const Model& model) {
  if (!model.delta_net) return {};
  return {{"delta", "a gated delta net is not covered"}};
}

template <Phase kPhase>
std::vector<LayerShape> attention_shapes(const Model& model, std::int64_t tokens) {
  if ((tokens > kMaxDecodeTokens) != (kPhase == Phase::kPrefill)) return {};
  return layers(model, kPhase == Phase::kPrefill ? 1 : tokens, context_of(model, tokens));
}

template <Phase kPhase>
std::vector<LayerShape> usual_shapes(const Model& model) {
  using Sizes = std::vector<std::pair<std::int64_t, std::int64_t>>;
  const Sizes sizes = kPhase == Phase::kDecode ? Sizes{{1, 4096}, {1, 32768}, {8, 4096}, {32, 2048}, {64, 1024}}
                                               : Sizes{{1, 2048}, {1, 4096}, {4, 1024}, {8, 512}};
  std::vector<LayerShape> shapes;
  for (const auto& [batch, context] : sizes) {
    for (const LayerShape& layer : layers(model, batch, context)) {
      shapes.push_back(layer);
      shapes.emplace_back(layer).shape.emplace_back("page", kUsualPage);
    }
  }
  return shapes;
}

/// From half the context to all of it. Multiples of the golden ratio spread evenly, for any batch, with no seed.
std::vector<std::int32_t> paged_lengths(std::int64_t batch, std::int64_t context) {
  const std::int64_t half = context / 2;
  std::vector<std::int32_t> lengths(batch);
  for (std::int64_t i = 0; i < batch; ++i) {
    const double share = std::fmod(static_cast<double>(i + 1) * std::numbers::phi, 1);
    lengths[i] = static_cast<std::int32_t>(context - std::llround(share * static_cast<double>(half)));
  }
  return lengths;
}

void require_sense(const Case& c) {
  if (c.size("q_heads") % c.size("kv_heads") != 0) throw InputError("q_heads must be a multiple of kv_heads");
  const auto real = [&](const char* axis) { return static_cast<double>(c.size(axis)); };
  if (real("batch") * real("context") > std::numeric_limits<std::int32_t>::max())
    throw InputError("batch x context must be below 2^31");
  if (real("q_heads") * real("dim") > 1 << 24) throw InputError("q_heads x dim must be 2^24 or less");
}

template <Phase kPhase>
Problem attention_problem(const Case& c) {
  require_sense(c);
  const AttentionArgs a = attention_sizes(c, kPhase);
  const bool paged = c.find("page") != nullptr;
  const std::vector<std::int32_t> lengths = paged ? paged_lengths(a.batch, a.context) : std::vector<std::int32_t>();
  std::vector<std::int32_t> starts = {0};
  std::partial_sum(lengths.begin(), lengths.end(), std::back_inserter(starts));
  const std::int64_t tokens = paged ? starts.back() : a.batch * a.context;
  const double squares = paged ? std::inner_product(lengths.begin(), lengths.end(), lengths.begin(), 0.0, std::plus(),
                                                    std::multiplies<double>())
                               : static_cast<double>(tokens * a.context);
  const double pairs = a.prefill ? squares / 2 : static_cast<double>(tokens);

  // The scores' deviation is then 2: a few keys in a hundred carry a row, and leaving some out shows.
  constexpr Values kScoring{.low = -2.5F, .high = 2.5F};
  const std::int64_t rows = a.prefill ? tokens : a.batch;
  const auto cached = [&](const char* name, Values values) {
    const std::int64_t slots = a.batch * a.cache.page_table_stride * a.kv_heads * a.cache.page_size;
    // A decode step finds its cache as it finds weights: long since out of the L2.
    const OperandKind kind = a.prefill ? OperandKind::kInput : OperandKind::kWeight;
    return Operand{name, kind, c.dtype, slots, a.dim, values, tokens * a.kv_heads * a.dim};
  };
  const auto indices = [](const char* name, const std::vector<std::int32_t>& given) {
    return Operand{name, OperandKind::kInput, DType::kInt32, 1, std::ssize(given), {}, {}, given};
  };
  std::vector<Operand> operands = {{"q", OperandKind::kInput, c.dtype, rows, a.q_stride, kScoring},
                                   cached("k", kScoring),
                                   cached("v", {}),
                                   {"y", OperandKind::kOutput, c.dtype, rows, a.y_stride}};
  if (paged) {
    operands.push_back({"page_table",
                        OperandKind::kInput,
                        DType::kInt32,
                        a.batch,
                        a.cache.page_table_stride,
                        {.kind = Values::Kind::kShuffle}});
    operands.push_back(indices("lengths", lengths));
    if (a.prefill) operands.push_back(indices("q_starts", starts));
  }
  return {operands, 4 * pairs * static_cast<double>(a.q_heads * a.dim), {{"scale", a.scale}}};
}

/// What a model's layer does beyond its case's axes.
Refusal variant_of(const Model& model, const Case& c) {
  if (model.latent) return "latent attention (MLA) is not covered";
  for (const auto& [op, shape] : ops_with<AttentionShape>(step(model, c.size("context")))) {
    if (op.role == c.role && shape.window > 0) return fmt::format("a window of {} keys is not covered", shape.window);
  }
  if (model.sinks) return "attention sinks are not covered";
  if (model.softcap > 0) return "a softcap on the scores is not covered";
  return model.alibi ? Refusal("ALiBi is not covered") : Refusal();
}

Refusal not_covered(const Case& c) {
  if (Refusal refusal = c.model ? variant_of(*c.model, c) : Refusal()) return refusal;
  if (c.size("dim") != 64 && c.size("dim") != 128) return "only head sizes 64 and 128 are covered";
  return only_16_bits(c);
}

template <Phase kPhase>
OpSpec attention_spec(const char* name) {
  return {
      .name = name,
      .axes = {{.name = "batch", .max = 1 << 20},
               {"context"},
               {"q_heads"},
               {"kv_heads"},
               {"dim"},
               {.name = "page", .optional = true, .max = 1 << 16}},
      .roles = {"attention", "windowed", "chunked"},
      .model_shapes = attention_shapes<kPhase>,
      .usual_shapes = usual_shapes<kPhase>,
      .problem = attention_problem<kPhase>,
      .decline = not_covered,
      .pass = {.counts_as = "attention"},
      .check_passes = [](const Case& c, const Problem& p) { return attention_passes(attention_sizes(c, kPhase), p); },
      .strided = {"q", "y"},
      .model_gaps = delta_nets};
}

}  // namespace

AttentionArgs attention_sizes(const Case& c, AttentionPhase phase) {
  const std::int64_t context = c.size("context");
  const std::int64_t dim = c.size("dim");
  const std::int64_t page = c.size_or("page", context);
  return {.dtype = c.dtype,
          .prefill = phase == Phase::kPrefill,
          .batch = c.size("batch"),
          .context = context,
          .q_heads = c.size("q_heads"),
          .kv_heads = c.size("kv_heads"),
          .dim = dim,
          .scale = static_cast<float>(1 / std::sqrt(dim)),
          .q_rows = c.size("batch") * (phase == Phase::kPrefill ? context : 1),
          .q_stride = c.size("q_heads") * dim,
          .cache = {.page_stride = c.size("kv_heads") * page * dim,
                    .head_stride = page * dim,
                    .slot_stride = dim,
                    .page_size = page,
                    .page_table_stride = (context + page - 1) / page},
          .y_stride = c.size("q_heads") * dim};
}

OpSpec attention_decode_spec() { return attention_spec<Phase::kDecode>("attention_decode"); }

OpSpec attention_prefill_spec() { return attention_spec<Phase::kPrefill>("attention_prefill"); }

std::vector<OpSpec> attention_family() { return {attention_decode_spec(), attention_prefill_spec()}; }

}  // namespace kernelmark::bench
