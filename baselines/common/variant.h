#pragma once

#include <cuda_runtime_api.h>

#include <functional>
#include <string>
#include <utility>
#include <vector>

namespace kernelmark::baselines {

/// What every implementation of an op is: its arguments and a stream in, work queued, a status out.
template <class Args>
using Launch = std::function<cudaError_t(const Args&, cudaStream_t)>;

/// One of several ways in which an implementation can serve a problem, such as a cuBLASLt algorithm.
template <class Args>
struct Variant {
  std::string label;
  Launch<Args> launch;
};

/// A host function as the only variant of an implementation.
template <class Args>
std::vector<Variant<Args>> host_variant(std::function<void(const Args&)> run) {
  return {{"", [run = std::move(run)](const Args& args, cudaStream_t /*stream*/) {
             run(args);
             return cudaSuccess;
           }}};
}

/// The same variants for other arguments, which `convert` turns into theirs.
template <class Args, class Inner, class Convert>
std::vector<Variant<Args>> adapted(const std::vector<Variant<Inner>>& variants, const Convert& convert) {
  std::vector<Variant<Args>> out;
  out.reserve(variants.size());
  for (const Variant<Inner>& variant : variants) {
    out.push_back({variant.label, [launch = variant.launch, convert](const Args& args, cudaStream_t stream) {
                     return launch(convert(args), stream);
                   }});
  }
  return out;
}

}  // namespace kernelmark::baselines
