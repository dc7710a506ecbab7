// A gated delta net's three ops in float64.
#pragma once

#include <cmath>
#include <cstdint>

#include "baselines/common/elements.cuh"
#include "kernelmark/delta_net.h"

namespace kernelmark::baselines {

/// The sequence that has `slot`, or -1.
template <class Args>
__host__ __device__ std::int64_t sequence_in_slot(const Args& a, std::int64_t slot) {
  for (std::int64_t sequence = 0; sequence < a.batch; ++sequence) {
    if (a.slots[sequence] == slot) return sequence;
  }
  return -1;
}

class CausalConv1dReference {
 public:
  explicit CausalConv1dReference(const CausalConv1dArgs& a)
      : a_(a),
        x_{a.dtype, a.x, a.x_stride},
        weight_{a.dtype, a.weight, a.width},
        state_{a.dtype, a.state, a.channels} {}

  __host__ __device__ Expected output(std::int64_t sequence, std::int64_t channel) const {
    if (a_.slots[sequence] < 0) return {0, 0};
    Expected sum{};
    for (std::int64_t tap = 0; tap < a_.width; ++tap) sum.add(weight_(channel, tap) * window(sequence, tap, channel));
    return {sum.value / (1 + std::exp(-sum.value)), sum.terms};
  }

  /// Of the pool as a matrix of channels. `sequence` is the one in that row's slot.
  __host__ __device__ Expected state(std::int64_t row, std::int64_t channel, std::int64_t sequence) const {
    return {sequence < 0 ? state_(row, channel) : window(sequence, row % (a_.width - 1) + 1, channel), 0};
  }

 private:
  __host__ __device__ double window(std::int64_t sequence, std::int64_t tap, std::int64_t channel) const {
    return tap + 1 < a_.width ? state_(a_.slots[sequence] * (a_.width - 1) + tap, channel) : x_(sequence, channel);
  }

  CausalConv1dArgs a_;
  MatrixView x_;
  MatrixView weight_;
  MatrixView state_;
};

/// Reads the pool at `state`, which may be in float64 too, so that steps can follow each other without a rounding.
template <class Real>
class GatedDeltaReference {
 public:
  /// What all columns of a sequence's head share.
  struct Head {
    std::int64_t sequence;
    std::int64_t head;
    double q_scale;
    double k_scale;
    Expected decay;
    double beta;
  };

  GatedDeltaReference(const GatedDeltaArgs& a, const Real* state) : a_(a), state_(state) {}

  __host__ __device__ Head head(std::int64_t sequence, std::int64_t head) const {
    Head h{sequence, head, 1, 1, {}, 0};
    double q_squares = 0;
    double k_squares = 0;
    for (std::int64_t i = 0; i < a_.dim; ++i) {
      q_squares += q(h, i) * q(h, i);
      k_squares += k(h, i) * k(h, i);
    }
    h.q_scale = 1 / std::sqrt((q_squares + a_.eps) * static_cast<double>(a_.dim));
    h.k_scale = 1 / std::sqrt(k_squares + a_.eps);
    const double step = MatrixView{a_.dtype, a_.a, a_.a_stride}(sequence, head) + a_.dt_bias[head];
    const double rate =
        std::exp(double{a_.a_log[head]}) * (std::fmax(step, 0) + std::log1p(std::exp(-std::fabs(step))));
    // Rounding the exponent by some share of itself changes the decay by that share times the exponent.
    h.decay = {std::exp(-rate), std::exp(-rate) * (1 + rate / 2)};
    h.beta = 1 / (1 + std::exp(-MatrixView{a_.dtype, a_.b, a_.b_stride}(sequence, head)));
    return h;
  }

  /// (v - k^T S) * beta, for the decayed S.
  __host__ __device__ Expected delta(const Head& h, std::int64_t col) const {
    if (a_.slots[h.sequence] < 0) return {0, 0};
    Expected recalled{};
    for (std::int64_t i = 0; i < a_.dim; ++i) recalled.add(k(h, i) * old_state(h, i, col));
    const double v = MatrixView{a_.dtype, a_.v, a_.v_stride}(h.sequence, h.head * a_.v_dim + col);
    return {(v - h.decay.value * recalled.value) * h.beta, (std::fabs(v) + h.decay.terms * recalled.terms) * h.beta};
  }

  __host__ __device__ Expected state(const Head& h, std::int64_t i, std::int64_t col, Expected delta) const {
    const double old = old_state(h, i, col);
    return {h.decay.value * old + k(h, i) * delta.value,
            h.decay.terms * std::fabs(old) + std::fabs(k(h, i)) * delta.terms};
  }

  __host__ __device__ Expected output(const Head& h, std::int64_t col, Expected delta) const {
    Expected y{};
    for (std::int64_t i = 0; i < a_.dim && a_.slots[h.sequence] >= 0; ++i) {
      const Expected updated = state(h, i, col, delta);
      y = {y.value + q(h, i) * updated.value, y.terms + std::fabs(q(h, i)) * updated.terms};
    }
    return y;
  }

 private:
  __host__ __device__ double q(const Head& h, std::int64_t i) const {
    return MatrixView{a_.dtype, a_.q, a_.q_stride}(h.sequence, key_column(h, i)) * h.q_scale;
  }
  __host__ __device__ double k(const Head& h, std::int64_t i) const {
    return MatrixView{a_.dtype, a_.k, a_.k_stride}(h.sequence, key_column(h, i)) * h.k_scale;
  }
  __host__ __device__ std::int64_t key_column(const Head& h, std::int64_t i) const {
    return h.head / (a_.v_heads / a_.k_heads) * a_.dim + i;
  }
  __host__ __device__ double old_state(const Head& h, std::int64_t i, std::int64_t col) const {
    return state_[((a_.slots[h.sequence] * a_.v_heads + h.head) * a_.dim + i) * a_.v_dim + col];
  }

  GatedDeltaArgs a_;
  const Real* state_;
};

class GatedNormReference {
 public:
  explicit GatedNormReference(const GatedNormArgs& a)
      : a_(a), x_{a.dtype, a.x, a.x_stride}, gate_{a.dtype, a.gate, a.gate_stride}, weight_{a.dtype, a.weight, 0} {}

  __host__ __device__ double scale(std::int64_t token, std::int64_t head) const {
    double squares = 0;
    for (std::int64_t col = head * a_.dim; col < (head + 1) * a_.dim; ++col) squares += x_(token, col) * x_(token, col);
    return 1 / std::sqrt(squares / static_cast<double>(a_.dim) + a_.eps);
  }

  __host__ __device__ Expected output(std::int64_t token, std::int64_t col, double scale) const {
    const double gate = gate_(token, col);
    const double y = x_(token, col) * scale * weight_(0, col % a_.dim) * gate / (1 + std::exp(-gate));
    return {y, std::fabs(y) * (1 + std::fmax(-gate, 0) / 4)};
  }

 private:
  GatedNormArgs a_;
  MatrixView x_;
  MatrixView gate_;
  MatrixView weight_;
};

}  // namespace kernelmark::baselines
