// Every implementation against the float64 reference, over one step and over many.
#include <vector>

#include "baselines/delta_net/reference.cuh"
#include "baselines/delta_net/thrust.h"
#include "tests/support/trial.h"

namespace kernelmark::test {
namespace {

Matrix& slots_of(Trial& trial, const std::vector<int>& slots) {
  Matrix& matrix = trial.input_of(DType::kInt32, 1, std::ssize(slots));
  for (std::int64_t i = 0; i < matrix.cols(); ++i) matrix.set(0, i, static_cast<float>(slots[i]));
  return matrix;
}

/// A pool of four slots, and inputs that are slices of two projections' outputs. The float64 state is never rounded.
class DeltaLayer {
 public:
  DeltaLayer(Trial& trial, const GatedDeltaArgs& sizes, const std::vector<int>& slots, Range a_log, Placement placement)
      : sizes_(sizes),
        qkv_(trial.input(sizes.batch, 2 * sizes.k_heads * sizes.dim + sizes.v_heads * sizes.v_dim, {0, 0}, placement)),
        gates_(trial.input(sizes.batch, 2 * sizes.v_heads, {0, 0}, placement)),
        weights_(trial.input_of(DType::kFp32, 2, sizes.v_heads)),
        state_(trial.input_of(DType::kFp32, 4 * sizes.v_heads * sizes.dim, sizes.v_dim)),
        slots_(slots_of(trial, slots)),
        y_(trial.output(sizes.batch, sizes.v_heads * sizes.v_dim, placement)),
        random_(slots.size()) {
    weights_.fill(random_, a_log.low, a_log.high);
    state_.fill(random_, -1, 1);
    for (std::int64_t i = 0; i < state_.rows() * state_.cols(); ++i)
      exact_state_.push_back({state_.at(i / state_.cols(), i % state_.cols()), 0});
    exact_y_.resize(y_.rows() * y_.cols());
    for (Matrix* each : {&weights_, &state_, &slots_, &y_}) each->upload();
  }

  GatedDeltaArgs args(Side side) {
    const auto slice = [&](Matrix& matrix, std::int64_t col) {
      return static_cast<std::byte*>(matrix.on(side)) + col * size_of(matrix.dtype());
    };
    GatedDeltaArgs a = sizes_;
    a.q = slice(qkv_, 0);
    a.k = slice(qkv_, a.k_heads * a.dim);
    a.v = slice(qkv_, 2 * a.k_heads * a.dim);
    a.q_stride = a.k_stride = a.v_stride = qkv_.stride();
    a.b = slice(gates_, 0);
    a.a = slice(gates_, a.v_heads);
    a.a_stride = a.b_stride = gates_.stride();
    a.a_log = static_cast<float*>(weights_.on(side));
    a.dt_bias = a.a_log + a.v_heads;
    a.state = static_cast<float*>(state_.on(side));
    a.slots = static_cast<std::int32_t*>(slots_.on(side));
    a.y = y_.on(side);
    a.y_stride = y_.stride();
    return a;
  }

  /// Draws a token, and takes the reference through it.
  void advance() {
    for (Matrix* each : {&qkv_, &gates_}) {
      each->fill(random_, -2, 2);
      each->upload();
    }
    const GatedDeltaArgs a = args(Side::kHost);
    std::vector<double> before(exact_state_.size());
    std::ranges::transform(exact_state_, before.begin(), &Expected::value);
    const baselines::GatedDeltaReference<double> reference(a, before.data());
    for (std::int64_t i = 0; i < a.batch * a.v_heads; ++i) {
      const auto head = reference.head(i / a.v_heads, i % a.v_heads);
      const std::int64_t slot = a.slots[head.sequence];
      for (std::int64_t col = 0; col < a.v_dim; ++col) {
        const Expected delta = reference.delta(head, col);
        exact_y_[i * a.v_dim + col] = reference.output(head, col, delta);
        for (std::int64_t row = 0; row < a.dim && slot >= 0; ++row)
          exact_state_[((slot * a.v_heads + head.head) * a.dim + row) * a.v_dim + col] =
              reference.state(head, row, col, delta);
      }
    }
  }

  void expect_one_step(Trial& trial) const {
    trial.expect(y_, sizes_.dim, [&](std::int64_t row, std::int64_t col) { return exact_y_[row * y_.cols() + col]; });
    trial.expect(state_, sizes_.dim,
                 [&](std::int64_t row, std::int64_t col) { return exact_state_[row * state_.cols() + col]; });
  }

  [[nodiscard]] double largest_state_error() const {
    const auto bytes = state_.download();
    double largest = 0;
    for (std::int64_t i = 0; i < std::ssize(exact_state_); ++i) {
      const double error = std::abs(state_.at(bytes, i / state_.cols(), i % state_.cols()) - exact_state_[i].value);
      largest = std::isnan(error) ? HUGE_VAL : std::max(largest, error);
    }
    return largest;
  }

