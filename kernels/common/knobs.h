// Between an op's own config and the LaunchConfig that its users see. All configs of one op have the same names.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>
#include <vector>

#include "kernelmark/launch_config.h"

namespace kernelmark::detail {

template <std::size_t kCount>
struct KnobNames {
  using Values = std::array<int, kCount>;

  std::array<std::string_view, kCount> names;

  /// Nothing unless `config` has these names and no others.
  [[nodiscard]] std::optional<Values> read(const LaunchConfig& config) const {
    if (config.knobs().size() != kCount) return std::nullopt;
    Values values{};
    for (std::size_t i = 0; i < kCount; ++i) {
      const std::optional<int> value = config.find(names[i]);
      if (!value) return std::nullopt;
      values[i] = *value;
    }
    return values;
  }

  /// Appends the config of these values, unless `configs` has it already.
  void add(std::vector<LaunchConfig>& configs, const Values& values) const {
    LaunchConfig config;
    for (std::size_t i = 0; i < kCount; ++i) config.set(names[i], values[i]);
    if (std::ranges::find(configs, config) == configs.end()) configs.push_back(std::move(config));
  }
};

}  // namespace kernelmark::detail
