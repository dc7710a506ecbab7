#include "bench/harness/measure/verifier.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <iterator>
#include <set>
#include <utility>

namespace kernelmark::bench {
namespace {

/// check_every_launch() visits every set, and goes on until it has made this many launches or used this much time.
struct Repeats {
  std::int64_t launches;
  std::chrono::milliseconds time;
};

Repeats repeats_for(const Settings& settings) {
  using std::chrono::milliseconds;
  return settings.check == Check::kFull ? Repeats{4096, milliseconds(400)} : Repeats{256, milliseconds(100)};
}

/// Names the pass in any failure, be it a wrong result, a CUDA error or an exception from Python.
template <class Action>
void in_pass(const std::string& name, const std::string& input, const Action& action) {
  try {
    action();
  } catch (const OutOfRange&) {
    throw;
  } catch (const Declined&) {
    throw;
  } catch (const std::exception& error) {
    throw WrongResult(fmt::format("in the pass '{}' ({}): {}", name, input, error.what()));
  }
}

constexpr const char* kHowToStatePasses =
    ". The op states no passes, so this one is a guess: docs/measurement.md says how to state them";

}  // namespace

/// Launches on some sets in turn, which can be run again and again. One at a time may be open.
class Verifier::Visit {
 public:
  /// Captured before any run: work that escapes the graph runs at capture, and must not count as its result.
  Visit(OperandSets& sets, const Launcher& launcher, std::int64_t first, std::int64_t count, bool as_graph)
      : sets_(sets), framework_(launcher.framework.get()), as_graph_(as_graph) {
    if (framework_ != nullptr && as_graph_) framework_->begin_check();
    sequence_ = sets.record(launcher, first, count, as_graph);
    sets.rig().device().synchronize();
  }

  void run() {
    sets_.rig().note_progress();
    sets_.restore_in_outs();
    sets_.poison_outputs();
    if (framework_ != nullptr) as_graph_ ? framework_->poison_outputs() : framework_->begin_check();
    sequence_->run();
    if (framework_ != nullptr && !as_graph_) framework_->end_check();
  }

  void close() {
    if (framework_ != nullptr && as_graph_) framework_->end_check();
  }

  void run_once() {
    run();
    close();
  }

