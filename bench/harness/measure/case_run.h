#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "bench/harness/any_op.h"
#include "bench/harness/measure/verifier.h"

namespace kernelmark::bench {

/// An implementation that has passed its check on a case, and how it is to be timed.
struct Verified {
  Launcher launcher;
  Comparison errors;
  std::int64_t launches = 1;                 ///< Per batch.
  std::map<std::string, double> reported{};  ///< The op's counters that come from its check.
};

/// One case with its operands in the pool. Only one may exist at a time; a Verified outlives it.
class CaseRun {
 public:
  CaseRun(Rig& rig, const AnyOp& op, std::shared_ptr<const Case> c, std::int64_t max_sets);

  [[nodiscard]] const Case& get_case() const { return *case_; }

  /// Picks the implementation's fastest variant and checks it. Throws if it fails, which may leave the operands spoilt.
  Verified verify(std::size_t implementation, const std::shared_ptr<const LaunchConfig>& config = nullptr);

  /// The same with only the check's first pass, for a time that may never count.
  Verified screen(std::size_t implementation, const std::shared_ptr<const LaunchConfig>& config);

  /// The last part of the check, on the batch that was timed.
  void verify_after_timing(const Verified& verified, Batch& batch);

  void reset_operands() { sets_.reset(); }

  std::int64_t choose_launches(const Verified& verified);

  Batch new_batch(const Verified& verified) { return {sets_, verified.launcher, verified.launches}; }

  /// The same one each time.
  Batch& batch(const Verified& verified);

  /// From fresh operands and a prepared cache, inside the NVTX ranges "kernelmark" and `name`.
  void launch_for_profiler(const Verified& verified, const std::string& name);

 private:
  [[nodiscard]] std::vector<Launcher> launchers_on(const OperandSets& sets, std::size_t implementation,
                                                   const std::shared_ptr<const LaunchConfig>& config) const;
  [[nodiscard]] Verifier verifier_on(OperandSets& sets, const Launcher& launcher) const;
  void verify_with_strides(const Launcher& dense);

  const AnyOp& op_;
  std::shared_ptr<const Case> case_;
  OperandSets sets_;
  std::optional<CheckPasses> passes_;  ///< Made when first needed.
  std::map<const Verified*, Batch> batches_;
};

}  // namespace kernelmark::bench
