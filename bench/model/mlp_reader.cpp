#include <fmt/format.h>

#include <algorithm>

#include "bench/model/part_readers.h"
#include "bench/model/per_layer.h"
#include "bench/model/text.h"

namespace kernelmark::bench {
namespace {

/// DeepSeek counts its period from layer 0; Qwen and Llama 4 end each period with the experts.
std::vector<bool> read_expert_layers(ModelConfig& config, std::size_t layers) {
  if (const Node* numbers = config.stated("moe_layers")) return listed_layers(numbers, layers);
  std::vector<bool> sparse;
  if (const Node* types = config.stated("mlp_layer_types")) {
    for (const Node* type : item_for_each_layer(config, *types, layers))
      sparse.push_back(type->parse([](const auto& text) { return parse_word("MLP", text, {"dense", "sparse"}); }) == 1);
    return sparse;
  }
  const Node* frequency = config.stated("moe_layer_freq");
  if (frequency != nullptr && frequency->kind == Node::Kind::kList) {
    for (const Node* item : item_for_each_layer(config, *frequency, layers))
      sparse.push_back(item->parse(parse_count) > 0);
    return sparse;
  }
  const std::size_t first = config.count("first_k_dense_replace");
  const Node* step = config.stated("decoder_sparse_step");
  const Node* given = step != nullptr ? step : frequency;
  const std::size_t period = given != nullptr ? given->parse(parse_size) : 1;
  const std::vector<bool> exempt = listed_layers(config.stated("mlp_only_layers"), layers);
  for (std::size_t i = 0; i < layers; ++i)
    sparse.push_back(i >= first && !exempt[i] && i % period == (step != nullptr ? period - 1 : 0));
  return sparse;
}

void read_router(ModelConfig& config, Experts& experts, std::vector<std::string>& warnings) {
  experts.sigmoid = config.word("scoring_func") != "softmax";
  const std::int64_t groups = config.count("n_group");
  const std::int64_t kept = config.count("topk_group");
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

Experts read_experts(ModelConfig& config, std::int64_t layers, std::vector<std::string>& warnings) {
  Experts experts{
      .layers = layers, .count = config.size("n_routed_experts"), .per_token = config.size("num_experts_per_tok")};
  if (experts.per_token > experts.count)
    config.require("num_experts_per_tok").fail(fmt::format("is more than the {} experts", experts.count));
  experts.width =
      config.size(config.find("moe_intermediate_size") != nullptr ? "moe_intermediate_size" : "intermediate_size");
  experts.shared_width = config.find("shared_expert_intermediate_size") != nullptr
                             ? config.count("shared_expert_intermediate_size")
                             : config.count("n_shared_experts") * experts.width;
  experts.shared_gate = experts.shared_width > 0 && config.flag("shared_expert_gate");
  experts.clamped = config.flag("clamped_experts");
  read_router(config, experts, warnings);
  return experts;
}

std::int64_t read_dense_width(ModelConfig& config, std::int64_t hidden) {
  if (config.find("intermediate_size_mlp") != nullptr) return config.size("intermediate_size_mlp");
  if (config.find("intermediate_size") == nullptr && config.find("mlp_ratio") != nullptr) {
    const double width = static_cast<double>(hidden) * config.require("mlp_ratio").parse(parse_positive);
    if (width < 1 || width > kMaxSize) config.require("mlp_ratio").fail("times hidden_size is not a size");
    return static_cast<std::int64_t>(width);
  }
  const std::int64_t width = config.size("intermediate_size");
  return config.flag("intermediate_size_is_fused") ? (width + 1) / 2 : width;
}

}  // namespace

void read_mlps(ModelConfig& config, Model& model, std::vector<std::string>& warnings) {
  std::vector<Layer>& layers = model.layer_list;
  // Gemma 4's experts are a block beside the dense MLP, which may be off.
  const bool beside_dense = config.find("enable_moe_block") != nullptr;
  const bool enabled = config.flag("enable_moe_block", true);
  const Node* width = config.stated("moe_intermediate_size");
  if (enabled && width != nullptr && config.find("n_routed_experts") == nullptr &&
      (config.dialect() == Dialect::kOwn || !config.type().is_known()))
    width->fail("needs one of n_routed_experts, num_experts and num_local_experts beside it");

  if (enabled && config.count("n_routed_experts") > 0) {
    const std::vector<bool> sparse = read_expert_layers(config, layers.size());
    for (std::size_t i = 0; i < layers.size(); ++i) {
      layers[i].has_experts = sparse[i];
      layers[i].has_dense_mlp = !sparse[i] || beside_dense;
    }
    if (const std::int64_t count = std::ranges::count(sparse, true); count > 0)
      model.experts = read_experts(config, count, warnings);
  }
  if (std::ranges::any_of(layers, &Layer::has_dense_mlp)) model.dense_width = read_dense_width(config, model.hidden);
  if (!config.flag("use_double_wide_mlp")) return;
  for (Layer& layer : layers) {
    if (layer.shares_kv) layer.dense_width = 2 * model.dense_width;
  }
}

}  // namespace kernelmark::bench
