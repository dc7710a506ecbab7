#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "bench/model/part_readers.h"
#include "bench/model/per_layer.h"
#include "bench/model/text.h"

namespace kernelmark::bench {
namespace {

using Layers = std::vector<Layer>;

/// In no_rope_layers, 1 marks a layer that has RoPE.
void read_layers_without_rope(ModelConfig& config, Layers& layers) {
  const Node* list = config.stated("no_rope_layers");
  const std::int64_t period = list != nullptr ? 0 : config.count("no_rope_layer_interval");
  for (std::size_t i = 0; i < layers.size(); ++i) layers[i].has_rope = !ends_period(i, period);
  if (list == nullptr) return;
  const std::vector<const Node*> items = item_for_each_layer(config, *list, layers.size());
  for (std::size_t i = 0; i < layers.size(); ++i) layers[i].has_rope = items[i]->parse(parse_count) > 0;
}

Mixer mixer_named(const Node& type, bool has_delta_net) {
  static const std::map<std::string, Mixer> mixers = {
      {"attention", Mixer::kFullAttention},         {"full_attention", Mixer::kFullAttention},
      {"indexed_attention", Mixer::kFullAttention}, {"deepseek_sparse_attention", Mixer::kFullAttention},
      {"sliding_attention", Mixer::kSlidingWindow}, {"chunked_attention", Mixer::kChunkedAttention},
      {"linear_attention", Mixer::kDeltaNet}};
  const auto found = mixers.find(word_of(&type));
  if (found == mixers.end()) type.fail(fmt::format("not supported: it has {} layers", quote(type.text)));
  if (found->second == Mixer::kDeltaNet && !has_delta_net)
    type.fail(
        "not supported: without linear_num_value_heads, its linear_attention is Mamba or some other kind, and not a "
        "gated delta net");
  return found->second;
}

void read_layer_types(ModelConfig& config, Layers& layers) {
  const bool has_delta_net = config.find("linear_num_value_heads") != nullptr;
  if (const Node* types = config.find("layer_types")) {
    if (types != config.stated("layer_types"))
      config.type_node().fail("not supported: without layer_types, all its layers are " + types->text);
    const std::vector<const Node*> items = item_for_each_layer(config, *types, layers.size());
    for (std::size_t i = 0; i < layers.size(); ++i) layers[i].mixer = mixer_named(*items[i], has_delta_net);
  } else if (has_delta_net) {
    const std::int64_t period = config.size("full_attention_interval");
    for (std::size_t i = 0; i < layers.size(); ++i)
      layers[i].mixer = ends_period(i, period) ? Mixer::kFullAttention : Mixer::kDeltaNet;
  } else if (config.count("attention_chunk_size") > 0) {
    for (Layer& layer : layers) layer.mixer = layer.has_rope ? Mixer::kChunkedAttention : Mixer::kFullAttention;
  } else if (config.flag("use_sliding_window", true) && config.count("sliding_window") > 0) {
    const std::int64_t period = config.count("sliding_window_pattern");
    for (std::size_t i = config.count("max_window_layers"); i < layers.size(); ++i)
      layers[i].mixer = ends_period(i, period) ? Mixer::kFullAttention : Mixer::kSlidingWindow;
  }
  if (config.flag("last_layer_is_full")) layers.back().mixer = Mixer::kFullAttention;
}

void read_windows(ModelConfig& config, Layers& layers, std::vector<std::string>& warnings) {
  for (const auto& [mixer, key] :
       {std::pair{Mixer::kSlidingWindow, "sliding_window"}, {Mixer::kChunkedAttention, "attention_chunk_size"}}) {
    if (std::ranges::count(layers, mixer, &Layer::mixer) == 0) continue;
    const std::int64_t window = config.count(key);
    if (window == 0)
      warnings.push_back(
          fmt::format("{}: without {}, these layers see every key", config.require("layer_types").place(), key));
    for (Layer& layer : layers) {
      if (layer.mixer != mixer) continue;
      layer.window = window;
      if (window == 0) layer.mixer = Mixer::kFullAttention;
    }
  }
}

/// GLM-5 may let a layer reuse the keys that an earlier one picked.
void read_indexers(ModelConfig& config, Model& model) {
  if (config.count("index_n_heads") == 0) return;
  if (!model.latent || model.latent->q_rank == 0)
    config.require("index_n_heads").fail("not supported: an indexer needs latent attention with a q_lora_rank");
  model.indexer = {config.size("index_n_heads"), config.size("index_head_dim")};
  Layers& layers = model.layer_list;
  const std::int64_t period = std::max<std::int64_t>(1, config.count("index_topk_freq"));
  const std::int64_t offset = config.count("index_skip_topk_offset", 2);
  for (std::int64_t i = 0; i < std::ssize(layers); ++i)
    layers[i].has_indexer = std::max<std::int64_t>(i - offset + 1, 0) % period == 0;

  const Node* types = config.stated("indexer_types");
  if (types == nullptr) return;
  const auto is_full = [](const std::string& text) { return parse_word("indexer", text, {"shared", "full"}) == 1; };
  const std::vector<const Node*> items = item_for_each_layer(config, *types, layers.size());
  for (std::size_t i = 0; i < layers.size(); ++i) layers[i].has_indexer = items[i]->parse(is_full);
}

/// Gemma 4's full layers have heads of their own, and its last layers may share the KV cache.
void read_global_layers(ModelConfig& config, Layers& layers) {
  const bool k_is_v = config.flag("attention_k_eq_v");
  const bool has_own_list = config.stated("per_layer_config") != nullptr;
  const Node* head_dim = has_own_list ? nullptr : config.find("global_head_dim");
  const Node* kv_heads =
      has_own_list || !config.flag("attention_k_eq_v", true) ? nullptr : config.find("num_global_key_value_heads");
  const std::size_t sharing = config.count("num_kv_shared_layers");
  for (std::size_t i = 0; i < layers.size(); ++i) {
    layers[i].shares_kv = i + sharing >= layers.size();
    if (layers[i].mixer != Mixer::kFullAttention) continue;
    layers[i].k_is_v = k_is_v;
    if (head_dim != nullptr) layers[i].head_dim = head_dim->parse(parse_size);
    if (kv_heads != nullptr) layers[i].kv_heads = kv_heads->parse(parse_size);
  }
}

void read_per_layer_config(const ModelConfig& config, Layers& layers) {
  const Node* by_number = config.stated("per_layer_config");
  if (by_number == nullptr) return;
  by_number->expect_map();
  for (const Node& own : by_number->children) {
    const std::size_t number = located(own.place(), [&] { return parse_count(own.key); });
    if (number >= layers.size() || own.kind == Node::Kind::kNull) continue;
    own.allow_only({"head_dim", "num_key_value_heads", "intermediate_size"});
    if (const Node* size = own.find("head_dim")) layers[number].head_dim = size->parse(parse_size);
    if (const Node* size = own.find("num_key_value_heads")) layers[number].kv_heads = size->parse(parse_size);
    if (const Node* size = own.find("intermediate_size")) layers[number].dense_width = size->parse(parse_size);
  }
}

void complete_attention(ModelConfig& config, const Model& model, Layer& layer) {
  if (model.latent) {
    if (layer.window > 0) config.type_node().fail("not supported: it has latent attention with a window");
    layer.mixer = Mixer::kLatentAttention;
    return;
  }
  const std::int64_t head_dim = layer.head_dim.value_or(model.head_dim);
  if (model.heads % layer.kv_heads.value_or(1) != 0 || model.heads * head_dim > kMaxSize) {
    config.type_node().fail(fmt::format("a layer cannot have {} heads of {} with {} KV heads", model.heads, head_dim,
                                        layer.kv_heads.value_or(model.kv_heads)));
  }
  const bool slides = layer.mixer == Mixer::kSlidingWindow;
  layer.has_rope = layer.has_rope && model.rope.theta > 0 && (slides || !config.flag("rope_only_in_windows"));
  if (!layer.has_rope) return;
  const std::int64_t rope_dim = read_rope_dim(config, slides ? "sliding_attention" : "full_attention", head_dim);
  if (rope_dim != model.rope.dim) layer.rope_dim = rope_dim;
}

}  // namespace

void read_mixers(ModelConfig& config, Model& model, std::vector<std::string>& warnings) {
  Layers& layers = model.layer_list = Layers(model.layers);
  read_layers_without_rope(config, layers);
  read_layer_types(config, layers);
  read_windows(config, layers, warnings);
  read_indexers(config, model);
  read_global_layers(config, layers);
  read_per_layer_config(config, layers);
  for (Layer& layer : layers) {
    if (layer.mixer != Mixer::kDeltaNet) complete_attention(config, model, layer);
  }
  if (std::ranges::count(layers, Mixer::kDeltaNet, &Layer::mixer) == 0) return;
  model.delta_net = {config.size("linear_num_key_heads"), config.size("linear_num_value_heads"),
                     config.size("linear_key_head_dim"), config.size("linear_value_head_dim")};
  if (const Node* width = config.find("linear_conv_kernel_dim"))
    model.delta_net->conv_width =
        width->parse([](const std::string& text) { return parse_integer(text, 2, kMaxConvWidth); });
  if (std::max(model.delta_net->k_heads * model.delta_net->k_dim, model.delta_net->v_heads * model.delta_net->v_dim) >
      kMaxSize)
    config.require("linear_num_value_heads").fail(fmt::format("the heads together are over the limit of {}", kMaxSize));
}

}  // namespace kernelmark::bench
