#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

namespace kernelmark::bench {

/// One line of output: a repetition, an aggregate over repetitions, or a check without a time.
struct Row {
  enum class Type { kIteration, kAggregate, kCheck };

  std::string name;  ///< Without "/manual_time" or an aggregate's suffix.
  std::string origin{};
  Type type = Type::kIteration;
  std::int64_t index = 0;  ///< In the plan.
  std::int64_t repetitions = 1;
  std::int64_t repetition_index = 0;
  std::string aggregate{};
  bool is_ratio = false;  ///< As the aggregate "cv": times and counters are then fractions.
  std::int64_t iterations = 0;
  double real_seconds = 0;  ///< Of one launch.
  double cpu_seconds = 0;
  std::string label{};
  std::optional<std::string> error{};
  std::map<std::string, double> counters{};

  /// Google Benchmark's "run_name" and "name".
  [[nodiscard]] std::string run_name() const { return name + "/manual_time"; }
  [[nodiscard]] std::string full_name() const { return run_name() + aggregate_suffix(); }
  [[nodiscard]] std::string aggregate_suffix() const { return aggregate.empty() ? "" : "_" + aggregate; }
};

}  // namespace kernelmark::bench
