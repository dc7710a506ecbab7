#include "bench/model/model_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "bench/model/architecture.h"
#include "bench/model/text.h"

namespace kernelmark::bench {
namespace {

const std::vector<std::string>& own_keys() {
  static const std::vector<std::string> keys = split(
      "version, name, model_type, torch_dtype, dtype, num_hidden_layers, hidden_size, intermediate_size, vocab_size,"
      "max_position_embeddings, rms_norm_eps, num_attention_heads, num_key_value_heads, head_dim, use_qk_norm,"
      "layer_types, rope_theta, rope_scaling, rope_parameters, partial_rotary_factor, q_lora_rank, kv_lora_rank,"
      "qk_nope_head_dim, qk_rope_head_dim, v_head_dim, n_routed_experts, num_experts, num_local_experts,"
      "num_experts_per_tok, moe_intermediate_size, intermediate_size_mlp, n_shared_experts,"
      "shared_expert_intermediate_size, first_k_dense_replace, moe_layer_freq, decoder_sparse_step,"
      "interleave_moe_layer_step, mlp_only_layers, scoring_func, n_group, topk_group, text_config",
      ',');
  return keys;
}

const Node* find_any(const Node& config, std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) {
    if (const Node* node = config.find(key)) return node;
  }
  return nullptr;
}

/// A size; the key is required unless there is a `fallback`.
std::int64_t size(const Node& config, std::string_view key, std::int64_t fallback = 0) {
  return fallback > 0 && config.find(key) == nullptr ? fallback : config.require(key).parse(parse_size);
}

/// A count that may be zero.
std::int64_t count(const Node* node, std::int64_t fallback = 0) {
  return node == nullptr ? fallback : node->parse([](const auto& text) { return parse_integer(text, 0, kMaxSize); });
}

double positive(const Node* node, double fallback) { return node == nullptr ? fallback : node->parse(parse_positive); }

/// Keys that mark a layer which Model cannot describe. Such a file would parse, and give wrong shapes.
void refuse_foreign_layers(const Node& config) {
  const auto refuse = [](const Node& node, std::string_view why) { node.fail(fmt::format("not supported: {}", why)); };
  if (const Node* types = config.find("layer_types")) {
    const std::set<std::string> ordinary = {"attention", "full_attention", "sliding_attention", "chunked_attention"};
    for (const Node* type : types->items()) {
      if (!ordinary.contains(type->scalar())) refuse(*type, fmt::format("it has {} layers", quote(type->text)));
    }
  }
  if (const Node* node = find_any(config, {"linear_num_value_heads", "linear_attn_config", "mamba_d_state",
                                           "ssm_state_size", "hybrid_override_pattern"})) {
    refuse(*node, "it mixes in linear-attention or state-space layers");
  }
  if (const Node* node = config.find("global_head_dim")) refuse(*node, "its layers have two head sizes");
  if (const Node* node = config.find("block_configs")) refuse(*node, "its layers differ in shape");
  if (const Node* node = find_any(config, {"moe_num_experts", "num_routed_experts"})) {
    refuse(*node, "experts are read from n_routed_experts, num_experts or num_local_experts");
  }
  if (const Node* node = config.find("attn_output_gate"); node != nullptr && node->parse(parse_bool)) {
    refuse(*node, "its attention has an output gate");
  }
}

Architecture read_architecture(const Node& root, const Node& config, std::vector<std::string>& warnings) {
  const Node* type = config.find("model_type");
  if (type == nullptr) type = root.find("model_type");
  if (type == nullptr) return {};

  const Architecture* known = find_architecture(lowercase(trim(type->scalar())));
  if (known == nullptr) {
    warnings.push_back(fmt::format("{}: {} is not known; its shapes follow from its keys, as a Llama's would",
                                   type->place(), quote(type->text)));
    return {};
  }
  if (!known->refusal.empty()) type->fail(fmt::format("{} is not supported: {}", quote(type->text), known->refusal));
  return *known;
}

DType read_dtype(const Node& root, const Node& config) {
  const Node* node = find_any(config, {"dtype", "torch_dtype"});
  if (node == nullptr) node = find_any(root, {"dtype", "torch_dtype"});
  // A float32 checkpoint is served in 16 bits.
  return node != nullptr && node->parse(parse_dtype) == DType::kFp16 ? DType::kFp16 : DType::kBf16;
}

void read_attention(const Node& config, const Architecture& architecture, Model& model) {
  model.heads = size(config, "num_attention_heads", architecture.heads);
  if (find_any(config, {"kv_lora_rank", "q_lora_rank", "qk_nope_head_dim"}) != nullptr) {
    model.latent = {.q_rank = count(config.find("q_lora_rank")),
                    .kv_rank = size(config, "kv_lora_rank"),
                    .nope_dim = size(config, "qk_nope_head_dim"),
                    .rope_dim = size(config, "qk_rope_head_dim"),
                    .v_dim = size(config, "v_head_dim")};
    model.kv_heads = model.heads;
    model.head_dim = model.latent->nope_dim + model.latent->rope_dim;
    return;
  }

  const Node* heads = config.find("num_attention_heads");
  const Node* kv_heads = config.find("num_key_value_heads");
  const Node& blamed = heads != nullptr ? *heads : config;
  model.kv_heads = size(config, "num_key_value_heads", architecture.kv_heads > 0 ? architecture.kv_heads : model.heads);
  if (model.heads % model.kv_heads != 0) {
    (kv_heads != nullptr ? *kv_heads : blamed)
        .fail(fmt::format("{} KV heads do not divide num_attention_heads ({})", model.kv_heads, model.heads));
  }
  if (config.find("head_dim") != nullptr || architecture.head_dim > 0) {
    model.head_dim = size(config, "head_dim", architecture.head_dim);
  } else if (model.hidden % model.heads == 0) {
    model.head_dim = model.hidden / model.heads;
  } else {
    blamed.fail(
        fmt::format("{} heads do not divide hidden_size ({}), and there is no head_dim", model.heads, model.hidden));
  }
  if (model.heads * model.head_dim > kMaxSize)
    blamed.fail(fmt::format("times head_dim is over the limit of {}", kMaxSize));

  const Node* qk_norm = architecture.weightless_qk_norm ? nullptr : config.find("use_qk_norm");
  model.qk_norm = qk_norm != nullptr ? qk_norm->parse(parse_bool) : architecture.qk_norm;
}

Rope read_rope(const Node& config, const Architecture& architecture, const Model& model) {
  const auto find = [&](std::string_view key) {
    const Node* nested = find_any(config, {"rope_parameters", "rope_scaling"});
    const Node* node = config.find(key);
    return node == nullptr && nested != nullptr ? nested->find(key) : node;
  };
  const double theta = positive(find("rope_theta"), architecture.rope_theta);
  if (model.latent) return {.theta = theta, .dim = model.latent->rope_dim, .interleaved = true};

  const Node* partial = find("partial_rotary_factor");
  const double fraction = positive(partial, 1);
  if (partial != nullptr && fraction > 1) partial->fail("must be at most 1");
  return {.theta = theta,
          .dim = static_cast<std::int64_t>(static_cast<double>(model.head_dim) * fraction),
          .interleaved = architecture.interleaved_rope};
}

/// DeepSeek counts its period from layer 0; Qwen and Llama 4 end each period with the experts.
std::int64_t count_expert_layers(const Node& config, std::int64_t layers) {
  const std::int64_t first = std::min(count(config.find("first_k_dense_replace")), layers);
  const Node* step = find_any(config, {"decoder_sparse_step", "interleave_moe_layer_step"});
  const std::int64_t period = step != nullptr ? step->parse(parse_size) : size(config, "moe_layer_freq", 1);
  const std::int64_t phase = step != nullptr ? period - 1 : 0;
  const auto below = [&](std::int64_t end) { return (end - phase + period - 1) / period; };

  std::set<std::int64_t> exempt;
  if (const Node* listed = config.find("mlp_only_layers")) {
    for (const Node* item : listed->items()) {
      const std::int64_t layer = count(item);
      if (layer >= first && layer < layers && layer % period == phase) exempt.insert(layer);
    }
  }
  return below(layers) - below(first) - std::ssize(exempt);
}

void read_router(const Node& config, const Architecture& architecture, Experts& experts,
                 std::vector<std::string>& warnings) {
  const Node* scoring = find_any(config, {"scoring_func", "score_func", "score_function"});
  experts.sigmoid = scoring != nullptr ? lowercase(trim(scoring->scalar())) != "softmax" : architecture.sigmoid_router;
  const std::int64_t groups = count(config.find("n_group"));
  const std::int64_t kept = count(config.find("topk_group"));
  if (kept == 0 || kept >= groups) return;
  if (experts.count % groups != 0 || experts.per_token > experts.count / groups * kept) {
    warnings.push_back(
        fmt::format("{}: {} of {} equal groups of the {} experts cannot give a token {}, so moe_route has no groups",
                    config.require("n_group").place(), kept, groups, experts.count, experts.per_token));
    return;
  }
  experts.groups = groups;
  experts.kept_groups = kept;
}

std::optional<Experts> read_experts(const Node& config, const Architecture& architecture, std::int64_t layers,
                                    std::vector<std::string>& warnings) {
  Experts experts;
  const Node* number = find_any(config, {"n_routed_experts", "num_experts", "num_local_experts"});
  if (const Node* width = config.find("moe_intermediate_size"); width != nullptr && number == nullptr) {
    width->fail("needs one of n_routed_experts, num_experts and num_local_experts beside it");
  }
  experts.count = count(number);
  if (experts.count == 0) return std::nullopt;
  experts.layers = count_expert_layers(config, layers);
  if (experts.layers == 0) return std::nullopt;

  experts.per_token = size(config, "num_experts_per_tok");
  if (experts.per_token > experts.count) {
    config.require("num_experts_per_tok").fail(fmt::format("is more than the {} experts", experts.count));
  }
  experts.width =
      size(config, config.find("moe_intermediate_size") != nullptr ? "moe_intermediate_size" : "intermediate_size");
  experts.shared_width = count(config.find("shared_expert_intermediate_size"),
                               count(config.find("n_shared_experts"), architecture.shared_experts) * experts.width);
  experts.clamped = architecture.clamped_experts;
  read_router(config, architecture, experts, warnings);
  return experts;
}

}  // namespace

