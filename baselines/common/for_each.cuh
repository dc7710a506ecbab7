#pragma once

#include <thrust/execution_policy.h>
#include <thrust/for_each.h>
#include <thrust/iterator/counting_iterator.h>

#include <cstdint>

#include "baselines/common/executor.h"

namespace kernelmark::baselines {

/// Calls `action(policy)` with the executor's Thrust policy. On a GPU it waits only where a result must reach the host.
template <class Action>
auto with_policy(Executor executor, const Action& action) {
  return executor.on_gpu ? action(thrust::cuda::par_nosync.on(executor.stream)) : action(thrust::host);
}

/// body(0), ..., body(count - 1) in any order. Can be captured in a graph.
template <class Body>
void for_each_index(Executor executor, std::int64_t count, const Body& body) {
  with_policy(executor, [&](auto policy) {
    thrust::for_each_n(policy, thrust::counting_iterator<std::int64_t>(0), count, body);
  });
}

}  // namespace kernelmark::baselines
