// The check. docs/measurement.md says what each pass catches.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "bench/harness/measure/batch.h"
#include "bench/harness/measure/checker.h"
#include "bench/harness/measure/checksum.h"
#include "bench/harness/measure/operand_sets.h"

namespace kernelmark::bench {

using Reference = std::function<void(const OperandSet& before_launch, Checker&)>;

/// What the check found on the values that are timed.
struct Accuracy {
  Comparison errors;
  std::map<std::string, double> reported{};  ///< The op's counters that come from its check.
};

/// Checks one launcher, in the way that it is timed. Each pass throws WrongResult, which names it, and may then leave
/// the operands spoilt. Otherwise it leaves the timed values in them. Only the first pass zeroes the workspace.
class Verifier {
 public:
  Verifier(OperandSets& sets, const Launcher& launcher, Precision precision, Reference reference);

  /// Visits every set, and checks every guard, every input, and the first and last sets' outputs. Also throws
  /// CaptureError.
  Accuracy check_timed_values();

  /// Gives every set the values of the first or the last one, and compares them all, launch after launch.
  void check_every_launch();

  void check_hard_values(const CheckPasses& passes);

  /// On sets whose rows are padded.
  void check_strides();

  /// Runs the very launches that were timed, on new values at the same addresses.
  void check_after_timing(Batch& batch);

 private:
  class Visit;

  template <class Values>
  void load(const Values& values) {
    sets_.load(values);
    if (launcher_.prepares_from_values && launcher_.framework) launcher_.framework->forget_values();
  }

  Accuracy visit_timed_values(bool as_graph);
  void compare_unless_known(std::int64_t first, std::int64_t count);
  std::vector<std::int32_t> draw_repeatedly(const Redraws& redraws, const std::function<void()>& launch);
  Accuracy compare(std::int64_t set, const CheckPass* pass = nullptr, std::span<const std::int32_t> draws = {});
  [[nodiscard]] std::uint64_t checksum(std::int64_t set) const;
  void require_no_stray_write() const;

  OperandSets& sets_;
  const Launcher& launcher_;
  Precision precision_;
  Reference reference_;
  bool as_graph_;
  Checksums checksums_;
  /// By OperandSets::draws_of(), the checksum of outputs that the reference has found right.
  std::map<std::vector<std::int64_t>, std::uint64_t> known_;
};

}  // namespace kernelmark::bench
