#include "bench/harness/plan/row_name.h"

#include <algorithm>
#include <span>
#include <vector>

#include "bench/harness/settings.h"
#include "bench/model/input_error.h"
#include "bench/model/text.h"

namespace kernelmark::bench {

std::optional<RowName> RowName::parse(const std::string& text) {
  constexpr std::ptrdiff_t kWordsBeforeAxes = 4;
  std::vector<std::string> parts = split(text, '/');
  const auto is_pair = [](const std::string& part) { return part.find(':') != std::string::npos; };
  if (std::ranges::find_if(parts, is_pair) - parts.begin() < kWordsBeforeAxes) return std::nullopt;
  while (std::ssize(parts) > kWordsBeforeAxes && !is_pair(parts.back())) parts.pop_back();

  RowName name{.op = lowercase(parts[0]), .model = parts[1], .dtype = parse_dtype(parts[3]), .shape = parts[2]};
  for (const std::string& part : std::span(parts).subspan(kWordsBeforeAxes)) {
    const std::string key = lowercase(part.substr(0, part.find(':')));
    const std::string value = part.substr(part.find(':') + 1);
    if (key == "tp") {
      name.tp = located(key, [&] { return parse_size(value); });
    } else if (std::ranges::count(kSettingsInNames, key) > 0) {
      name.settings[key] = value;
    } else {
      name.shape += "/" + part;
    }
  }
  return name;
}

}  // namespace kernelmark::bench
