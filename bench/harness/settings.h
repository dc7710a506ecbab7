#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace kernelmark::bench {

enum class Cache { kCold, kWarm, kWeights };
enum class Timer { kBatch, kSingle, kStream };
enum class Power { kRested, kSustained };
enum class Check { kDefault, kFull };

std::string to_string(Cache cache);
std::string to_string(Timer timer);
std::string to_string(Power power);
std::string to_string(Check check);

/// The keys that Settings::name_suffix() can write.
inline constexpr std::array<std::string_view, 5> kSettingsInNames = {"cache", "timer", "power", "pdl", "device"};

/// What holds for a whole run. docs/measurement.md explains each.
struct Settings {
  Cache cache = Cache::kCold;
  Timer timer = Timer::kBatch;
  Power power = Power::kRested;
  bool pdl = false;
  std::optional<int> gpu = 0;  ///< Nothing: the host.
  std::int64_t seed = 0;
  Check check = Check::kDefault;

  [[nodiscard]] bool on_gpu() const { return gpu.has_value(); }

  /// `key` is a flag without its dashes, or the same key in a suite. Throws an InputError for a bad value.
  void set(std::string_view key, std::string_view text);

  /// What a case's name says of them, such as "/cache:warm/pdl:on"; empty for the defaults.
  [[nodiscard]] std::string name_suffix() const;
};

}  // namespace kernelmark::bench
