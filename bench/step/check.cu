#include "bench/step/check.h"

#include <algorithm>
#include <optional>

#include "bench/logits/checks.h"
#include "bench/step/chain.h"
#include "bench/step/reference_attention.cuh"
#include "bench/step/reference_delta_net.cuh"

namespace kernelmark::bench::step_reference {
namespace {

Rows forward(const Step& s, const DenseMlp& l, Rows x) {
  const Rows both = project(s, l.gate_up, x);
  const std::int64_t width = l.down.k;
  const Activation activation = l.activation;
  return project(s, l.down, compute(s, width, [=] __host__ __device__(std::int64_t b, std::int64_t col) {
                   return baselines::activate(activation, both[b][col], both[b][width + col]);
                 }));
}

/// Of the experts that the implementation's router picked: near a tie, rounding may change those. An id out of range
/// makes the weights NaN.
Rows routing_weights(const Step& s, const ExpertsMlp& l, Rows x) {
  const Rows logits = project(s, l.router, x);
  const MoeRouteArgs r = l.route;
  const auto* const picks = static_cast<const std::int32_t*>(l.picks.in(s.set));
  const Rows scores = compute(s, r.top, [=] __host__ __device__(std::int64_t b, std::int64_t j) {
    const std::int32_t expert = picks[b * r.top + j];
    if (expert < 0 || expert >= r.experts) return double{NAN};
    return r.scoring == Scoring::kSigmoid ? sigmoid(logits[b][expert]) : exp(logits[b][expert]);
  });
  s.check.accept_output(l.picks.operand);
  return compute(s, r.top, [=] __host__ __device__(std::int64_t b, std::int64_t j) {
    double sum = 0;
    for (std::int64_t other = 0; other < r.top; ++other) sum += scores[b][other];
    return scores[b][j] / sum * r.scale;
  });
}

Rows forward(const Step& s, const ExpertsMlp& l, Rows x) {
  const Rows weights = routing_weights(s, l, x);
  MoeArgs a = l.moe;
  a.ids = static_cast<const std::int32_t*>(l.ids.in(s.set));
  const baselines::ExpertReference gate_up = weights_of(s, l.gate_up);
  const baselines::ExpertReference down = weights_of(s, l.down);
  const Rows h = compute(s, a.top * a.inter, [=] __host__ __device__(std::int64_t b, std::int64_t i) {
    const std::int64_t expert = baselines::local_expert(a, b * a.top + i / a.inter);
    if (expert < 0) return 0.0;
    return baselines::activate(a.activation, gate_up.dot(x[b], expert, i % a.inter).value,
                               gate_up.dot(x[b], expert, a.inter + i % a.inter).value);
  });
  const Rows y = compute(s, a.hidden, [=] __host__ __device__(std::int64_t b, std::int64_t col) {
    double sum = 0;
    for (std::int64_t j = 0; j < a.top; ++j) {
      const std::int64_t expert = baselines::local_expert(a, b * a.top + j);
      if (expert >= 0) sum += weights[b][j] * down.dot(h[b] + j * a.inter, expert, col).value;
    }
    return sum;
  });
  if (!l.shared) return y;
  const Rows shared = forward(s, *l.shared, x);
  const Rows gate = l.shared_gate ? project(s, *l.shared_gate, x) : Rows{};
  return assign(s, y, [=] __host__ __device__(std::int64_t b, std::int64_t col) {
    return y[b][col] + shared[b][col] * (gate.data != nullptr ? sigmoid(gate[b][0]) : 1);
  });
}

void add(const Step& s, Rows residual, Rows y) {
  assign(s, residual,
         [=] __host__ __device__(std::int64_t b, std::int64_t col) { return residual[b][col] + y[b][col]; });
}

Rows embed(const Step& s) {
  const baselines::MatrixView table{s.layout.dtype, s.set["embedding"], s.layout.model.hidden};
  const auto* const tokens = static_cast<const std::int32_t*>(s.set["tokens"]);
  return compute(s, table.stride,
                 [=] __host__ __device__(std::int64_t b, std::int64_t col) { return table(tokens[b], col); });
}

/// The share of its norm by which a result may be off. The residual is rounded twice in each layer, and those errors
/// add up as a random walk. The blocks' own roundings do not grow with the depth, since together they add a fixed share
/// to the residual.
double allowed_error(const StepLayout& layout) {
  const bool has_fp8_weights = layout.model.quantization && layout.model.quantization->format == "fp8";
  return unit_roundoff(layout.dtype) * (4 + 2 * std::sqrt(static_cast<double>(layout.layers.size()))) +
         unit_roundoff(DType::kE4m3) * (has_fp8_weights   ? 2.5
                                        : layout.kv_scale ? 1
                                                          : 0);
}

// An element may be off by this many times that share of its usual size. With this depth, the norm is held to the
// share.
constexpr double kDeviations = 4;
constexpr std::int64_t kDepth = 16;

void expect_states(const Step& s, const DeltaLayer& l, const DeltaUpdates& u) {
  const std::int64_t past = l.net.conv_width - 1;
  const baselines::MatrixView window{s.layout.dtype, s.set[l.conv_state.operand], l.channels()};
  expect(s.check, l.conv_state.operand, kDepth, [=] __host__ __device__(std::int64_t row, std::int64_t col) {
    if (row % past + 1 < past) return Expected{window(row + 1, col), 0};
    return Expected{u.inputs[row / past][col], 2 * kDeviations};
  });
  const auto* const states = static_cast<const float*>(s.set[l.state.operand]);
  expect(s.check, l.state.operand, kDepth, [=] __host__ __device__(std::int64_t row, std::int64_t col) {
    const double old = states[row * u.net.v_dim + col];
    const std::int64_t head = row / u.net.k_dim;
    const double now = u.updated(old, head / u.net.v_heads, head % u.net.v_heads, row % u.net.k_dim, col);
    return Expected{now, kDeviations * (fabs(old) + fabs(now) + 1 / sqrt(static_cast<double>(u.net.k_dim)))};
  });
}

void expect_logits(const Step& s, Rows x) {
  const baselines::ExpertReference w = weights_of(s, s.layout.lm_head);
  expect(s.check, "logits", kDepth, [=] __host__ __device__(std::int64_t b, std::int64_t col) {
    const baselines::Dot sum = w.dot(x[b], 0, col);
    return Expected{sum.value, kDeviations * sqrt(sum.squares)};
  });
}

void expect_step(const Step& s) {
  const std::int64_t hidden = s.layout.model.hidden;
  const auto delta = std::ranges::find_if(
      s.layout.layers, [](const StepLayer& layer) { return std::holds_alternative<DeltaLayer>(layer.mixer); });
  std::optional<DeltaUpdates> updates;
  if (delta != s.layout.layers.end()) updates.emplace(s, std::get<DeltaLayer>(delta->mixer));

  const Rows residual = embed(s);
  const auto add_block = [&](const auto& block, const BlockNorms& norms) {
    const auto output = [&]<class Block>(const Block& own) {
      const Rows x = normalize(s, residual, norms.input, hidden);
      if constexpr (std::is_same_v<Block, DeltaLayer>) {
        return forward(s, own, x, *updates);
      } else {
        return forward(s, own, x);
      }
    };
    s.check.with_own_scratch([&] { add(s, residual, normalize(s, std::visit(output, block), norms.output, hidden)); });
  };
  for (const StepLayer& layer : s.layout.layers) {
    add_block(layer.mixer, layer.mixer_norms);
    add_block(layer.mlp, layer.mlp_norms);
  }

  expect_sample(sampler_of(s.layout, s.set), s.check);
  s.check.allow_term_error(allowed_error(s.layout));
  expect_logits(s, normalize(s, residual, s.layout.final_norm, hidden));
  if (updates) expect_states(s, std::get<DeltaLayer>(delta->mixer), *updates);
}

}  // namespace
}  // namespace kernelmark::bench::step_reference

void kernelmark::bench::expect_decode_step(const DecodeStepArgs& args, Checker& check) {
  step_reference::expect_step({*args.layout, args.set.of_op(), check});
}
