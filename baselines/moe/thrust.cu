#include "baselines/moe/thrust.h"

#include <utility>

#include "baselines/common/for_each.cuh"
#include "baselines/moe/route_reference.cuh"

namespace kernelmark::baselines {

std::int64_t thrust_moe_route_workspace(const MoeRouteArgs& a) {
  return a.tokens * (1 + a.experts + a.groups) * std::int64_t{sizeof(double)};
}

cudaError_t thrust_moe_route(const MoeRouteArgs& a, Executor executor) {
  if (std::cmp_less(a.options.workspace_bytes, thrust_moe_route_workspace(a))) return cudaErrorInvalidValue;
  const RouteReference route(a);
  auto* const log_sums = static_cast<double*>(a.options.workspace);
  double* const scores = log_sums + a.tokens;
  double* const group_scores = scores + a.tokens * a.experts;
  for_each_index(executor, a.tokens, [=] __host__ __device__(std::int64_t token) {
    log_sums[token] = a.scoring == Scoring::kSoftmax ? route.log_sum_exp(token) : 0;
  });
  for_each_element(executor, a.tokens, a.experts, [=] __host__ __device__(std::int64_t token, std::int64_t expert) {
    scores[token * a.experts + expert] = route.score(token, expert, log_sums[token]);
  });
  for_each_element(executor, a.tokens, a.groups, [=] __host__ __device__(std::int64_t token, std::int64_t group) {
    group_scores[token * a.groups + group] = route.group_score(scores + token * a.experts, group);
  });
  for_each_element(executor, a.tokens, a.experts, [=] __host__ __device__(std::int64_t token, std::int64_t expert) {
    route.place(scores + token * a.experts, group_scores + token * a.groups, static_cast<std::int32_t>(expert),
                a.ids + token * a.top);
  });
  for_each_element(executor, a.tokens, a.top, [=] __host__ __device__(std::int64_t token, std::int64_t j) {
    a.weights[token * a.top + j] =
        static_cast<float>(route.weight(scores + token * a.experts, a.ids + token * a.top, j));
  });
  return cudaSuccess;
}

}  // namespace kernelmark::baselines
