#include "bench/model/model_reader.h"

#include <fmt/format.h>

#include <utility>

#include "bench/model/part_readers.h"
#include "bench/model/per_layer.h"
#include "bench/model/step.h"
#include "bench/model/text.h"

namespace kernelmark::bench {
namespace {

std::size_t choice(ModelConfig& config, std::string_view key, const std::vector<std::string>& words) {
  const Node* value = config.find(key);
  return value != nullptr ? value->parse([&](const std::string& text) { return parse_word("value", text, words); }) : 0;
}

void read_norms(ModelConfig& config, Model& model) {
  const std::string type = config.word("norm_type");
  model.layer_norm = type.starts_with("layer");
  if (!model.layer_norm && !type.starts_with("rms"))
    config.require("norm_type").fail("expected rms_norm or layer_norm");
  if (!model.layer_norm) {
    model.norm_eps = config.require("rms_norm_eps").parse(parse_positive);
    if (model.norm_eps > 1) config.require("rms_norm_eps").fail("must be at most 1");
  } else {
    model.norm_eps = 1e-5;  // For a user's op: none of ours reads it.
  }

  const std::size_t placement = choice(config, "norm_placement", {"pre", "sandwich", "post"});
  const bool shares_one = config.flag("parallel_attn") &&
                          config.count("num_ln_in_parallel_attn", config.flag("new_decoder_architecture") ? 2 : 1) == 1;
  model.output_norms = placement > 0;
  model.input_norms = placement == 2 ? 0 : shares_one ? 1 : 2;
}

void read_latent_attention(ModelConfig& config, Model& model) {
  model.latent = {.q_rank = config.count("q_lora_rank"),
                  .kv_rank = config.size("kv_lora_rank"),
                  .nope_dim = config.size("qk_nope_head_dim"),
                  .rope_dim = config.size("qk_rope_head_dim"),
                  .v_dim = config.size("v_head_dim")};
  model.kv_heads = model.heads;
  model.head_dim = model.latent->nope_dim + model.latent->rope_dim;
}

void read_heads(ModelConfig& config, Model& model) {
  const Node* heads = config.stated("num_attention_heads");
  const Node& blamed = heads != nullptr ? *heads : config.type_node();
  if (config.flag("multi_query") && !config.flag("new_decoder_architecture")) {
    model.kv_heads = 1;
  } else if (config.find("num_key_value_heads") != nullptr) {
    model.kv_heads = config.size("num_key_value_heads");
  } else {
    model.kv_heads = config.assume("num_key_value_heads", model.heads);
  }
  if (model.heads % model.kv_heads != 0) {
    const Node* kv_heads = config.stated("num_key_value_heads");
    (kv_heads != nullptr ? *kv_heads : blamed)
        .fail(fmt::format("{} KV heads do not divide num_attention_heads ({})", model.kv_heads, model.heads));
  }

  if (config.find("head_dim") != nullptr) {
    model.head_dim = config.size("head_dim");
  } else if (model.hidden % model.heads == 0) {
    model.head_dim = config.assume("head_dim", model.hidden / model.heads);
  } else {
    blamed.fail(
        fmt::format("{} heads do not divide hidden_size ({}), and there is no head_dim", model.heads, model.hidden));
  }
  if (model.heads * model.head_dim > kMaxSize)
    blamed.fail(fmt::format("times head_dim is over the limit of {}", kMaxSize));
  const Node* v_dim = config.stated("v_head_dim");
  if (config.dialect() == Dialect::kHuggingFace && v_dim != nullptr && v_dim->parse(parse_size) != model.head_dim)
    v_dim->fail("not supported: only under latent attention may it differ from head_dim");
}

/// 0 for none.
double read_softcap(ModelConfig& config, std::string_view key) {
  const Node* softcap = config.find(key);
  const bool is_on = softcap != nullptr && softcap->scalar().find_first_not_of("0.") != std::string::npos;
  return is_on ? softcap->parse(parse_positive) : 0;
}

void read_attention(ModelConfig& config, Model& model) {
  model.heads = config.size("num_attention_heads");
  if (config.find("kv_lora_rank") != nullptr || config.stated("q_lora_rank") != nullptr ||
      config.stated("qk_nope_head_dim") != nullptr) {
    read_latent_attention(config, model);
    return;
  }
  read_heads(config, model);
  model.qk_norm = config.flag("use_qk_norm");
  model.qk_norm_is_wide = model.qk_norm && choice(config, "qk_norm_type", {"per_head", "per_layer"}) == 1;
  model.qk_norm_only_with_rope = model.qk_norm && config.flag("qk_norm_only_with_rope");
  model.v_norm = config.flag("use_v_norm");
  model.output_gate = config.flag("attn_output_gate");
  model.sinks = config.flag("attention_sinks");
  model.softcap = read_softcap(config, "attn_logit_softcapping");
}

void read_activation(ModelConfig& config, Model& model) {
  model.gated_mlp = config.flag("gated_mlp");
  const std::string name = config.require("hidden_act").parse(name_part);
  model.activation = is_silu(name) ? "silu" : lowercase(name).starts_with("ge") ? "gelu" : lowercase(name);
}

/// Llama 3.2 Vision skips them where there is no image.
void drop_cross_attention_layers(ModelConfig& config, Model& model) {
  const std::vector<bool> crossing = listed_layers(config.find("cross_attention_layers"), model.layer_list.size());
  std::vector<Layer> kept;
  for (std::size_t i = 0; i < crossing.size(); ++i) {
    if (!crossing[i]) kept.push_back(model.layer_list[i]);
  }
  if (kept.empty()) config.require("cross_attention_layers").fail("leaves no layer for text");
  model.layer_list = std::move(kept);
  model.layers = std::ssize(model.layer_list);
}

void require_few_kinds(const ModelConfig& config, const Model& model) {
  if (const std::size_t kinds = layer_kinds(model).size(); kinds > kMaxLayerKinds)
    config.type_node().fail(fmt::format("it has {} kinds of layer, and the limit is {}", kinds, kMaxLayerKinds));
}

std::string unknown_type_warning(const ModelConfig& config) {
  const Node& type = config.type_node();
  std::string text = type.kind == Node::Kind::kScalar
                         ? fmt::format("{}: {} is not known", type.place(), quote(type.text))
                         : type.place() + ": there is no model_type";
  const char* separator = ", so this is assumed: ";
  for (const auto& [key, value] : config.assumed())
    text += fmt::format("{}{} {}", std::exchange(separator, ", "), key, value);
  return text + ". --describe shows what follows";
}

}  // namespace

ModelReading read_model_in_full(const Node& root, Dialect dialect, const std::string& name,
                                std::vector<std::string>& warnings) {
  ModelConfig config(root, dialect);
  Model model;
  const Node* own_name = dialect == Dialect::kOwn ? root.find("name") : nullptr;
  model.name = own_name != nullptr ? own_name->parse(name_part) : located(*root.file, [&] { return name_part(name); });
  model.hidden = config.size("hidden_size");
  model.layers = config.require("num_hidden_layers").parse([](const std::string& text) {
    return parse_integer(text, 1, kMaxLayers);
  });
  model.vocab = config.size("vocab_size");
  model.logit_softcap = read_softcap(config, "final_logit_softcapping");
  model.tied_embeddings = config.flag("tie_word_embeddings");
  if (const std::int64_t dim = config.count("hidden_size_per_layer_input"); dim > 0)
    model.per_layer_inputs = {dim, config.count("vocab_size_per_layer_input", model.vocab)};
  read_norms(config, model);
  read_attention(config, model);
  read_activation(config, model);
  read_positions(config, model);
  read_mixers(config, model, warnings);
  read_mlps(config, model, warnings);
  require_few_kinds(config, model);
  read_quantization(config, model);
  require_few_kinds(config, model);
  drop_cross_attention_layers(config, model);

  const bool is_known = config.type().is_known();
  if (!is_known && (dialect == Dialect::kHuggingFace || config.type_node().kind == Node::Kind::kScalar))
    warnings.push_back(unknown_type_warning(config));
  return {std::move(model), std::string(is_known ? config.type().name() : ""), config.assumed(), config.left_out()};
}

Model read_model(const Node& root, Dialect dialect, const std::string& name, std::vector<std::string>& warnings) {
  return read_model_in_full(root, dialect, name, warnings).model;
}

}  // namespace kernelmark::bench
