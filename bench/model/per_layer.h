// The ways in which a config says something of each layer.
#pragma once

#include <fmt/format.h>

#include <vector>

#include "bench/model/model_config.h"
#include "bench/model/text.h"

namespace kernelmark::bench {

/// An item of `list` for each layer. A list may outlast a model that was cut short, and in YAML a short one repeats.
inline std::vector<const Node*> item_for_each_layer(const ModelConfig& config, const Node& list, std::size_t layers) {
  std::vector<const Node*> items = list.items();
  if (items.size() < layers && list.kind == Node::Kind::kList && config.dialect() == Dialect::kHuggingFace)
    list.fail(fmt::format("has {} items, but there are {} layers", items.size(), layers));
  for (std::size_t i = 0; items.size() < layers; ++i) items.push_back(items[i]);
  items.resize(layers);
  return items;
}

/// For each layer, whether `numbers` has its number. That may be null.
inline std::vector<bool> listed_layers(const Node* numbers, std::size_t layers) {
  std::vector<bool> listed(layers);
  for (const Node* item : items_of(numbers)) {
    if (const std::size_t layer = item->parse(parse_count); layer < layers) listed[layer] = true;
  }
  return listed;
}

/// Whether `layer` is the last of a period. A period of 0 never ends.
inline bool ends_period(std::size_t layer, std::int64_t period) { return period > 0 && (layer + 1) % period == 0; }

}  // namespace kernelmark::bench
