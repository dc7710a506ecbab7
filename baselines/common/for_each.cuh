#pragma once

// Not <thrust/execution_policy.h>, which brings every algorithm and doubles the time to compile.
#include <thrust/detail/seq.h>
#include <thrust/for_each.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/system/cuda/execution_policy.h>

#include <cstdint>

#include "baselines/common/executor.h"

namespace kernelmark::baselines {

/// Calls `action(policy)` with the executor's Thrust policy. On a GPU it waits only where a result must reach the host.
template <class Action>
auto with_policy(Executor executor, const Action& action) {
  return executor.on_gpu ? action(thrust::cuda::par_nosync.on(executor.stream)) : action(thrust::seq);
}

/// body(0), ..., body(count - 1) in any order. Can be captured in a graph.
template <class Body>
void for_each_index(Executor executor, std::int64_t count, const Body& body) {
  with_policy(executor, [&](auto policy) {
    thrust::for_each_n(policy, thrust::counting_iterator<std::int64_t>(0), count, body);
  });
}

template <class Body>
struct ByRowAndColumn {
  Body body;
  std::int64_t cols;

  __host__ __device__ void operator()(std::int64_t i) const { body(i / cols, i % cols); }
};

/// The same for body(row, col).
template <class Body>
void for_each_element(Executor executor, std::int64_t rows, std::int64_t cols, const Body& body) {
  for_each_index(executor, rows * cols, ByRowAndColumn<Body>{body, cols});
}

}  // namespace kernelmark::baselines
