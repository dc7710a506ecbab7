#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "bench/harness/check_pass.h"
#include "bench/harness/launcher.h"
#include "bench/harness/measure/contents.h"
#include "bench/harness/measure/operand_layout.h"
#include "bench/harness/measure/rig.h"

namespace kernelmark::bench {

/// Which values the sets hold.
enum class Contents {
  kTimed,        ///< Each has its own.
  kFirstOrLast,  ///< Each has the timed values of the first set or of the last.
  kFresh,        ///< All have the same, which no set has had before.
};

/// The copies of one problem's operands, filled. Only one at a time may be carved from the rig's pool.
class OperandSets {
 public:
  enum class Memory { kPool, kOwn };

  OperandSets(Rig& rig, Problem problem, const std::vector<std::int64_t>& workspace_bytes,
              std::int64_t max_sets = kMaxOperandSets, Memory memory = Memory::kPool);
  OperandSets(const OperandSets&) = delete;
  OperandSets& operator=(const OperandSets&) = delete;

  [[nodiscard]] Rig& rig() const { return rig_; }
  [[nodiscard]] const Problem& problem() const { return problem_; }
  [[nodiscard]] const OperandLayout& layout() const { return layout_; }

  /// Whether a launch on one set overwrites the results of another.
  [[nodiscard]] bool share_outputs() const { return layout_.shared_bytes > 0; }

  [[nodiscard]] OperandSet at(std::int64_t set, std::size_t implementation) const;

  /// `count` launches that visit the sets in turn, from `first`.
  [[nodiscard]] std::vector<Call> calls(const Launcher& launcher, std::int64_t first, std::int64_t count) const;

  /// The same launches, ready to run.
  [[nodiscard]] std::unique_ptr<Sequence> record(const Launcher& launcher, std::int64_t first, std::int64_t count,
                                                 bool as_graph) const;

  /// Launches on the first set, outside any graph, so that modules are loaded and libraries have settled.
  void launch_once(const Launcher& launcher) const;

  /// The timed values into all that is read, NaN into the outputs, zeros into the workspaces, and all the guards.
  void reset();

  /// Rewrites what is read, and nothing else.
  void load(Contents contents);

  /// Changes the timed values of the first set. Until the next load(), the members here see only that set.
  void load(const CheckPass& pass);

  /// After load(pass): gives that operand its `draw`th values, which no set has had otherwise.
  void redraw(std::string_view name, std::int64_t draw);

  [[nodiscard]] bool holds_timed_values() const { return contents_ == Contents::kTimed && !first_set_only_; }

  /// Equal for two sets exactly if they hold the same values, whatever load(Contents) came between.
  [[nodiscard]] std::vector<std::int64_t> draws_of(std::int64_t set) const;

  void restore_in_outs();
  void poison_outputs();
  void zero_workspace(std::size_t implementation);

  /// Leaves in the cache what the settings want there, and nothing else.
  void prepare_cache();

  /// The set as it was before any launch: its in-out operands are copies, valid until the next call.
  OperandSet before_launch(std::int64_t set, std::size_t implementation);

  /// The first rows of a uniform operand as they were drawn, before the rounding to its dtype.
  void draw_unrounded(std::int64_t set, std::size_t operand, std::int64_t rows, float* out) const;

  /// The operands that a launch writes, from that set on.
  [[nodiscard]] std::vector<Region> outputs_from(std::int64_t set) const;

  /// Describes the first write to a guard, to the padding of a row or to an input, in any set.
  [[nodiscard]] std::optional<std::string> find_stray_write() const;

 private:
  /// A Change, where the executor can read it.
  struct LoadedChange {
    Twist twist;
    std::optional<Values> values;
    const std::int32_t* given = nullptr;
    std::optional<Draws> draws;
    std::vector<Buffer> buffers;
  };

  void fill(std::size_t operand);
  /// If any weights were filled since it last ran.
  void repack();
  [[nodiscard]] Draws draws(std::size_t operand) const;
  [[nodiscard]] Region operand_region(std::size_t operand) const;
  [[nodiscard]] Region workspace_region(std::size_t workspace) const;

  Rig& rig_;
  Executor executor_;
  Problem problem_;
  OperandLayout layout_;
  Buffer own_memory_;
  std::byte* pool_;
  std::map<std::size_t, Buffer> uploaded_;  ///< By operand, its given or generated values on the device.
  Contents contents_ = Contents::kTimed;
  bool first_set_only_ = false;
  bool must_repack_ = false;
  std::map<std::size_t, LoadedChange> changes_;  ///< By operand.
};

}  // namespace kernelmark::bench
