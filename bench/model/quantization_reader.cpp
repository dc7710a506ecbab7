#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <regex>
#include <set>

#include "bench/model/layers.h"
#include "bench/model/part_readers.h"
#include "bench/model/text.h"
#include "kernelmark/fp8.h"

namespace kernelmark::bench {
namespace {

/// A group of -1 is a whole row.
std::int64_t group_of(const Node& map) {
  const Node* size = map.find("group_size");
  if (size == nullptr) return 0;
  return std::max<std::int64_t>(0, size->parse([](const auto& text) { return parse_integer(text, -1, kMaxSize); }));
}

Quantization fp8_in_blocks(const Node& sizes) {
  for (const Node* size : sizes.items()) {
    if (size->parse(parse_size) != kScaleBlock) return {fmt::format("fp8 in blocks of {}", size->parse(parse_size))};
  }
  return {"fp8", "block"};
}

/// One of compressed-tensors' config_groups.
Quantization read_scheme(const Node& scheme) {
  const Node& weights = scheme.require("weights");
  const std::string type =
      weights.require("type").parse(name_part) + std::to_string(weights.require("num_bits").parse(parse_size));
  const bool quantizes_input = scheme.find("input_activations") != nullptr;
  if (type == "int4" && !quantizes_input) {
    const std::string order = word_of(weights.find("actorder"));
    return {.format = type,
            .group = group_of(weights),
            .act_order = order == "group" || order == "dynamic" || order == "true"};
  }
  if (type != "float8" || !quantizes_input) return {type + (quantizes_input ? "" : " weights")};
  const std::string strategy = word_of(weights.find("strategy"));
  if (strategy == "block") return fp8_in_blocks(weights.require("block_structure"));
  return {"fp8", strategy == "channel" ? "row" : "tensor"};
}

Quantization read_format(const Node& config) {
  const std::string method = word_of(config.find("quant_method"));
  if (const Node* groups = config.find("config_groups"); groups != nullptr && !groups->children.empty()) {
    const Quantization first = read_scheme(groups->children.front());
    const auto agrees = [&](const Node& scheme) { return read_scheme(scheme) == first; };
    return std::ranges::all_of(groups->children, agrees) ? first : Quantization{"mixed formats"};
  }
  if (method == "fp8" || word_of(config.find("quant_algo")) == "fp8") {
    const Node* block = config.find("weight_block_size");
    return block != nullptr ? fp8_in_blocks(*block) : Quantization{"fp8", "tensor"};
  }
  if (method == "fbgemm_fp8") return {"fp8", "row"};
  if (method == "mxfp4") return {.format = method, .group = 32};
  if (method == "gptq" || method == "awq") {
    const std::int64_t bits = config.find("bits") != nullptr ? config.require("bits").parse(parse_size) : 4;
    // With static groups, or one for a whole row, the order of quantizing leaves no trace in g_idx.
    const auto says = [&](const char* key) {
      return config.find(key) != nullptr && config.require(key).parse(parse_bool);
    };
    return {.format = bits == 4 ? method : fmt::format("{} in {} bits", method, bits),
            .group = group_of(config),
            .act_order = says("desc_act") && !says("static_groups") && group_of(config) > 0};
  }
  return {method.empty() ? "quantized" : config.require("quant_method").parse(name_part)};
}

/// Modules as a checkpoint lists them: some of the dotted parts of a name, a shell pattern, or "re:" and a regex.
class ModuleList {
 public:
  void add(const Node& place, std::string_view entry) {
    constexpr std::size_t kMostPatterns = 1000;
    constexpr std::size_t kLongestPattern = 500;
    if (!entry.starts_with("re:") && entry.find('*') == std::string_view::npos) {
      names_.emplace(entry.ends_with('.') ? entry.substr(0, entry.size() - 1) : entry);
      return;
    }
    if (entry.size() > kLongestPattern || regexes_.size() + globs_.size() == kMostPatterns)
      place.fail(fmt::format("the limit is {} patterns of {} characters", kMostPatterns, kLongestPattern));
    if (!entry.starts_with("re:")) {
      globs_.push_back(fmt::format("*{}.*", entry));
      return;
    }
    try {
      regexes_.emplace_back(std::string(entry.substr(3)), std::regex::ECMAScript | std::regex_constants::__polynomial);
    } catch (const std::regex_error& error) {
      place.fail(fmt::format("cannot read the pattern {}: {}", quote(entry), error.what()));
    }
  }

