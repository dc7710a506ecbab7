// Attention as it is served: a decode step and a causal prefill with their variants, latent attention's absorbed decode
// step, and the batched GEMMs round that.
#include "bench/bench_attention.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "bench/attention/check_passes.h"
#include "bench/attention/model_shapes.h"
#include "bench/attention/problem.h"
#include "bench/family.h"

namespace kernelmark::bench {
namespace {

using Form = AttentionForm;

std::vector<Axis> axes_of(Form form) {
  const Axis batch{.name = "batch", .max = 1 << 20};
  const Axis page{.name = "page", .optional = true, .max = 1 << 16};
  const Axis v_dim{.name = "v_dim", .optional = true};
  const Axis queries{.name = "queries", .optional = true, .unnamed = form == Form::kPrefill ? "" : "1"};
  const Axis kv = kv_axis();
  const Axis ragged = off_at_0("ragged", 7);
  if (form == Form::kLatentDecode)
    return {batch, {"context"}, {"q_heads"}, {"latent"}, {"rope"}, page, queries, kv, ragged};
  return {batch,
          {"context"},
          {"q_heads"},
          {"kv_heads"},
          {"dim"},
          page,
          v_dim,
          queries,
          off_at_0("window", INT32_MAX),
          off_at_0("sinks", 1),
          off_at_0("softcap", kMaxSoftcap),
          kv,
          ragged};
}

std::vector<Feature> features_of(const Case& c) {
  std::vector<Feature> features;
  const auto add_if = [&](bool wanted, const char* name, const char* what) {
    if (wanted) features.push_back({name, what});
  };
  const std::int64_t dim = c.size_or("dim", 64);
  add_if(c.size_or("v_dim", dim) != dim, "v_dim", "values of another size than the keys");
  add_if(dim != 64 && dim != 128, "dim", "a head size other than 64 and 128");
  add_if(c.find("queries") != nullptr, "queries", "new tokens over a longer cache");
  add_if(c.find("window") != nullptr, "window", "a sliding window");
  add_if(c.find("sinks") != nullptr, "sinks", "attention sinks");
  add_if(c.find("softcap") != nullptr, "softcap", "a softcap");
  add_if(c.find("kv") != nullptr, "k_scale", "an FP8 cache");
  return features;
}

Refusal not_covered(const Case& c) {
  if (c.model && c.model->alibi) return "ALiBi is not covered";
  if (c.model && c.model->indexer) return "sparse attention, whose keys an indexer picks, is not covered";
  for (const char* axis : {"dim", "v_dim", "latent", "rope"}) {
    const std::int64_t size = c.size_or(axis, 0);
    if (size % 16 != 0 || size > 512) return std::string(axis) + " must be a multiple of 16, up to 512";
  }
  return only_16_bits(c);
}

/// Latent attention's prefill takes its keys and values from kv_b, and not from the cache.
void drop_kv_of_latent_prefill(Case& c) {
  if (c.model->latent) std::erase_if(c.shape, [](const AxisValue& given) { return given.axis == "kv"; });
}

OpSpec attention_spec(const char* name, Form form) {
  const AttentionPhase phase = form == Form::kPrefill ? AttentionPhase::kPrefill : AttentionPhase::kDecode;
  OpSpec spec{.name = name,
              .axes = axes_of(form),
              .roles = {"attention", "windowed", "chunked"},
              .model_shapes = std::bind_front(attention_shapes, form),
              .usual_shapes = std::bind_front(usual_attention_shapes, form),
              .problem = [phase](const Case& c) { return attention_problem(c, phase); },
              .decline = not_covered,
              .pass = {.counts_as = "attention", .splits_by = {"kv"}},
              .check_passes = [phase](const Case& c,
                                      const Problem& p) { return attention_passes(attention_sizes(c, phase), p); },
              .strided = {"q", "y"},
              .features = features_of};
  if (form != Form::kPrefill) spec.pass.splits_by.insert(spec.pass.splits_by.begin(), "context");
  if (form == Form::kPrefill) spec.fit_to_model = drop_kv_of_latent_prefill;
  return spec;
}

Problem batched_gemm_problem(const Case& c) {
  const std::int64_t heads = c.size("heads");
  const std::int64_t m = c.size("m");
  const std::int64_t n = c.size("n");
  const std::int64_t k = c.size("k");
  const float weight = 1 / std::sqrt(static_cast<float>(k));
  return {{{"x", OperandKind::kInput, c.dtype, m, heads * k},
           {"w_heads", OperandKind::kWeight, c.dtype, heads * n, k, {-weight, weight}},
           {"y", OperandKind::kOutput, c.dtype, m, heads * n}},
          2 * static_cast<double>(m) * static_cast<double>(heads * n * k)};
}

CheckPasses batched_gemm_passes(const Case& c, const Problem& problem) {
  CheckPasses passes = {{"edges",
                         "the first and the last column of each head of x are sqrt(k)",
                         {with_head_edges(problem["x"], c.size("k"))}}};
  add_beyond_fp16(passes, c.dtype, {problem["x"], problem["w_heads"]});
  return passes;
}

Refusal unaligned_heads(const Case& c) {
  return c.size("n") % 8 != 0 || c.size("k") % 8 != 0 ? Refusal("n and k must be multiples of 8") : only_16_bits(c);
}

}  // namespace

OpSpec attention_decode_spec() { return attention_spec("attention_decode", Form::kDecode); }

OpSpec attention_prefill_spec() { return attention_spec("attention_prefill", Form::kPrefill); }

OpSpec mla_decode_spec() { return attention_spec("mla_decode", Form::kLatentDecode); }

OpSpec batched_gemm_spec() {
  return {.name = "batched_gemm",
          .axes = {{.name = "heads", .max = 4096}, {"m"}, {.name = "n", .max = 4096}, {.name = "k", .max = 4096}},
          .roles = {"q_absorb", "v_absorb"},
          .model_shapes = batched_gemm_shapes,
          .problem = batched_gemm_problem,
          .decline = unaligned_heads,
          .check_passes = batched_gemm_passes,
          .strided = {"x", "w_heads", "y"}};
}

std::vector<OpSpec> attention_family() {
  return {attention_decode_spec(), attention_prefill_spec(), mla_decode_spec(), batched_gemm_spec()};
}

}  // namespace kernelmark::bench
