#include "bench/model/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <map>
#include <optional>

#include "bench/model/input_error.h"

namespace kernelmark::bench {
namespace {

template <class Number>
std::optional<Number> whole_text_as(std::string_view text) {
  text = trim(text);
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

double parse_finite(std::string_view text) {
  const auto value = whole_text_as<double>(text);
  if (!value || !std::isfinite(*value)) throw InputError(fmt::format("{} is not a finite number", quote(text)));
  return *value;
}

}  // namespace

std::int64_t parse_integer(std::string_view text, std::int64_t min, std::int64_t max) {
  const auto too_small = [&] { return InputError(fmt::format("must be at least {}, not {}", min, quote(text))); };
  const auto too_large = [&] { return InputError(fmt::format("{} is too large: the limit is {}", quote(text), max)); };

  auto value = whole_text_as<std::int64_t>(text);
  if (!value) {
    constexpr double kExactIntegers = 0x1p53;
    const double real = parse_finite(text);
    if (real != std::floor(real)) throw InputError(fmt::format("{} is not a whole number", quote(text)));
    if (std::abs(real) > kExactIntegers) throw real < 0 ? too_small() : too_large();
    value = static_cast<std::int64_t>(real);
  }
  if (*value < min) throw too_small();
  if (*value > max) throw too_large();
  return *value;
}

std::pair<std::int64_t, std::int64_t> parse_range(const std::string& text, std::int64_t min, std::int64_t max) {
  const std::size_t dots = text.find("..");
  const std::int64_t first = parse_integer(text.substr(0, dots), min, max);
  const std::int64_t last = dots == std::string::npos ? first : parse_integer(text.substr(dots + 2), min, max);
  if (last < first) throw InputError(fmt::format("the range {} runs backwards", quote(text)));
  return {first, last};
}

double parse_positive(std::string_view text) {
  const double value = parse_finite(text);
  if (value <= 0) throw InputError(fmt::format("must be above zero, not {}", quote(text)));
  return value;
}

bool parse_bool(std::string_view text) {
  return parse_word("truth value", text, {"true", "false", "yes", "no", "on", "off", "1", "0"}) % 2 == 0;
}

DType parse_dtype(std::string_view text) {
  static const std::map<std::string, DType> spellings = {
      {"fp16", DType::kFp16}, {"float16", DType::kFp16},  {"half", DType::kFp16},
      {"bf16", DType::kBf16}, {"bfloat16", DType::kBf16},  //
      {"fp32", DType::kFp32}, {"float32", DType::kFp32},  {"float", DType::kFp32},
  };
  constexpr std::string_view kTorchPrefix = "torch.";
  std::string name = lowercase(trim(text));
  if (name.starts_with(kTorchPrefix)) name.erase(0, kTorchPrefix.size());
  const auto found = spellings.find(name);
  if (found != spellings.end()) return found->second;
  const auto opens_name = [&](const char* word) { return name.starts_with(word); };
  const bool is_fp8 = std::ranges::any_of(std::array{"fp8", "float8", "e4m3", "e5m2"}, opens_name);
  throw InputError(
      unknown_name("dtype", text, {"fp16", "bf16", "fp32"}) +
      (is_fp8 ? ". FP8 has a program of its own, bench_fp8, where the dtype is that of the 16-bit side" : ""));
}

std::string to_string(DType dtype) {
  switch (dtype) {
    case DType::kFp16:
      return "fp16";
    case DType::kBf16:
      return "bf16";
    case DType::kFp32:
      return "fp32";
    case DType::kInt32:
      return "int32";
    case DType::kE4m3:
      return "e4m3";
    case DType::kE5m2:
      return "e5m2";
    case DType::kUint8:
      return "uint8";
  }
  return "?";
}

std::size_t parse_word(std::string_view what, std::string_view text, const std::vector<std::string>& words) {
  const auto found = std::ranges::find(words, lowercase(trim(text)));
  if (found == words.end()) throw InputError(unknown_name(what, text, words));
  return found - words.begin();
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const std::size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::string lowercase(std::string_view text) {
  std::string out(text);
  std::ranges::transform(out, out.begin(), [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
  return out;
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> pieces;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(separator, start), text.size());
    pieces.emplace_back(trim(text.substr(start, end - start)));
    start = end + 1;
  }
  return pieces;
}

std::string name_part(std::string_view text) {
  // Google Benchmark's filters recurse once per character of a name.
  constexpr std::size_t kLongestPart = 100;
  std::string out;
  bool after_gap = false;
  for (const unsigned char c : text) {
    const bool kept = std::isalnum(c) != 0 || c == '.' || c == '-' || c == '_';
    if (kept && after_gap && !out.empty()) out += '_';
    if (kept) out += static_cast<char>(c);
    after_gap = !kept;
  }
  if (out.size() > kLongestPart) {
    throw InputError(fmt::format("the name {} is over {} characters long", quote(text), kLongestPart));
  }
  return out.empty() ? "unnamed" : out;
}

}  // namespace kernelmark::bench
