#pragma once

#include <optional>
#include <regex>
#include <string>

#include "bench/harness/plan/plan.h"
#include "bench/model/input_error.h"

namespace kernelmark::bench {

/// Google Benchmark's filter: a POSIX extended regex, searched for; a leading '-' negates it; "all" passes everything.
/// The harness applies it itself, because only then can it tell a bad regex or an empty selection from success.
class NameFilter {
 public:
  explicit NameFilter(const std::string& filter) : negated_(filter.starts_with('-')) {
    if (filter.empty() || filter == "all") return;
    try {
      regex_.emplace(filter.substr(negated_ ? 1 : 0), std::regex::extended);
    } catch (const std::regex_error& error) {
      throw InputError("--benchmark_filter: " + quote(filter) + " is not a valid regular expression: " + error.what());
    }
  }

  /// `name` may match as the console shows it, or with the suffix that files show.
  [[nodiscard]] bool passes(const std::string& name) const {
    if (!regex_) return true;
    return (std::regex_search(name + std::string(kManualTimeSuffix), *regex_) || std::regex_search(name, *regex_)) !=
           negated_;
  }

 private:
  bool negated_;
  std::optional<std::regex> regex_;
};

}  // namespace kernelmark::bench
