#include "bench/harness/measure/case_run.h"

#include <nvtx3/nvToolsExt.h>

#include <algorithm>
#include <utility>

namespace kernelmark::bench {
namespace {

class NvtxRange {
 public:
  explicit NvtxRange(const std::string& name) { nvtxRangePushA(name.c_str()); }
  NvtxRange(const NvtxRange&) = delete;
  NvtxRange& operator=(const NvtxRange&) = delete;
  ~NvtxRange() { nvtxRangePop(); }
};

}  // namespace

CaseRun::CaseRun(Rig& rig, const AnyOp& op, std::shared_ptr<const Case> c, std::int64_t max_sets)
    : op_(op),
      case_(std::move(c)),
      sets_(rig, op.all_operands_for(*case_, rig.settings().on_gpu()),
            op.workspaces_for(*case_, rig.settings().on_gpu()), max_sets) {}

Verified CaseRun::verify(std::size_t implementation, const std::shared_ptr<const LaunchConfig>& config) {
  Launcher launcher = fastest(sets_, launchers_on(sets_, implementation, config));
  Verifier verifier = verifier_on(sets_, launcher);
  Accuracy accuracy = verifier.check_timed_values();
  verifier.check_every_launch();

  if (!passes_) passes_ = op_.check_passes_for(*case_);
  const bool are_guesses = !op_.check_passes;
  if (!are_guesses || op_.implementations[implementation].origin != Origin::kBaseline)
    verifier.check_hard_values(*passes_);
  if (sets_.rig().settings().check == Check::kFull) verify_with_strides(launcher);
  return {.launcher = std::move(launcher), .errors = accuracy.errors, .reported = std::move(accuracy.reported)};
}

Verified CaseRun::screen(std::size_t implementation, const std::shared_ptr<const LaunchConfig>& config) {
  Launcher launcher = fastest(sets_, launchers_on(sets_, implementation, config));
  const Accuracy accuracy = verifier_on(sets_, launcher).check_timed_values();
  return {.launcher = std::move(launcher), .errors = accuracy.errors};
}

void CaseRun::verify_after_timing(const Verified& verified, Batch& batch) {
  verifier_on(sets_, verified.launcher).check_after_timing(batch);
}

std::vector<Launcher> CaseRun::launchers_on(const OperandSets& sets, std::size_t implementation,
                                            const std::shared_ptr<const LaunchConfig>& config) const {
  OperandSet sample = sets.at(0, implementation);
  sample.options.config = config.get();
  std::vector<Launcher> launchers =
      op_.implementations[implementation].launchers(*case_, sample, sets.rig().settings().on_gpu());
  for (Launcher& launcher : launchers) {
    launcher.workspace = implementation;
    launcher.config = config;
    if (config) launcher.label = config->to_string();
  }
  return launchers;
}

Verifier CaseRun::verifier_on(OperandSets& sets, const Launcher& launcher) const {
  const AnyImplementation& chosen = op_.implementations[launcher.workspace];
  const Expect& expect = chosen.expect ? chosen.expect : op_.expect;
  return {sets, launcher, chosen.precision,
          [this, &expect](const OperandSet& set, Checker& checker) { expect(*case_, set, checker); }};
}

void CaseRun::verify_with_strides(const Launcher& dense) {
  const bool on_gpu = sets_.rig().settings().on_gpu();
  const std::optional<Problem> padded = op_.padded_operands_for(*case_, on_gpu);
  if (!padded) return;
  OperandSets sets(sets_.rig(), *padded, op_.workspaces_for(*case_, on_gpu), 1, OperandSets::Memory::kOwn);
  // A variant may be bound to its sample's strides, and a library may offer other variants for these.
  const std::vector<Launcher> launchers = launchers_on(sets, dense.workspace, dense.config);
  if (launchers.empty()) throw WrongResult("it offers no way to run operands with padded rows");
  const auto same = std::ranges::find(launchers, dense.label, &Launcher::label);
  verifier_on(sets, same != launchers.end() ? *same : launchers.front()).check_strides();
}

std::int64_t CaseRun::choose_launches(const Verified& verified) {
  return bench::choose_launches(sets_, verified.launcher);
}

Batch& CaseRun::batch(const Verified& verified) {
  return batches_.try_emplace(&verified, sets_, verified.launcher, verified.launches).first->second;
}

void CaseRun::launch_for_profiler(const Verified& verified, const std::string& name) {
  const Call in_ranges = [&, call = sets_.calls(verified.launcher, 0, 1).front()](cudaStream_t stream) {
    // ncu reads '/' in --nvtx-include as nesting, so the outer range has a plain name to select by.
    const NvtxRange outer("kernelmark");
    const NvtxRange inner(name);
    return call(stream);
  };
  sets_.restore_in_outs();
  sets_.prepare_cache();
  sets_.rig().device().record({in_ranges}, /*as_graph=*/false)->run();
}

}  // namespace kernelmark::bench
