#include "bench/harness/measure/verify.h"

#include <set>

namespace kernelmark::bench {
namespace {

Comparison check(OperandSets& sets, const Launcher& launcher, Precision precision, const Reference& reference,
                 bool as_graph) {
  Device& device = sets.rig().device();
  Framework* const framework = launcher.framework.get();
  const auto visit = [&](std::int64_t first, std::int64_t count) {
    if (framework != nullptr) framework->begin_check();
    // Captured before the reset: work that escapes the graph runs at capture, and must not count as its result.
    const auto sequence = sets.record(launcher, first, count, as_graph);
    device.synchronize();
    sets.reset();
    if (framework != nullptr) framework->poison_outputs();
    sequence->run();
    if (framework != nullptr) framework->end_check();
    if (const auto stray = sets.find_stray_write()) throw WrongResult(*stray);
  };

  sets.launch_once(launcher);
  // Where sets share their outputs, each visit overwrites the last, so each checked set gets a run of its own.
  const bool disjoint = sets.layout().shared_bytes == 0;
  if (disjoint) visit(0, sets.layout().sets);

  Comparison total;
  for (const std::int64_t set : std::set<std::int64_t>{0, sets.layout().sets - 1}) {
    if (!disjoint) visit(set, 1);
    Checker checker(
        device, sets.at(set, launcher.workspace), set, precision,
        [&](std::size_t operand, std::int64_t rows, float* out) { sets.draw_unrounded(set, operand, rows, out); });
    reference(sets.before_launch(set, launcher.workspace), checker);
    total = Merge{}(total, checker.result());
  }
  return total;
}

}  // namespace

Comparison verify(OperandSets& sets, const Launcher& launcher, Precision precision, const Reference& reference) {
  const Settings& settings = sets.rig().settings();
  const bool as_graph = settings.timer == Timer::kBatch && settings.on_gpu();
  try {
    return check(sets, launcher, precision, reference, as_graph);
  } catch (const WrongResult& in_graph) {
    if (!as_graph) throw;
    // A launch on another stream is no error to CUDA: it runs at once, and is missing from the graph. If the result
    // is wrong without a graph too, that is what the user must hear of.
    sets.reset();
    check(sets, launcher, precision, reference, /*as_graph=*/false);
    throw CaptureError(std::string("it is right when launched directly, but from a graph ") + in_graph.what());
  }
}

}  // namespace kernelmark::bench
