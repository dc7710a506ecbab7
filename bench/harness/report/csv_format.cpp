#include <fmt/format.h>
#include <fmt/ranges.h>

#include <utility>

#include "bench/harness/measure/counters.h"
#include "bench/harness/report/format.h"

namespace kernelmark::bench {
namespace {

std::string text_cell(const std::string& text) {
  if (text.empty()) return "";
  std::string out = "\"";
  for (const char c : text) out.append(c == '"' ? 2 : 1, c);
  return out + '"';
}

class CsvFormat final : public Format {
 public:
  explicit CsvFormat(TimeUnit unit) : unit_(std::move(unit)) {}

  std::string header(const Json& /*context*/) override {
    return fmt::format(
        "name,iterations,real_time,cpu_time,time_unit,bytes_per_second,items_per_second,label,error_occurred,"
        "error_message,{}\n",
        fmt::join(kCounterNames, ","));
  }

  std::string row(const Row& row) override {
    const auto counter = [&](std::string_view name) {
      const auto found = row.counters.find(std::string(name));
      return found == row.counters.end() ? "" : fmt::to_string(found->second);
    };
    const std::string times = row.error || row.type == Row::Type::kCheck
                                  ? ",,,"
                                  : fmt::format("{},{},{},{}", row.iterations, unit_.convert(row, row.real_seconds),
                                                unit_.convert(row, row.cpu_seconds), unit_.name);
    std::string line = fmt::format("{},{},{},,{},{},{}", text_cell(row.full_name()), times, counter("bytes_per_second"),
                                   text_cell(row.label), row.error ? "true" : "", text_cell(row.error.value_or("")));
    for (const std::string_view name : kCounterNames) line += "," + counter(name);
    return line + "\n";
  }

 private:
  TimeUnit unit_;
};

}  // namespace

std::unique_ptr<Format> csv_format(const TimeUnit& unit) { return std::make_unique<CsvFormat>(unit); }

}  // namespace kernelmark::bench
