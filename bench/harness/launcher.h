// An implementation with its argument type erased, so that the harness is compiled once for all ops.
#pragma once

#include <cuda_runtime_api.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "baselines/common/variant.h"
#include "bench/harness/framework.h"
#include "bench/harness/problem.h"

namespace kernelmark::bench {

using baselines::host_variant;
using baselines::Launch;
using baselines::Variant;

/// One launch, its arguments bound.
using Call = std::function<cudaError_t(cudaStream_t)>;

struct Launcher {
  std::string label;
  std::function<Call(const OperandSet&)> bind;
  std::size_t workspace = 0;  ///< Which implementation's workspace, and own operands, it gets.
  std::shared_ptr<const LaunchConfig> config{};
  std::shared_ptr<Framework> framework{};  ///< Null for a plain launch.
  bool prepares_from_values = false;       ///< See Implementation.
};

/// `make_args` turns an OperandSet into Args.
template <class Args, class MakeArgs>
std::vector<Launcher> make_launchers(const std::vector<Variant<Args>>& variants, const MakeArgs& make_args) {
  std::vector<Launcher> launchers;
  launchers.reserve(variants.size());
  for (const Variant<Args>& variant : variants) {
    launchers.push_back({variant.label, [launch = variant.launch, make_args](const OperandSet& set) -> Call {
                           return [launch, args = make_args(set)](cudaStream_t stream) { return launch(args, stream); };
                         }});
  }
  return launchers;
}

}  // namespace kernelmark::bench
