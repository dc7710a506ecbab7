#include <fmt/format.h>
#include <fmt/ranges.h>

#include <utility>

#include "bench/harness/measure/counters.h"
#include "bench/harness/report/format.h"

namespace kernelmark::bench {
namespace {

class CsvFormat final : public Format {
 public:
  CsvFormat(TimeUnit unit, const std::vector<std::string>& own_counters)
      : unit_(std::move(unit)), counters_(kCounterNames.begin(), kCounterNames.end()) {
    counters_.insert(counters_.end(), own_counters.begin(), own_counters.end());
  }

  std::string header(const Json& /*context*/) override {
    return fmt::format(
        "name,iterations,real_time,cpu_time,time_unit,bytes_per_second,items_per_second,label,error_occurred,"
        "error_message,{}\n",
        fmt::join(counters_, ","));
  }

  std::string row(const Row& row) override {
    const auto counter = [&](const std::string& name) {
      const auto found = row.counters.find(name);
      return found == row.counters.end() ? "" : fmt::to_string(found->second);
    };
    const std::string times = row.error || row.type == Row::Type::kCheck
                                  ? ",,,"
                                  : fmt::format("{},{},{},{}", row.iterations, unit_.convert(row, row.real_seconds),
                                                unit_.convert(row, row.cpu_seconds), unit_.name);
    std::string line = fmt::format("{},{},{},,{},{},{}", csv_text(row.full_name()), times, counter("bytes_per_second"),
                                   csv_text(row.label), row.error ? "true" : "", csv_text(row.error.value_or("")));
    for (const std::string& name : counters_) line += "," + counter(name);
    return line + "\n";
  }

 private:
  TimeUnit unit_;
  std::vector<std::string> counters_;
};

}  // namespace

std::string csv_text(const std::string& text) {
  if (text.empty()) return "";
  std::string out = "\"";
  for (const char c : text) out.append(c == '"' ? 2 : 1, c);
  return out + '"';
}

std::unique_ptr<Format> csv_format(const TimeUnit& unit, const std::vector<std::string>& own_counters) {
  return std::make_unique<CsvFormat>(unit, own_counters);
}

}  // namespace kernelmark::bench
