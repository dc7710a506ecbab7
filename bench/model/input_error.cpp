#include "bench/model/input_error.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>

namespace kernelmark::bench {
namespace {

constexpr std::size_t kLongestQuote = 200;

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t best = std::min({row[j] + 1, row[j - 1] + 1, diagonal + (letter == b[j - 1] ? 0 : 1)});
      diagonal = std::exchange(row[j], best);
    }
  }
  return row.back();
}

}  // namespace

std::string quote(std::string_view text) {
  std::string out;
  for (const unsigned char c : text.substr(0, kLongestQuote)) {
    out += std::iscntrl(c) != 0 ? fmt::format("\\x{:02x}", c) : std::string(1, static_cast<char>(c));
  }
  return fmt::format("'{}{}'", out, text.size() > kLongestQuote ? "..." : "");
}

std::string unknown_name(std::string_view what, std::string_view name, const std::vector<std::string>& valid) {
  const auto distance = [&](const std::string& other) { return edit_distance(name.substr(0, kLongestQuote), other); };
  const auto nearest = std::ranges::min_element(valid, {}, distance);
  const bool close = nearest != valid.end() && distance(*nearest) <= std::min<std::size_t>(2, name.size() / 3);
  return fmt::format("unknown {} {}{}; valid: {}", what, quote(name),
                     close ? fmt::format(" (did you mean {}?)", *nearest) : "", fmt::join(valid, ", "));
}

}  // namespace kernelmark::bench
