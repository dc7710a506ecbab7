// A decode step's gated delta nets in float64.
#pragma once

#include "bench/step/reference_rows.cuh"
#include "kernelmark/delta_net.h"

namespace kernelmark::bench::step_reference {

/// What the new states follow from, of all layers: the states themselves would take too much memory in float64.
struct DeltaUpdates {
  DeltaNet net;
  Rows inputs;  ///< Of the convolution. In each of these, one layer's sequences follow another's.
  Rows keys;
  Rows decays;
  Rows deltas;

  DeltaUpdates(const Step& s, const DeltaLayer& l)
      : net(l.net),
        inputs(for_all(s, l, l.channels())),
        keys(for_all(s, l, l.key_cols())),
        decays(for_all(s, l, net.v_heads)),
        deltas(for_all(s, l, l.value_cols())) {}

  [[nodiscard]] DeltaUpdates from_row(std::int64_t row) const {
    DeltaUpdates rest = *this;
    for (Rows* rows : {&rest.inputs, &rest.keys, &rest.decays, &rest.deltas}) rows->data = (*rows)[row];
    return rest;
  }

  [[nodiscard]] __host__ __device__ std::int64_t key_col(std::int64_t head, std::int64_t i) const {
    return head / (net.v_heads / net.k_heads) * net.k_dim + i;
  }

  /// Of element [i, col] of a head's state.
  [[nodiscard]] __host__ __device__ double updated(double old, std::int64_t b, std::int64_t head, std::int64_t i,
                                                   std::int64_t col) const {
    return decays[b][head] * old + keys[b][key_col(head, i)] * deltas[b][head * net.v_dim + col];
  }

 private:
  static Rows for_all(const Step& s, const DeltaLayer& l, std::int64_t cols) {
    return {s.check.scratch<double>(*l.state.parts * s.layout.batch * cols), cols};
  }
};

inline Rows convolve(const Step& s, const DeltaLayer& l, Rows x) {
  const std::int64_t past = l.net.conv_width - 1;
  const baselines::MatrixView weight = s.view(l.conv_weight, past + 1);
  const baselines::MatrixView state = s.view(l.conv_state, l.channels());
  return compute(s, l.channels(), [=] __host__ __device__(std::int64_t b, std::int64_t channel) {
    double sum = weight(channel, past) * x[b][channel];
    for (std::int64_t tap = 0; tap < past; ++tap) sum += weight(channel, tap) * state(b * past + tap, channel);
    return sum * sigmoid(sum);
  });
}

inline Rows unit_heads(const Step& s, Rows x, const DeltaNet& net, Rows y) {
  const Rows squares = sums_of_squares(s, x, net.k_heads, net.k_dim);
  const double eps = GatedDeltaArgs{}.eps;
  return assign(s, y, [=] __host__ __device__(std::int64_t b, std::int64_t col) {
    return x[b][col] / sqrt(squares[b][col / net.k_dim] + eps);
  });
}

inline Rows forward(const Step& s, const DeltaLayer& l, Rows x, const DeltaUpdates& all) {
  const DeltaNet net = l.net;
  const DeltaUpdates u = all.from_row(l.state.index * s.layout.batch);
  const Rows qkvz = project(s, l.qkvz, x);
  const Rows ba = project(s, l.ba, x);
  assign(s, u.inputs, [=] __host__ __device__(std::int64_t b, std::int64_t col) { return qkvz[b][col]; });
  const Rows qkv = convolve(s, l, qkvz);
  const Rows q = unit_heads(s, qkv, net, s.rows(l.key_cols()));
  const Rows k = unit_heads(s, qkv.from(l.key_cols()), net, u.keys);
  const Rows v = qkv.from(2 * l.key_cols());

  const baselines::MatrixView a_log = s.view(l.a_log);
  const baselines::MatrixView dt_bias = s.view(l.dt_bias);
  assign(s, u.decays, [=] __host__ __device__(std::int64_t b, std::int64_t head) {
    return exp(-exp(a_log(0, head)) * log1p(exp(ba[b][net.v_heads + head] + dt_bias(0, head))));
  });
  const auto* const states = static_cast<const float*>(l.state.in(s.set));
  const auto old = [=] __host__ __device__(std::int64_t b, std::int64_t col, std::int64_t i) {
    return states[((b * net.v_heads + col / net.v_dim) * net.k_dim + i) * net.v_dim + col % net.v_dim];
  };
  assign(s, u.deltas, [=] __host__ __device__(std::int64_t b, std::int64_t col) {
    const std::int64_t head = col / net.v_dim;
    double recalled = 0;
    for (std::int64_t i = 0; i < net.k_dim; ++i) recalled += k[b][u.key_col(head, i)] * old(b, col, i);
    return (v[b][col] - u.decays[b][head] * recalled) * sigmoid(ba[b][head]);
  });
  const Rows read = compute(s, l.value_cols(), [=] __host__ __device__(std::int64_t b, std::int64_t col) {
    const std::int64_t head = col / net.v_dim;
    double sum = 0;
    for (std::int64_t i = 0; i < net.k_dim; ++i)
      sum += q[b][u.key_col(head, i)] * u.updated(old(b, col, i), b, head, i, col % net.v_dim);
    return sum / sqrt(static_cast<double>(net.k_dim));
  });

  const Rows y = normalize(s, read, l.norm, net.v_dim, net.v_heads);
  const Rows z = qkvz.from(l.channels());
  assign(s, y, [=] __host__ __device__(std::int64_t b, std::int64_t col) {
    return y[b][col] * z[b][col] * sigmoid(z[b][col]);
  });
  return project(s, l.o, y);
}

}  // namespace kernelmark::bench::step_reference