  void add_all(const Node* list) {
    for (const Node* item : items_of(list)) add(*item, item->scalar());
  }

  [[nodiscard]] bool empty() const { return names_.empty() && globs_.empty() && regexes_.empty(); }

  [[nodiscard]] bool has(const std::string& module) const {
    const std::string dotted = module + '.';
    for (std::size_t first = 0; first < dotted.size(); first = dotted.find('.', first) + 1) {
      for (std::size_t end = dotted.find('.', first); end != std::string::npos; end = dotted.find('.', end + 1)) {
        if (names_.contains(std::string_view(dotted).substr(first, end - first))) return true;
      }
    }
    return std::ranges::any_of(globs_,
                               [&](const auto& glob) { return fnmatch(glob.c_str(), dotted.c_str(), 0) == 0; }) ||
           std::ranges::any_of(regexes_, [&](const std::regex& regex) {
             return std::regex_search(module, regex, std::regex_constants::match_continuous);
           });
  }

 private:
  std::set<std::string, std::less<>> names_;
  std::vector<std::string> globs_;
  std::vector<std::regex> regexes_;
};

ModuleList read_exempt(const Node& config) {
  ModuleList exempt;
  for (const char* key :
       {"modules_to_not_convert", "ignore", "ignored_layers", "exclude_modules", "llm_int8_skip_modules"})
    exempt.add_all(config.find(key));
  if (const Node* rules = config.find("dynamic")) {  // GPTQ's, where "-:" exempts.
    for (const Node& rule : rules->children) {
      if (rule.key.starts_with("-:")) exempt.add(rule, "re:" + rule.key.substr(2));
    }
  }
  return exempt;
}

/// compressed-tensors' targets. Empty where they are all linear layers.
ModuleList read_targets(const Node& config) {
  ModuleList targets;
  const Node* groups = config.find("config_groups");
  if (groups == nullptr) return targets;
  for (const Node& scheme : groups->children) {
    const Node* list = scheme.find("targets");
    if (list == nullptr || std::ranges::any_of(list->items(), [](const Node* item) { return item->text == "Linear"; }))
      return {};
    targets.add_all(list);
  }
  return targets;
}

bool names_role(const ModuleList& list, std::size_t layer, const Node& modules) {
  for (const char* model : {"model", "model.language_model", "language_model.model", "thinker.model"}) {
    for (const Node* module : modules.items()) {
      if (list.has(fmt::format("{}.layers.{}.{}", model, layer, module->text))) return true;
    }
  }
  return false;
}

}  // namespace

void read_quantization(ModelConfig& config, Model& model) {
  const std::string dtype = config.word("dtype");
  if (dtype.empty()) config.assume("dtype", "bf16");
  if (dtype == "fp8") {
    model.quantization = {"fp8", "block"};  // DeepSeek's own configs name the weights' type.
  } else if (!dtype.empty() && config.require("dtype").parse(parse_dtype) == DType::kFp16) {
    model.dtype = DType::kFp16;  // A float32 checkpoint is served in bf16.
  }

  const Node* stored = config.stated("quantization_config");
  if (stored == nullptr) return;
  const ModuleList exempt = read_exempt(*stored);
  const ModuleList targets = read_targets(*stored);
  const Node* lm_head = stored->find("lm_head");
  model.quantization = read_format(*stored);
  model.quantization->lm_head = lm_head != nullptr ? lm_head->parse(parse_bool) : targets.has("lm_head");
  const std::vector<Projection> own = projections(model);
  for (const Node& modules : model_keys("modules").children) {
    if (std::ranges::count(own, modules.key, &Projection::role) == 0) continue;
    for (std::size_t i = 0; i < model.layer_list.size(); ++i) {
      if ((!exempt.empty() && names_role(exempt, i, modules)) || (!targets.empty() && !names_role(targets, i, modules)))
        model.layer_list[i].unquantized.push_back(modules.key);
    }
  }
}

}  // namespace kernelmark::bench