 private:
  OperandSets& sets_;
  Framework* framework_;
  bool as_graph_;
  std::unique_ptr<Sequence> sequence_;
};

Verifier::Verifier(OperandSets& sets, const Launcher& launcher, Precision precision, Reference reference)
    : sets_(sets),
      launcher_(launcher),
      precision_(precision),
      reference_(std::move(reference)),
      as_graph_(sets.rig().settings().timer == Timer::kBatch && sets.rig().settings().on_gpu()),
      checksums_(sets.rig().device()) {}

Accuracy Verifier::check_timed_values() {
  try {
    return visit_timed_values(as_graph_);
  } catch (const WrongResult& in_graph) {
    if (!as_graph_) throw;
    // A launch on another stream is no error to CUDA: it runs at once, and is missing from the graph. If the result
    // is wrong without a graph too, that is what the user must hear of.
    sets_.reset();
    visit_timed_values(/*as_graph=*/false);
    throw CaptureError(std::string("it is right when launched directly, but from a graph ") + in_graph.what());
  }
}

Accuracy Verifier::visit_timed_values(bool as_graph) {
  const auto visit = [&](std::int64_t first, std::int64_t count) {
    Visit(sets_, launcher_, first, count, as_graph).run_once();
    require_no_stray_write();
  };
  sets_.zero_workspace(launcher_.workspace);
  sets_.launch_once(launcher_);
  const std::int64_t count = sets_.layout().sets;
  if (!sets_.share_outputs()) visit(0, count);

  Accuracy total;
  for (const std::int64_t set : std::set<std::int64_t>{0, count - 1}) {
    if (sets_.share_outputs()) visit(set, 1);
    Accuracy one = compare(set);
    total = {Merge{}(total.errors, one.errors), std::move(one.reported)};
    known_[sets_.draws_of(set)] = checksum(set);
  }
  return total;
}

void Verifier::check_every_launch() {
  const std::int64_t count = sets_.layout().sets;
  const Repeats repeats = repeats_for(sets_.rig().settings());
  load(Contents::kFirstOrLast);
  in_pass("every launch", "each set holds the values of the first or the last", [&] {
    std::optional<Visit> all;
    if (!sets_.share_outputs()) all.emplace(sets_, launcher_, 0, count, as_graph_);
    const auto end = std::chrono::steady_clock::now() + repeats.time;
    std::int64_t launches = 0;
    do {
      for (std::int64_t set = 0; set < count; set += all ? count : 1) {
        all ? all->run() : Visit(sets_, launcher_, set, 1, /*as_graph=*/false).run_once();
        compare_unless_known(set, all ? count : 1);
      }
      launches += count;
    } while (launches < repeats.launches && std::chrono::steady_clock::now() < end);
    if (all) all->close();
    require_no_stray_write();
  });
  load(Contents::kTimed);
}

void Verifier::check_hard_values(const CheckPasses& passes) {
  if (passes.empty()) return;
  std::optional<Visit> shared;
  if (!launcher_.prepares_from_values) shared.emplace(sets_, launcher_, 0, 1, as_graph_);
  const auto launch = [&] { shared ? shared->run() : Visit(sets_, launcher_, 0, 1, as_graph_).run_once(); };
  for (const CheckPass& pass : passes) {
    load(pass);
    try {
      in_pass(pass.name, pass.input, [&] {
        std::vector<std::int32_t> draws;
        if (pass.redraws) {
          draws = draw_repeatedly(*pass.redraws, launch);
        } else {
          launch();
        }
        require_no_stray_write();
        compare(0, &pass, draws);
      });
    } catch (const OutOfRange&) {
      continue;
    } catch (const WrongResult& wrong) {
      throw WrongResult(wrong.what() + std::string(pass.is_guess ? kHowToStatePasses : ""));
    }
  }
  if (shared) in_pass("hard values", "any of them", [&] { shared->close(); });
  load(Contents::kTimed);
}

std::vector<std::int32_t> Verifier::draw_repeatedly(const Redraws& redraws, const std::function<void()>& launch) {
  const OperandSet set = sets_.at(0, launcher_.workspace);
  const auto* const output = static_cast<const std::int32_t*>(set[redraws.output]);
  std::vector<std::int32_t> draws;
  for (std::int64_t i = 0; i < redraws.launches; ++i) {
    sets_.redraw(redraws.input, i);
    launch();
    std::ranges::copy(download(sets_.rig().device().executor(), output, set.operand(redraws.output).cols),
                      std::back_inserter(draws));
  }
  return draws;
}

void Verifier::check_strides() {
  std::vector<std::string> strides;
  for (const Operand& operand : sets_.problem().operands) {
    if (operand.padding > 0 && sets_.problem().is_seen_by(launcher_.workspace, operand))
      strides.push_back(fmt::format("{} has a row stride of {}", operand.name, operand.stride()));
  }
  in_pass("row strides", fmt::to_string(fmt::join(strides, ", ")), [&] { visit_timed_values(as_graph_); });
}

void Verifier::check_after_timing(Batch& batch) {
  load(Contents::kFresh);
  in_pass("after timing", "new values at the same addresses, and the workspace as it was left", [&] {
    const std::int64_t count = sets_.share_outputs() ? 1 : std::min(batch.launches(), sets_.layout().sets);
    // A batch that comes back to an in-out operand finds its own results there, which no reference states.
    const bool compounds = sets_.problem().bytes_of(OperandKind::kInOut) > 0 && batch.launches() > count;
    if (compounds || launcher_.prepares_from_values) {
      Visit(sets_, launcher_, 0, count, as_graph_).run_once();
    } else {
      sets_.poison_outputs();
      if (launcher_.framework) launcher_.framework->poison_held_outputs();
      batch.run();
      if (launcher_.framework) launcher_.framework->deliver_held_outputs();
    }
    require_no_stray_write();
    compare_unless_known(0, count);
  });
  load(Contents::kTimed);
}

/// A kernel whose bits differ from launch to launch, as with atomics, takes the reference each time.
void Verifier::compare_unless_known(std::int64_t first, std::int64_t count) {
  const std::vector<std::uint64_t> sums = checksums_.of(sets_.outputs_from(first), count);
  for (std::int64_t i = 0; i < count; ++i) {
    const std::vector<std::int64_t> draws = sets_.draws_of(first + i);
    if (const auto known = known_.find(draws); known != known_.end() && known->second == sums[i]) continue;
    compare(first + i);
    known_[draws] = sums[i];
  }
}

Accuracy Verifier::compare(std::int64_t set, const CheckPass* pass, std::span<const std::int32_t> draws) {
  sets_.rig().note_progress();
  Checker checker(
      sets_.rig().device(), sets_.at(set, launcher_.workspace), set, precision_,
      [&](std::size_t operand, std::int64_t rows, float* out) { sets_.draw_unrounded(set, operand, rows, out); });
  if (!sets_.holds_timed_values()) checker.begin_untimed_pass(pass, draws);
  reference_(sets_.before_launch(set, launcher_.workspace), checker);
  return {checker.result(), checker.reported()};
}

std::uint64_t Verifier::checksum(std::int64_t set) const { return checksums_.of(sets_.outputs_from(set), 1).front(); }

void Verifier::require_no_stray_write() const {
  if (const auto stray = sets_.find_stray_write()) throw WrongResult(*stray);
}

}  // namespace kernelmark::bench
