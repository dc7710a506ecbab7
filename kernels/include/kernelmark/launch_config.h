// One way to launch a kernel, as named integers. docs/tuning.md says what each op's names mean.
//
// An op's *_configs() lists those worth trying for a problem on the current device, with the built-in choice first. It
// looks only at the alignment of the pointers, which may be null. The list is empty where nothing would be launched.
#pragma once

#include <algorithm>
#include <charconv>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kernelmark {

class LaunchConfig {
 public:
  struct Knob {
    std::string name;
    int value;
  };

  LaunchConfig() = default;

  LaunchConfig(std::initializer_list<Knob> knobs) {
    for (const Knob& knob : knobs) set(knob.name, knob.value);
  }

  /// From text such as "threads:256/cluster:2". Nothing for any other form, or a name that appears twice.
  static std::optional<LaunchConfig> parse(std::string_view text) {
    LaunchConfig config;
    for (std::size_t start = 0, end = 0; start <= text.size(); start = end + 1) {
      end = std::min(text.find('/', start), text.size());
      const std::size_t colon = text.find(':', start);
      if (colon == start || colon >= end) return std::nullopt;
      const std::string_view name = text.substr(start, colon - start);
      int value = 0;
      const auto [stop, error] = std::from_chars(text.data() + colon + 1, text.data() + end, value);
      if (error != std::errc() || stop != text.data() + end || config.find(name)) return std::nullopt;
      config.set(name, value);
    }
    return config;
  }

  [[nodiscard]] std::string to_string() const {
    std::string text;
    for (const Knob& knob : knobs_) text += (text.empty() ? "" : "/") + knob.name + ":" + std::to_string(knob.value);
    return text;
  }

  void set(std::string_view name, int value) {
    const auto known = std::find_if(knobs_.begin(), knobs_.end(), [&](const Knob& knob) { return knob.name == name; });
    (known != knobs_.end() ? *known : knobs_.emplace_back(Knob{std::string(name), 0})).value = value;
  }

  [[nodiscard]] std::optional<int> find(std::string_view name) const {
    for (const Knob& knob : knobs_) {
      if (knob.name == name) return knob.value;
    }
    return std::nullopt;
  }

  /// 0 for a name that it lacks.
  int operator[](std::string_view name) const { return find(name).value_or(0); }

  [[nodiscard]] const std::vector<Knob>& knobs() const { return knobs_; }

  /// The order of the names does not matter.
  bool operator==(const LaunchConfig& other) const {
    const auto agrees = [&](const Knob& knob) { return other.find(knob.name) == knob.value; };
    return knobs_.size() == other.knobs_.size() && std::all_of(knobs_.begin(), knobs_.end(), agrees);
  }

 private:
  std::vector<Knob> knobs_;
};

}  // namespace kernelmark
