#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "bench/harness/measure/runner.h"
#include "bench/harness/report/format.h"

namespace kernelmark::bench {
namespace {

constexpr std::size_t kLineWidth = 160;
constexpr std::string_view kFigures = " {:>11} {:>8} {:>8} {:>8} {:>6} {:>8}";
constexpr std::string_view kErrorFigure = " {:>8.8}";

/// Continues on indented lines, broken at spaces where there are any.
std::string wrap(std::string text, std::size_t first_width) {
  constexpr std::string_view kIndent = "\n    ";
  std::string out;
  for (std::size_t width = first_width; text.size() > width; width = kLineWidth - kIndent.size()) {
    const std::size_t space = text.rfind(' ', width);
    out.append(text, 0, std::min(space, width)).append(kIndent);
    text.erase(0, space == std::string::npos ? width : space + 1);
  }
  return out + text;
}

class ConsoleFormat final : public Format {
 public:
  ConsoleFormat(TimeUnit unit, std::size_t longest_name, bool color, std::vector<std::string> errors)
      : unit_(std::move(unit)),
        errors_(std::move(errors)),
        figures_width_(titles().size()),
        name_width_(std::clamp<std::size_t>(longest_name, 4, kLineWidth - std::min(figures_width_, kLineWidth / 2))),
        color_(color) {}

  std::string header(const Json& /*context*/) override {
    return name_column("case") + titles() + "\n" + std::string(name_width_ + figures_width_, '-') + "\n";
  }

  std::string row(const Row& row) override {
    // The run's last message counts these.
    if (row.error && row.error->starts_with(kNotRun)) return "";
    const std::string name = name_column(row.name + row.aggregate_suffix());
    if (row.error) {
      const std::string message = wrap(" ERROR: " + *row.error, kLineWidth - name_width_);
      return name + (color_ ? "\033[31m" + message + "\033[0m" : message) + "\n";
    }
    const bool label_fits = !row.label.empty() && name_width_ + figures_width_ + 2 + row.label.size() <= kLineWidth;
    return name + figures(row) + (label_fits ? "  " + row.label : "") + "\n";
  }

 private:
  [[nodiscard]] std::string titles() const {
    std::string line = fmt::format(kFigures, "time " + unit_.name, "GB/s", "TFLOPs", "speedup", "sol", "error");
    for (const std::string& name : errors_) line += fmt::format(kErrorFigure, name.substr(0, name.rfind("_err")));
    return line;
  }

  /// A name that is too long gets lines of its own.
  [[nodiscard]] std::string name_column(const std::string& name) const {
    if (name.size() > name_width_) return wrap(name, kLineWidth) + "\n" + std::string(name_width_, ' ');
    return fmt::format("{:<{}}", name, name_width_);
  }

  [[nodiscard]] std::string figures(const Row& row) const {
    const auto cell = [&](double value, std::string_view format) {
      return row.is_ratio ? fmt::format("{:.1f}%", 100 * value) : fmt::format(fmt::runtime(format), value);
    };
    const auto counter = [&](const std::string& name, std::string_view format) {
      const auto found = row.counters.find(name);
      return found == row.counters.end() ? "-" : cell(found->second, format);
    };
    const double time = unit_.convert(row, row.real_seconds);
    const std::string_view time_format = time < 0.01 && time > 0 ? "{:.2e}" : time < 1e6 ? "{:.3f}" : "{:.0f}";
    std::string line = fmt::format(kFigures, row.type == Row::Type::kCheck ? "-" : cell(time, time_format),
                                   counter("GB/s", "{:.1f}"), counter("TFLOPs", "{:.2f}"), counter("speedup", "{:.2f}"),
                                   counter("sol", "{:.2f}"), counter("rel_err", "{:.1e}"));
    for (const std::string& name : errors_) line += fmt::format(kErrorFigure, counter(name, "{:.1e}"));
    return line;
  }

  TimeUnit unit_;
  std::vector<std::string> errors_;
  std::size_t figures_width_;
  std::size_t name_width_;
  bool color_;
};

}  // namespace

std::unique_ptr<Format> console_format(const TimeUnit& unit, std::size_t longest_name, bool color,
                                       const std::vector<std::string>& errors) {
  return std::make_unique<ConsoleFormat>(unit, longest_name, color, errors);
}

}  // namespace kernelmark::bench
