#include "bench/model/weights.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "bench/model/layers.h"
#include "kernelmark/fp8.h"

namespace kernelmark::bench {
namespace {

double product(std::int64_t a, std::int64_t b, std::int64_t c = 1) {
  return static_cast<double>(a) * static_cast<double>(b) * static_cast<double>(c);
}

}  // namespace

std::string Quantization::name() const {
  if (!scaling.empty()) return "FP8 scaling:" + scaling;
  return (group > 0 ? fmt::format("{} group:{}", format, group) : format) + (act_order ? " act-order" : "");
}

std::string Quantization::w4_layout() const {
  if (act_order) return "";
  // compressed-tensors packs int4 along k, and engines serve it with their GPTQ kernels.
  return format == "int4" ? "gptq" : format == "gptq" || format == "awq" || format == "mxfp4" ? format : "";
}

std::string Quantization::pass_name() const {
  return w4_layout().empty() ? name() : fmt::format("{} weights:{}", kW4Pass, w4_layout());
}

WeightCounts count_weights(Model model) {
  model.tp = 1;
  const Experts experts = model.experts.value_or(Experts{});
  WeightCounts counts;
  for (const Projection& p : projections(model)) {
    const double elements = product(p.role == "lm_head" ? model.vocab : p.n, p.k, p.layers);
    const bool is_routed = p.role.starts_with("expert_");
    counts.total += elements * static_cast<double>(is_routed ? experts.count : 1);
    counts.active += elements * static_cast<double>(is_routed ? experts.per_token : 1);
  }
  if (!model.tied_embeddings) counts.embedding = product(model.vocab, model.hidden);
  if (const auto& inputs = model.per_layer_inputs)
    counts.embedding += product(inputs->vocab, inputs->dim, model.layers);
  return counts;
}

CacheBytes cache_bytes(const Model& m) {
  constexpr int kElementBytes = 2;
  CacheBytes bytes;
  for (const auto& [layer, count] : layer_kinds(m)) {
    if (layer.mixer == Mixer::kDeltaNet && m.delta_net) {
      bytes.per_sequence +=
          product(m.delta_net->v_heads / m.tp * m.delta_net->v_dim, m.delta_net->k_dim, count) * sizeof(float);
    } else if (m.latent) {
      const std::int64_t index_key = layer.has_indexer && m.indexer ? m.indexer->dim : 0;
      bytes.per_token += product(m.latent->kv_rank + m.latent->rope_dim + index_key, count, kElementBytes);
    } else if (!layer.shares_kv) {
      const double own =
          product(2 * local_kv_heads_in(m, layer) * layer.head_dim.value_or(m.head_dim), count, kElementBytes);
      bytes.per_token += own;
      if (layer.window > 0) bytes.in_windows += own;
    }
  }
  return bytes;
}

bool is_in_fp8_blocks(const Model& model) { return model.quantization && model.quantization->scaling == "block"; }

std::string w4_layout_of(const Model& model) { return model.quantization ? model.quantization->w4_layout() : ""; }

bool is_stored_as(const Model& model, const std::string& format) {
  if (!model.quantization) return format == "plain";
  return (format == "fp8" ? model.quantization->format : model.quantization->w4_layout()) == format;
}

Model with_weights(Model model, const std::string& format) {
  if (is_stored_as(model, format)) return model;
  model.quantization = format == "fp8" ? Quantization{format, "block"} : Quantization{format, "", usual_group(format)};
  if (format == "plain") model.quantization.reset();
  for (Layer& layer : model.layer_list) layer.unquantized.clear();
  return model;
}

std::optional<std::string> cut_blocks(const Model& model, bool splits_experts) {
  if (!is_in_fp8_blocks(model)) return std::nullopt;
  Model unsplit = model;
  unsplit.tp = 1;
  const std::vector<Projection> whole = projections(unsplit);
  std::vector<std::string> cut;
  for (const Projection& shard : projections(model)) {
    const auto own = std::ranges::find(whole, shard.role, &Projection::role);
    if (shard.quantized_layers == 0 || own == whole.end()) continue;
    if (!splits_experts && shard.role.starts_with("expert_")) continue;
    if (shard.n != own->n && shard.n % kScaleBlock != 0) cut.push_back(fmt::format("{} (n = {})", shard.role, shard.n));
    if (shard.k != own->k && shard.k % kScaleBlock != 0) cut.push_back(fmt::format("{} (k = {})", shard.role, shard.k));
  }
  if (cut.empty()) return std::nullopt;
  return fmt::format("{0} at tp {1} cuts FP8's blocks of {2} x {2} in {3}. An engine cannot split those weights so",
                     model.name, model.tp, kScaleBlock, fmt::join(cut, ", "));
}

}  // namespace kernelmark::bench
