#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "bench/harness/launcher.h"
#include "bench/harness/measure/contents.h"
#include "bench/harness/measure/operand_layout.h"
#include "bench/harness/measure/rig.h"

namespace kernelmark::bench {

/// The copies of one problem's operands, carved from the rig's pool and filled. Only one may exist at a time.
class OperandSets {
 public:
  OperandSets(Rig& rig, Problem problem, const std::vector<std::int64_t>& workspace_bytes,
              std::int64_t max_sets = kMaxOperandSets);
  OperandSets(const OperandSets&) = delete;
  OperandSets& operator=(const OperandSets&) = delete;

  [[nodiscard]] Rig& rig() const { return rig_; }
  [[nodiscard]] const Problem& problem() const { return problem_; }
  [[nodiscard]] const OperandLayout& layout() const { return layout_; }

  [[nodiscard]] OperandSet at(std::int64_t set, std::size_t implementation) const;

  /// `count` launches that visit the sets in turn, from `first`.
  [[nodiscard]] std::vector<Call> calls(const Launcher& launcher, std::int64_t first, std::int64_t count) const;

  /// The same launches, ready to run.
  [[nodiscard]] std::unique_ptr<Sequence> record(const Launcher& launcher, std::int64_t first, std::int64_t count,
                                                 bool as_graph) const;

  /// Launches on the first set, outside any graph, so that modules are loaded and libraries have settled.
  void launch_once(const Launcher& launcher) const;

  /// Random values into all that is read, NaN into the outputs, zeros into the workspaces, and the guards round each.
  void reset();

  void restore_in_outs();

  /// Leaves in the cache what the settings want there, and nothing else.
  void prepare_cache();

  /// The set as it was before any launch: its in-out operands are copies, valid until the next call.
  OperandSet before_launch(std::int64_t set, std::size_t implementation);

  /// The first rows of a uniform operand as they were drawn, before the rounding to its dtype.
  void draw_unrounded(std::int64_t set, std::size_t operand, std::int64_t rows, float* out) const;

  /// Describes the first write to a guard or to an input, in any set.
  [[nodiscard]] std::optional<std::string> find_stray_write() const;

 private:
  [[nodiscard]] Region operand_region(std::size_t operand) const;
  [[nodiscard]] Region workspace_region(std::size_t workspace) const;

  Rig& rig_;
  Executor executor_;
  Problem problem_;
  OperandLayout layout_;
  std::byte* pool_;
  std::map<std::size_t, Buffer> uploaded_;  ///< By operand, its given or generated values on the device.
};

}  // namespace kernelmark::bench