Model read_model(const Node& root, Dialect dialect, const std::string& name, std::vector<std::string>& warnings) {
  const Node* nested = root.find("text_config");
  const Node& config = nested != nullptr ? *nested : root;
  if (dialect == Dialect::kOwn) {
    check_format_version(root);
    root.allow_only(own_keys());
    config.allow_only(own_keys());
  }
  const Architecture architecture = read_architecture(root, config, warnings);
  refuse_foreign_layers(config);

  Model model;
  const Node* own_name = dialect == Dialect::kOwn ? root.find("name") : nullptr;
  model.name = own_name != nullptr ? own_name->parse(name_part) : located(*root.file, [&] { return name_part(name); });
  model.dtype = read_dtype(root, config);
  model.hidden = size(config, "hidden_size");
  model.layers = size(config, "num_hidden_layers");
  model.vocab = size(config, "vocab_size", architecture.vocab);
  if (const Node* context = config.find("max_position_embeddings")) model.max_context = context->parse(parse_size);
  model.norm_eps = positive(config.find("rms_norm_eps"), architecture.norm_eps);
  if (model.norm_eps > 1) config.require("rms_norm_eps").fail("must be at most 1");
  model.output_norms = architecture.output_norms;
  read_attention(config, architecture, model);
  model.rope = read_rope(config, architecture, model);
  model.experts = read_experts(config, architecture, model.layers, warnings);
  if (!model.experts || model.experts->layers < model.layers) {
    model.dense_width =
        size(config, config.find("intermediate_size_mlp") != nullptr ? "intermediate_size_mlp" : "intermediate_size");
  }
  return model;
}

}  // namespace kernelmark::bench