 private:
  GatedDeltaArgs sizes_;
  Matrix& qkv_;
  Matrix& gates_;
  Matrix& weights_;
  Matrix& state_;
  Matrix& slots_;
  Matrix& y_;
  std::mt19937 random_;
  std::vector<Expected> exact_state_;
  std::vector<Expected> exact_y_;
};

class DeltaNetTest : public PathTest {};

TEST_P(DeltaNetTest, AStepChangesOnlyItsSequencesSlots) {
  for (const DType dtype : kDTypes) {
    for (const GatedDeltaArgs& sizes :
         {GatedDeltaArgs{dtype, 3, 1, 2, 128, 128}, {dtype, 3, 2, 6, 10, 7}, {dtype, 3, 3, 3, 64, 256}}) {
      Trial trial(device(), dtype, "dim " + std::to_string(sizes.dim));
      DeltaLayer layer(trial, sizes, {3, -1, 0}, {-3, 1}, sizes.dim == 10 ? Placement{3, 1} : Placement{});
      layer.advance();
      layer.expect_one_step(trial);
      trial.set_launch(
          GetParam().bind<GatedDeltaArgs>(layer.args(Side::kTwin), nullptr, baselines::thrust_gated_delta));
      EXPECT_TRUE(trial.is_right());
    }
  }
}

TEST_P(DeltaNetTest, TheStateAgreesWithFloat64AfterAThousandSteps) {
  Trial trial(device(), DType::kBf16, "steps");
  // The decays are above 0.99, so that an error lives long.
  DeltaLayer layer(trial, {DType::kBf16, 1, 1, 2, 128, 16}, {2}, {-4, -3}, {});
  for (int step = 0; step < 1000; ++step) {
    layer.advance();
    device().synchronize();
    ASSERT_EQ(baselines::thrust_gated_delta(layer.args(Side::kTwin), device().executor()), cudaSuccess);
    device().synchronize();
  }
  EXPECT_LT(layer.largest_state_error(), 1e-5);
}

TEST_P(DeltaNetTest, TheConvolutionShiftsItsWindow) {
  for (const DType dtype : kDTypes) {
    for (const auto& [channels, width] : {std::pair{512, 4}, {77, 2}, {33, 7}}) {
      Trial trial(device(), dtype, "channels " + std::to_string(channels));
      const std::int64_t kept = width - 1;
      Matrix& x = trial.input(3, channels, {-8, 8}, {5, 1});
      Matrix& weight = trial.input(channels, width, {-1, 1});
      Matrix& state = trial.input(4 * kept, channels, {-8, 8});
      Matrix& slots = slots_of(trial, {3, -1, 0});
      Matrix& y = trial.output(3, channels, {2, 0});
      const auto args = [&](Side side) {
        return CausalConv1dArgs{dtype,
                                3,
                                x.cols(),
                                weight.cols(),
                                x.on(side),
                                x.stride(),
                                weight.on(side),
                                state.on(side),
                                static_cast<std::int32_t*>(slots.on(side)),
                                y.on(side),
                                y.stride(),
                                GetParam().options};
      };
      const baselines::CausalConv1dReference reference(args(Side::kHost));
      trial.expect(y, width, [&](std::int64_t row, std::int64_t col) { return reference.output(row, col); });
      trial.expect(state, 1, [&](std::int64_t row, std::int64_t col) {
        return reference.state(row, col, baselines::sequence_in_slot(args(Side::kHost), row / kept));
      });
      trial.set_launch(GetParam().bind<CausalConv1dArgs>(args(Side::kTwin), nullptr, baselines::thrust_causal_conv1d));
      EXPECT_TRUE(trial.is_right());
    }
  }
}

TEST_P(DeltaNetTest, TheGatedNormIsOfEachHead) {
  for (const DType dtype : kDTypes) {
    for (const std::int64_t dim : {128, 77, 1}) {
      Trial trial(device(), dtype, "dim " + std::to_string(dim));
      Matrix& x = trial.input(5, 3 * dim, {-2, 2}, {3, 1});
      Matrix& gate = trial.input(5, 3 * dim, {-20, 20}, {8, 0});
      Matrix& weight = trial.input(1, dim, {-2, 2});
      Matrix& y = trial.output(5, 3 * dim, {1, 0});
      const LaunchOptions options =
          trial.with_workspace(GetParam().options, baselines::thrust_gated_norm_workspace(5, 3, dim));
      const auto args = [&](Side side) {
        return GatedNormArgs{
            dtype,           5,          3,          dim,   x.on(side), x.stride(), gate.on(side), gate.stride(),
            weight.on(side), y.on(side), y.stride(), 0.01F, options};
      };
      const baselines::GatedNormReference reference(args(Side::kHost));
      trial.expect(y, dim, [&](std::int64_t token, std::int64_t col) {
        return reference.output(token, col, reference.scale(token, col / dim));
      });
      trial.set_launch(GetParam().bind<GatedNormArgs>(args(Side::kTwin), nullptr, baselines::thrust_gated_norm));
      EXPECT_TRUE(trial.is_right());
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Paths, DeltaNetTest, testing::ValuesIn(baseline_paths()), path_name);

}  // namespace
}  // namespace kernelmark::test
