#include "bench/model/model_type.h"

#include <algorithm>

#include "bench/model/builtin.h"
#include "bench/model/text.h"

namespace kernelmark::bench {
namespace {

constexpr std::string_view kDefaultType = "default";

const Node& model_types() {
  static const Node types = builtin_document("", "model_types").value_or(Node{});
  return types;
}

}  // namespace

const Node& model_keys(std::string_view section) {
  static const Node keys = builtin_document("", "model_keys").value_or(Node{});
  return keys.require(section);
}

ModelType::ModelType(std::string_view name) {
  std::string own = lowercase(trim(name));
  for (const std::string_view suffix : {"_text_model", "_text"}) {
    if (own.ends_with(suffix)) own.resize(own.size() - suffix.size());
  }
  for (const Node* entry = own == kDefaultType ? nullptr : model_types().find(own); entry != nullptr;) {
    entries_.push_back(entry);
    const Node* like = entry->find("like");
    entry = like != nullptr ? &model_types().require(like->scalar()) : nullptr;
  }
  entries_.push_back(&model_types().require(kDefaultType));
}

ModelType ModelType::recognized_in(const Node& config) {
  for (const Node& entry : model_types().children) {
    const Node* key = entry.find("known_by");
    if (key != nullptr && config.find(key->scalar()) != nullptr) return ModelType(entry.key);
  }
  return ModelType();
}

const Node* ModelType::refusal() const {
  for (const Node* entry : entries_) {
    if (const Node* why = entry->find("refused")) return why;
  }
  return nullptr;
}

const Node* ModelType::find(std::string_view section, std::string_view key) const {
  for (const Node* entry : entries_) {
    const Node* values = entry->find(section);
    if (values != nullptr && std::ranges::count(values->children, key, &Node::key) > 0) return values->find(key);
  }
  return nullptr;
}

std::vector<const Node*> ModelType::all(std::string_view section) const {
  std::vector<const Node*> nodes;
  for (const Node* entry : entries_) {
    if (const Node* values = entry->find(section)) {
      for (const Node& child : values->children) nodes.push_back(&child);
    }
  }
  return nodes;
}

}  // namespace kernelmark::bench
