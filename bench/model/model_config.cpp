#include "bench/model/model_config.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <fnmatch.h>

#include <algorithm>

#include "bench/model/text.h"

namespace kernelmark::bench {
namespace {

constexpr std::string_view kHowToDescribe =
    "To run it anyway, copy its sizes into a .yaml file, and say there how it differs from a Llama: docs/models.md "
    "lists the keys";

bool lists(std::string_view section, std::string_view key) {
  return std::ranges::count(model_keys(section).children, key, &Node::text) > 0;
}

bool is_empty(const Node& node) { return trim(node.text).empty() && node.children.empty(); }

/// Anything but missing, empty, false or 0.
bool is_set(const Node* node) {
  if (node == nullptr || !node->children.empty()) return node != nullptr;
  return lowercase(node->text) != "false" && node->text.find_first_not_of("0. ") != std::string::npos;
}

bool matches(const std::string& pattern, const std::string& text) {
  return fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

std::string spelled(const Node& value) {
  std::vector<std::string> items;
  for (const Node* item : value.items()) items.push_back(item->text);
  return fmt::format("{}", fmt::join(items, ", "));
}

std::vector<const Node*> path_to_text_model(const Node& root) {
  std::vector<const Node*> path = {&root};
  for (const Node& key : model_keys("text_model").children) {
    const Node* nested = path.back()->find(key.text);
    if (nested != nullptr && !is_empty(*nested)) path.push_back(nested);
  }
  return path;
}

}  // namespace

std::vector<const Node*> items_of(const Node* list) {
  return list != nullptr ? list->items() : std::vector<const Node*>();
}

std::string word_of(const Node* value) { return value != nullptr ? lowercase(trim(value->scalar())) : ""; }

bool is_silu(std::string_view activation) {
  return std::ranges::count(split("silu, swish, swiglu", ','), lowercase(trim(activation))) > 0;
}

ModelConfig::ModelConfig(const Node& root, Dialect dialect)
    : dialect_(dialect),
      nesting_(path_to_text_model(root)),
      type_(ModelType::recognized_in(text_model())),
      type_node_(&text_model()) {
  for (const Node* config : nesting_) {
    const Node* name = config->find("model_type");
    if (name == nullptr || trim(name->scalar()).empty()) continue;
    type_ = ModelType(name->text);
    type_node_ = name;
  }
  if (dialect == Dialect::kOwn) {
    check_format_version(root);
    std::vector<std::string> keys = all_names();
    keys.insert(keys.begin(), {"version", "name", "text_config"});
    for (const Node* config : nesting_) config->allow_only(keys);
  }
  refuse_what_is_not_supported();
  if (dialect == Dialect::kHuggingFace && !type_.is_known()) refuse_what_is_not_understood();
}

std::vector<std::string> ModelConfig::names_of(std::string_view key) const {
  const auto is_key = [&](const Node* ignored) { return ignored->text == key; };
  std::vector<std::string> names;
  const auto add = [&](const Node* others) {
    for (const Node* name : items_of(others)) names.push_back(name->text);
  };
  if (dialect_ == Dialect::kOwn || std::ranges::none_of(type_.all("ignores"), is_key)) {
    names.emplace_back(key);
    add(&model_keys("read").require(key));
  }
  add(type_.find("names", key));
  return names;
}

std::vector<std::string> ModelConfig::all_names() const {
  std::vector<std::string> names;
  for (const Node& key : model_keys("read").children) std::ranges::move(names_of(key.key), std::back_inserter(names));
  return names;
}

const Node* ModelConfig::stated(std::string_view key) const {
  const std::vector<std::string> names = names_of(key);
  for (std::size_t depth = nesting_.size(); depth-- > 0;) {
    for (const std::string& name : names) {
      const Node* value = nesting_[depth]->find(name);
      if (value != nullptr && !is_empty(*value)) return value;
    }
    if (!lists("inherited", key)) break;
  }
  return nullptr;
}

bool ModelConfig::turns_default_off(std::string_view key) const {
  const auto is_null = [&, names = names_of(key)](const Node& child) {
    return child.kind == Node::Kind::kNull && std::ranges::count(names, child.key) > 0;
  };
  return lists("null_means_none", key) && std::ranges::any_of(text_model().children, is_null);
}

const Node* ModelConfig::find(std::string_view key) {
  if (const Node* value = stated(key)) return value;
  const Node* value = nullptr;
  if (dialect_ == Dialect::kHuggingFace) {
    if (turns_default_off(key)) return nullptr;
    if (nesting_.size() > 1 || !lists("core", key)) value = type_.find("defaults", key);
  }
  if (value == nullptr) value = type_.find("implies", key);
  if (value != nullptr) assume(key, spelled(*value));
  return value;
}

const Node& ModelConfig::require(std::string_view key) {
  const Node* value = find(key);
  return value != nullptr ? *value : text_model().require(names_of(key).front());
}

std::int64_t ModelConfig::size(std::string_view key) { return require(key).parse(parse_size); }

std::int64_t ModelConfig::count(std::string_view key, std::int64_t fallback) {
  const Node* value = find(key);
  return value != nullptr ? value->parse(parse_count) : fallback;
}

bool ModelConfig::flag(std::string_view key, bool fallback) {
  const Node* value = find(key);
  return value != nullptr ? value->parse(parse_bool) : fallback;
}

std::string ModelConfig::word(std::string_view key) { return word_of(find(key)); }

std::int64_t ModelConfig::assume(std::string_view key, std::int64_t value) {
  assume(key, std::to_string(value));
  return value;
}

std::vector<std::string> ModelConfig::left_out() const {
  std::vector<std::string> parts;
  for (const Node& part : model_keys("left_out").children) {
    const auto has_it = [&](const Node* config) { return is_set(config->find(part.key)); };
    if (std::ranges::any_of(nesting_, has_it) && std::ranges::count(parts, part.text) == 0) parts.push_back(part.text);
  }
  return parts;
}

void ModelConfig::refuse_what_is_not_supported() const {
  if (const Node* why = type_.refusal())
    type_node_->fail(fmt::format("{} is not supported: {}", quote(type_node_->text), why->text));
  for (const Node& why : model_keys("refused").children) {
    if (const Node* value = text_model().find(why.key); is_set(value)) value->fail("not supported: " + why.text);
  }
  for (const Node* name : items_of(text_model().find("architectures"))) {
    for (const Node& why : model_keys("refused_classes").children) {
      if (matches(why.key, name->text)) name->fail(fmt::format("{} is not supported: {}", quote(name->text), why.text));
    }
  }
  for (const Node* wanted : type_.all("requires")) {
    const Node* value = text_model().find(wanted->key);
    if (value != nullptr && value->parse(parse_bool) != wanted->parse(parse_bool))
      value->fail(fmt::format("not supported: {} is known only where this is {}", type_.name(), wanted->text));
  }
}

void ModelConfig::refuse_what_is_not_understood() const {
  constexpr std::size_t kMostNamed = 20;
  const std::string type =
      type_node_ == &text_model() ? "there is no model_type" : quote(type_node_->text) + " is not known";
  const std::vector<std::string> read = all_names();
  std::vector<std::string> strange;
  for (const Node& child : text_model().children) {
    const auto is_harmless = [&](const Node& pattern) { return matches(pattern.text, child.key); };
    const bool is_understood = is_empty(child) || std::ranges::count(read, child.key) > 0 ||
                               model_keys("left_out").find(child.key) != nullptr ||
                               model_keys("refused").find(child.key) != nullptr ||
                               std::ranges::any_of(model_keys("harmless").children, is_harmless);
    if (!is_understood && strange.size() < kMostNamed) strange.push_back(quote(child.key));
  }
  if (!strange.empty()) {
    type_node_->fail(fmt::format("{}, and these keys may bear on its shapes: {}. {}", type, fmt::join(strange, ", "),
                                 kHowToDescribe));
  }
  // Only with SiLU is a gate all but certain.
  const Node* act = stated("hidden_act");
  if (act != nullptr && !is_silu(act->scalar()) && stated("gated_mlp") == nullptr) {
    act->fail(
        fmt::format("{}, and an MLP with {} may or may not have a gate. {}", type, quote(act->text), kHowToDescribe));
  }
}

}  // namespace kernelmark::bench
