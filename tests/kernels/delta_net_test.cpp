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

  std::function<cudaError_t(Executor)> launch(const Path& path) {
    GatedDeltaArgs a = args(Side::kTwin);
    a.options = path.options;
    return path.bind(a, gated_delta_decode, baselines::thrust_gated_delta);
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

class DeltaNetTest : public PathTest {
 protected:
  static void check(Trial& trial) {
    EXPECT_TRUE(trial.is_right());
    if (GetParam().kind != Path::kLibrary) return;
    EXPECT_TRUE(trial.gives_the_same_bits_from_a_graph());
    EXPECT_TRUE(trial.sees_what_the_preceding_kernel_wrote());
  }
};

TEST_P(DeltaNetTest, AStepChangesOnlyItsSequencesSlots) {
  for (const DType dtype : kDTypes) {
    for (const GatedDeltaArgs& sizes : {GatedDeltaArgs{dtype, 3, 1, 2, 128, 128},
                                        {dtype, 3, 2, 6, 10, 7},
                                        {dtype, 3, 3, 3, 64, 256},
                                        {dtype, 3, 1, 1, kMaxDeltaDim, 36},
                                        {dtype, 3, 1, 2, 77, 12}}) {
      Trial trial(device(), dtype, "dim " + std::to_string(sizes.dim));
      DeltaLayer layer(trial, sizes, {3, -1, 0}, {-3, 1}, sizes.dim == 10 ? Placement{3, 1} : Placement{});
      layer.advance();
      layer.expect_one_step(trial);
      trial.set_launch(layer.launch(GetParam()));
      check(trial);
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
    ASSERT_EQ(layer.launch(GetParam())(device().executor()), cudaSuccess);
    device().synchronize();
  }
  EXPECT_LT(layer.largest_state_error(), 1e-5);
}

TEST_P(DeltaNetTest, TheConvolutionShiftsItsWindow) {
  for (const DType dtype : kDTypes) {
    for (const auto& [channels, width] : {std::pair{1048, 4}, {77, 4}, {77, 2}, {33, 7}}) {
      Trial trial(device(), dtype, "channels " + std::to_string(channels));
      const std::int64_t kept = width - 1;
      Matrix& x = trial.input(3, channels, {-8, 8}, channels % 8 == 0 ? Placement{8, 0} : Placement{5, 1});
      Matrix& weight = trial.input(channels, width, {-1, 1});
      Matrix& state = trial.input(4 * kept, channels, {-8, 8});
      Matrix& slots = slots_of(trial, {3, -1, 0});
      Matrix& y = trial.output(3, channels, {16, 0});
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
      trial.set_launch(
          GetParam().bind<CausalConv1dArgs>(args(Side::kTwin), causal_conv1d_decode, baselines::thrust_causal_conv1d));
      check(trial);
    }
  }
}

TEST_P(DeltaNetTest, TheGatedNormIsOfEachHead) {
  for (const DType dtype : kDTypes) {
    for (const std::int64_t dim : {128, 264, 77, 1}) {
      Trial trial(device(), dtype, "dim " + std::to_string(dim));
      Matrix& x = trial.input(5, 3 * dim, {-2, 2}, dim % 8 == 0 ? Placement{24, 0} : Placement{3, 1});
      Matrix& gate = trial.input(5, 3 * dim, {-20, 20}, {8, 0});
      Matrix& weight = trial.input(1, dim, {-2, 2});
      Matrix& y = trial.output(5, 3 * dim, {16, 0});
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
      trial.set_launch(GetParam().bind<GatedNormArgs>(args(Side::kTwin), gated_norm, baselines::thrust_gated_norm));
      check(trial);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Baselines, DeltaNetTest, testing::ValuesIn(baseline_paths()), path_name);
INSTANTIATE_TEST_SUITE_P(Library, DeltaNetTest, testing::ValuesIn(weightless_paths()), path_name);

// These return before they touch CUDA, so they need no GPU.
TEST(DeltaNetArguments, EmptyLaunchesNothingAndBadOnesAreRefused) {
  alignas(16) std::array<float, 4> memory{};
  float* const any = memory.data();
  const std::int32_t slot = 0;
  EXPECT_EQ(gated_delta_decode({}, nullptr), cudaSuccess);
  const auto delta = status_with(gated_delta_decode, {DType::kBf16, 1,   2, 4,   8, 8,   any, 2048, any,   2048, any,
                                                      32,           any, 4, any, 4, any, any, any,  &slot, any,  32});
  EXPECT_EQ(delta([](auto& a) { a.k_heads = 3; }), cudaErrorInvalidValue);
  EXPECT_EQ(delta([](auto& a) { a.dim = kMaxDeltaDim + 1; }), cudaErrorInvalidValue);
  EXPECT_EQ(delta([](auto& a) { a.v_stride = 31; }), cudaErrorInvalidValue);
  EXPECT_EQ(delta([](auto& a) { a.slots = nullptr; }), cudaErrorInvalidValue);

  EXPECT_EQ(causal_conv1d_decode({}, nullptr), cudaSuccess);
  const auto conv = status_with(causal_conv1d_decode, {DType::kBf16, 1, 8, 4, any, 8, any, any, &slot, any, 8});
  EXPECT_EQ(conv([](auto& a) { a.width = 1; }), cudaErrorInvalidValue);
  EXPECT_EQ(conv([](auto& a) { a.state = nullptr; }), cudaErrorInvalidValue);

  EXPECT_EQ(gated_norm({}, nullptr), cudaSuccess);
  const auto norm = status_with(gated_norm, {DType::kBf16, 1, 2, 8, any, 16, any, 16, any, any, 16});
  EXPECT_EQ(norm([](auto& a) { a.gate_stride = 8; }), cudaErrorInvalidValue);
  EXPECT_EQ(norm([](auto& a) { a.dtype = DType::kInt32; }), cudaErrorInvalidValue);
}

}  // namespace
}  // namespace kernelmark::test
