#include "bench/harness/settings.h"

#include <limits>
#include <vector>

#include "bench/model/input_error.h"
#include "bench/model/text.h"

namespace kernelmark::bench {
namespace {

// In the enums' order.
std::vector<std::string> cache_words() { return {"cold", "warm", "weights"}; }
std::vector<std::string> timer_words() { return {"batch", "single", "stream"}; }
std::vector<std::string> power_words() { return {"rested", "sustained"}; }
std::vector<std::string> check_words() { return {"default", "full"}; }

std::optional<int> parse_device(std::string_view text) {
  if (lowercase(trim(text)) == "cpu") return std::nullopt;
  return located("expected a GPU's number or 'cpu'", [&] { return static_cast<int>(parse_count(text)); });
}

}  // namespace

std::string to_string(Cache cache) { return cache_words()[static_cast<std::size_t>(cache)]; }
std::string to_string(Timer timer) { return timer_words()[static_cast<std::size_t>(timer)]; }
std::string to_string(Power power) { return power_words()[static_cast<std::size_t>(power)]; }
std::string to_string(Check check) { return check_words()[static_cast<std::size_t>(check)]; }

void Settings::set(std::string_view key, std::string_view text) {
  if (key == "cache") {
    cache = static_cast<Cache>(parse_word(key, text, cache_words()));
  } else if (key == "timer") {
    timer = static_cast<Timer>(parse_word(key, text, timer_words()));
  } else if (key == "power") {
    power = static_cast<Power>(parse_word(key, text, power_words()));
  } else if (key == "check") {
    check = static_cast<Check>(parse_word(key, text, check_words()));
  } else if (key == "pdl") {
    pdl = parse_bool(text);
  } else if (key == "device") {
    gpu = parse_device(text);
  } else if (key == "seed") {
    seed = parse_integer(text, 0, std::numeric_limits<std::int64_t>::max());
  } else {
    throw std::logic_error("no such setting: " + std::string(key));
  }
}

std::string Settings::name_suffix() const {
  std::string suffix;
  if (cache != Cache::kCold) suffix += "/cache:" + to_string(cache);
  if (timer != Timer::kBatch) suffix += "/timer:" + to_string(timer);
  if (power != Power::kRested) suffix += "/power:" + to_string(power);
  if (pdl) suffix += "/pdl:on";
  if (!on_gpu()) suffix += "/device:cpu";
  return suffix;
}

}  // namespace kernelmark::bench
