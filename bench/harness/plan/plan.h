// From a suite to the rows that this program will run. Needs no GPU.
#pragma once

#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "bench/harness/any_op.h"
#include "bench/harness/plan/shard.h"
#include "bench/harness/plan/suite.h"

namespace kernelmark::bench {

/// Google Benchmark appends this to every name, and its filters see it.
inline constexpr std::string_view kManualTimeSuffix = "/manual_time";

/// One implementation on one case.
struct PlannedRow {
  std::string name;
  const AnyOp* op;
  std::shared_ptr<const Case> c;  ///< Shared by the rows of a case, which stand together.
  std::size_t implementation_index;
  bool tuned = false;
  std::shared_ptr<const LaunchConfig> config{};  ///< Of a tuned row, once the GPU is known.
  bool has_reference = true;

  [[nodiscard]] const AnyImplementation& implementation() const { return op->implementations[implementation_index]; }

  /// Of one launch: operands and workspace.
  [[nodiscard]] std::int64_t memory_bytes() const;
};

struct Skip {
  std::string name;  ///< Of a row, or of a whole model.
  std::string reason;
};

struct Plan {
  std::vector<PlannedRow> rows;
  std::vector<Skip> skipped;
  Shard shard;
  /// The model, context and batch of each that a sweep asks for. The rows do not tell: steps share most of their cases.
  std::set<std::tuple<std::string, std::int64_t, std::int64_t>> decode_steps;

  /// Drops the cases of the other shards. A case's rows, run or skipped, stay together.
  void narrow_to(const Shard& part);
};

/// `filter` is as --benchmark_filter's. One that matches none of the suite's rows is an InputError.
/// `with_tuned` gives each implementation that can be tuned a second row.
Plan make_plan(const Suite& suite, const Ops& ops, const std::string& filter, std::vector<std::string>& warnings,
               bool with_tuned = false);

}  // namespace kernelmark::bench
