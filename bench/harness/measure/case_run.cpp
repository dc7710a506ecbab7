#include "bench/harness/measure/case_run.h"

#include <nvtx3/nvToolsExt.h>

#include <utility>

#include "bench/harness/measure/verify.h"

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
  const AnyImplementation& chosen = op_.implementations[implementation];
  OperandSet sample = sets_.at(0, implementation);
  sample.options.config = config.get();
  std::vector<Launcher> launchers = chosen.launchers(*case_, sample, sets_.rig().settings().on_gpu());
  for (Launcher& launcher : launchers) {
    launcher.workspace = implementation;
    launcher.config = config;
    if (config) launcher.label = config->to_string();
  }
  Launcher launcher = fastest(sets_, launchers);
  const Expect& expect = chosen.expect ? chosen.expect : op_.expect;
  std::map<std::string, double> reported;
  const Comparison errors =
      bench::verify(sets_, launcher, chosen.precision, [&](const OperandSet& set, Checker& checker) {
        expect(*case_, set, checker);
        reported = checker.reported();
      });
  return {.launcher = std::move(launcher), .errors = errors, .reported = std::move(reported)};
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
