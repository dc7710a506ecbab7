#include "baselines/delta_net/thrust.h"

#include <cmath>
#include <utility>

#include "baselines/common/elements.cuh"
#include "baselines/common/reduce.cuh"

namespace kernelmark::baselines {
namespace {

__host__ __device__ float logistic(float x) { return 1 / (1 + expf(-x)); }

__host__ __device__ float softplus(float x) { return fmaxf(x, 0) + log1pf(expf(-fabsf(x))); }

/// Updates one column of one head's state, and returns its output.
__host__ __device__ float update_column(const GatedDeltaArgs& a, std::int64_t sequence, std::int64_t head,
                                        std::int64_t col) {
  const Elements q{a.dtype, a.q, a.q_stride};
  const Elements k{a.dtype, a.k, a.k_stride};
  const std::int64_t first = head / (a.v_heads / a.k_heads) * a.dim;
  float* const column = a.state + (a.slots[sequence] * a.v_heads + head) * a.dim * a.v_dim + col;

  float q_squares = 0;
  float k_squares = 0;
  float recalled = 0;
  for (std::int64_t i = 0; i < a.dim; ++i) {
    q_squares += q(sequence, first + i) * q(sequence, first + i);
    k_squares += k(sequence, first + i) * k(sequence, first + i);
    recalled += k(sequence, first + i) * column[i * a.v_dim];
  }
  const float k_scale = 1 / sqrtf(k_squares + a.eps);
  const float step = softplus(load(a.dtype, a.a, sequence * a.a_stride + head) + a.dt_bias[head]);
  const float decay = expf(-expf(a.a_log[head]) * step);
  const float beta = logistic(load(a.dtype, a.b, sequence * a.b_stride + head));
  const float delta =
      (load(a.dtype, a.v, sequence * a.v_stride + head * a.v_dim + col) - decay * k_scale * recalled) * beta;

  float y = 0;
  for (std::int64_t i = 0; i < a.dim; ++i) {
    const float updated = decay * column[i * a.v_dim] + k(sequence, first + i) * k_scale * delta;
    column[i * a.v_dim] = updated;
    y += q(sequence, first + i) * updated;
  }
  return y / sqrtf((q_squares + a.eps) * static_cast<float>(a.dim));
}

}  // namespace

cudaError_t thrust_causal_conv1d(const CausalConv1dArgs& a, Executor executor) {
  const Elements weight{a.dtype, a.weight, a.width};
  for_each_element(executor, a.batch, a.channels, [=] __host__ __device__(std::int64_t sequence, std::int64_t channel) {
    const std::int64_t slot = a.slots[sequence];
    float sum = 0;
    for (std::int64_t tap = 0; slot >= 0 && tap < a.width; ++tap) {
      const std::int64_t at = (slot * (a.width - 1) + tap) * a.channels + channel;
      const float value =
          tap + 1 < a.width ? load(a.dtype, a.state, at) : load(a.dtype, a.x, sequence * a.x_stride + channel);
      if (tap > 0) store(a.dtype, a.state, at - a.channels, value);
      sum += weight(channel, tap) * value;
    }
    store(a.dtype, a.y, sequence * a.y_stride + channel, sum * logistic(sum));
  });
  return cudaSuccess;
}

cudaError_t thrust_gated_delta(const GatedDeltaArgs& a, Executor executor) {
  for_each_element(executor, a.batch, a.v_heads * a.v_dim,
                   [=] __host__ __device__(std::int64_t sequence, std::int64_t i) {
                     const float y = a.slots[sequence] < 0 ? 0 : update_column(a, sequence, i / a.v_dim, i % a.v_dim);
                     store(a.dtype, a.y, sequence * a.y_stride + i, y);
                   });
  return cudaSuccess;
}

std::int64_t thrust_gated_norm_workspace(std::int64_t tokens, std::int64_t heads, std::int64_t dim) {
  return (tokens * heads + reduction_scratch(tokens * heads, dim)) * std::int64_t{sizeof(float)};
}

cudaError_t thrust_gated_norm(const GatedNormArgs& a, Executor executor) {
  if (std::cmp_less(a.options.workspace_bytes, thrust_gated_norm_workspace(a.tokens, a.heads, a.dim)))
    return cudaErrorInvalidValue;
  const std::int64_t lines = a.tokens * a.heads;
  float* const scales = static_cast<float*>(a.options.workspace);
  const Elements x{a.dtype, a.x, a.x_stride};
  const Elements gate{a.dtype, a.gate, a.gate_stride};

  reduce_lines<Sum>(
      executor, Lines::kRows, lines, a.dim, scales + lines,
      [=] __host__ __device__(std::int64_t line, std::int64_t i) {
        const float value = x(line / a.heads, line % a.heads * a.dim + i);
        return value * value;
      },
      [=] __host__ __device__(std::int64_t line, float sum) {
        scales[line] = 1 / sqrtf(sum / static_cast<float>(a.dim) + a.eps);
      });
  for_each_element(executor, a.tokens, a.heads * a.dim, [=] __host__ __device__(std::int64_t token, std::int64_t col) {
    const float normalized =
        x(token, col) * scales[token * a.heads + col / a.dim] * load(a.dtype, a.weight, col % a.dim);
    store(a.dtype, a.y, token * a.y_stride + col, normalized * gate(token, col) * logistic(gate(token, col)));
  });
  return cudaSuccess;
}

}  // namespace kernelmark::baselines
