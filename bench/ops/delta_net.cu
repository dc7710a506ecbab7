// The checks and the implementations of bench_delta_net.
#include "baselines/delta_net/reference.cuh"
#include "baselines/delta_net/thrust.h"
#include "bench/bench_delta_net.h"
#include "bench/family.h"
#include "bench/harness/expect.cuh"

namespace kernelmark::bench {
namespace {

// What is right.

/// For each slot of the pool, which has `slot_rows` rows of the operand.
template <class Args>
const std::int64_t* sequences_by_slot(const Args& a, std::int64_t slot_rows, Checker& check) {
  return tabulate<std::int64_t>(
      check, check.operands().operand("state").rows / slot_rows,
      [=] __host__ __device__(std::int64_t slot) { return baselines::sequence_in_slot(a, slot); });
}

void expect_conv(const CausalConv1dArgs& a, Checker& check) {
  const baselines::CausalConv1dReference reference(a);
  const std::int64_t* sequences = sequences_by_slot(a, a.width - 1, check);
  expect(check, "y", a.width, [=] __host__ __device__(std::int64_t sequence, std::int64_t channel) {
    return reference.output(sequence, channel);
  });
  expect_exactly(check, "state", [=] __host__ __device__(std::int64_t row, std::int64_t channel) {
    return reference.state(row, channel, sequences[row / (a.width - 1)]);
  });
}

void expect_delta(const GatedDeltaArgs& a, Checker& check) {
  using Reference = baselines::GatedDeltaReference<float>;
  const Reference reference(a, a.state);
  const std::int64_t* sequences = sequences_by_slot(a, a.v_heads * a.dim, check);
  const Reference::Head* heads = tabulate<Reference::Head>(
      check, a.batch * a.v_heads,
      [=] __host__ __device__(std::int64_t i) { return reference.head(i / a.v_heads, i % a.v_heads); });
  const Expected* deltas = tabulate<Expected>(
      check, a.batch * a.v_heads * a.v_dim,
      [=] __host__ __device__(std::int64_t i) { return reference.delta(heads[i / a.v_dim], i % a.v_dim); });
  expect(check, "y", a.dim, [=] __host__ __device__(std::int64_t sequence, std::int64_t col) {
    const std::int64_t i = sequence * a.v_heads * a.v_dim + col;
    return reference.output(heads[i / a.v_dim], i % a.v_dim, deltas[i]);
  });
  expect(check, "state", a.dim, [=] __host__ __device__(std::int64_t row, std::int64_t col) {
    const std::int64_t sequence = sequences[row / a.dim / a.v_heads];
    if (sequence < 0) return Expected{a.state[row * a.v_dim + col], 0};
    const std::int64_t head = sequence * a.v_heads + row / a.dim % a.v_heads;
    return reference.state(heads[head], row % a.dim, col, deltas[head * a.v_dim + col]);
  });
}

void expect_gated_norm(const GatedNormArgs& a, Checker& check) {
  const baselines::GatedNormReference reference(a);
  const double* scales = tabulate(check, a.tokens * a.heads, [=] __host__ __device__(std::int64_t i) {
    return reference.scale(i / a.heads, i % a.heads);
  });
  expect(check, "y", a.dim, [=] __host__ __device__(std::int64_t token, std::int64_t col) {
    return reference.output(token, col, scales[token * a.heads + col / a.dim]);
  });
}

// What is run.

CausalConv1dArgs conv_args(const Case& c, const OperandSet& set) {
  return {.dtype = c.dtype,
          .batch = c.size("batch"),
          .channels = c.size("channels"),
          .width = c.size("width"),
          .x = set["x"],
          .x_stride = set.stride("x"),
          .weight = set["conv_weight"],
          .state = set["state"],
          .slots = static_cast<const std::int32_t*>(set["slots"]),
          .y = set["y"],
          .y_stride = set.stride("y"),
          .options = set.options};
}

GatedDeltaArgs delta_args(const Case& c, const OperandSet& set) {
  return {.dtype = c.dtype,
          .batch = c.size("batch"),
          .k_heads = c.size("k_heads"),
          .v_heads = c.size("v_heads"),
          .dim = c.size("dim"),
          .v_dim = set.operand("state").cols,
          .q = set["q"],
          .q_stride = set.stride("q"),
          .k = set["k"],
          .k_stride = set.stride("k"),
          .v = set["v"],
          .v_stride = set.stride("v"),
          .a = set["a"],
          .a_stride = set.stride("a"),
          .b = set["b"],
          .b_stride = set.stride("b"),
          .a_log = static_cast<const float*>(set["a_log"]),
          .dt_bias = static_cast<const float*>(set["dt_bias"]),
          .state = static_cast<float*>(set["state"]),
          .slots = static_cast<const std::int32_t*>(set["slots"]),
          .y = set["y"],
          .y_stride = set.stride("y"),
          .options = set.options};
}

GatedNormArgs gated_norm_args(const Case& c, const OperandSet& set) {
  return {.dtype = c.dtype,
          .tokens = c.size("tokens"),
          .heads = c.size("heads"),
          .dim = c.size("dim"),
          .x = set["x"],
          .x_stride = set.stride("x"),
          .gate = set["gate"],
          .gate_stride = set.stride("gate"),
          .weight = set["weight"],
          .y = set["y"],
          .y_stride = set.stride("y"),
          .eps = static_cast<float>(set.problem->parameters.at("eps")),
          .options = set.options};
}

std::int64_t gated_norm_workspace(const Case& c) {
  return baselines::thrust_gated_norm_workspace(c.size("tokens"), c.size("heads"), c.size("dim"));
}

}  // namespace

Op<CausalConv1dArgs>& causal_conv1d_decode_op() {
  static Op<CausalConv1dArgs> op(
      causal_conv1d_decode_spec(),
      {conv_args,
       expect_conv,
       {"thrust"},
       {{.name = "kernelmark", .launch = causal_conv1d_decode, .decline = at_most("channels", kMaxConvChannels)},
        thrust_implementation(baselines::thrust_causal_conv1d)}});
  return op;
}

Op<GatedDeltaArgs>& gated_delta_decode_op() {
  static Op<GatedDeltaArgs> op(
      gated_delta_decode_spec(),
      {delta_args,
       expect_delta,
       {"thrust"},
       {{.name = "kernelmark", .launch = gated_delta_decode, .decline = at_most("dim", kMaxDeltaDim)},
        thrust_implementation(baselines::thrust_gated_delta)}});
  return op;
}

Op<GatedNormArgs>& gated_norm_op() {
  static Op<GatedNormArgs> op(gated_norm_spec(),
                              {gated_norm_args,
                               expect_gated_norm,
                               {"thrust"},
                               {{.name = "kernelmark", .launch = gated_norm},
                                thrust_implementation(baselines::thrust_gated_norm, gated_norm_workspace)}});
  return op;
}

Ops delta_net_ops() { return {causal_conv1d_decode_op().any(), gated_delta_decode_op().any(), gated_norm_op().any()}; }

}  // namespace kernelmark::bench
