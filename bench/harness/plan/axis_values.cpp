#include "bench/harness/plan/axis_values.h"

#include <fmt/format.h>

#include <bit>
#include <unordered_set>

#include "bench/model/input_error.h"
#include "bench/model/text.h"

namespace kernelmark::bench {

Range Range::parse(const std::string& text, std::int64_t min, std::int64_t max) {
  constexpr std::string_view kDoubling = ":doubling";
  const bool doubling = lowercase(text).ends_with(kDoubling);
  const auto [first, last] =
      doubling ? parse_range(text.substr(0, text.size() - kDoubling.size()), std::max<std::int64_t>(min, 1), max)
               : parse_range(text, min, max);
  return {first, last, doubling};
}

std::int64_t Range::count() const {
  return doubling ? static_cast<std::int64_t>(std::bit_width(static_cast<std::uint64_t>(last / first)))
                  : last - first + 1;
}

std::vector<std::string> split_numbers(const std::string& text) {
  std::vector<std::string> items = split(text, ',');
  for (std::size_t i = 1; i < items.size(); ++i) {
    const std::string& item = items[i];
    if (item.size() == 3 && item.starts_with('0') && item.find('.') == std::string::npos)
      throw InputError(fmt::format("{} has a leading zero; write numbers without thousands separators", quote(item)));
  }
  return items;
}

std::vector<std::string> parse_values(const Axis& axis, const std::string& text) {
  std::vector<std::string> values;
  std::unordered_set<std::string> seen;
  const auto add = [&](const std::string& value) {
    if (seen.insert(value).second) values.push_back(value);
  };
  if (!axis.words.empty()) {
    for (const std::string& item : split(text, ',')) add(axis.words[parse_word(axis.name, item, axis.words)]);
    return values;
  }
  std::int64_t count = 0;
  for (const std::string& item : axis.max < 1000 ? split(text, ',') : split_numbers(text)) {
    const Range range = Range::parse(item, axis.min, axis.max);
    count += range.count();
    if (count > kMaxCases) throw InputError(fmt::format("more than the limit of {} cases", kMaxCases));
    for (std::int64_t value = range.first;; value = range.after(value)) {
      add(std::to_string(value));
      if (value > (range.doubling ? range.last / 2 : range.last - 1)) break;
    }
  }
  return values;
}

}  // namespace kernelmark::bench
