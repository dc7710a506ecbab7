// Every implementation, on every path, against the float64 reference.
#include "kernelmark/rope.h"

#include <fmt/format.h>

#include <cmath>
#include <map>

#include "baselines/rope/reference.cuh"
#include "baselines/rope/thrust.h"
#include "tests/support/trial.h"

namespace kernelmark::test {
namespace {

enum class Layout {
  kSeparate,    ///< q and k each in a buffer, and their results in two more.
  kFused,       ///< In place, in a buffer that holds the values too, with a gap after each sequence.
  kHeadsFirst,  ///< From the fused buffer to [batch, heads, tokens, dim].
};

struct RopeShape {
  std::int64_t batch = 1;
  std::int64_t tokens = 5;
  std::int64_t q_heads = 7;
  std::int64_t kv_heads = 1;
  std::int64_t dim = 128;
  std::int64_t rotary = 0;
  std::int64_t head_padding = 0;
  std::int64_t offset = 0;  ///< Of the inputs.
  std::int64_t table_offset = 0;
  std::int64_t table_rows = 64;     ///< The first token is at the last of them.
  std::int32_t stray_position = 0;  ///< Unless 0, that of the second token.
};

class Rope : public PathTest {
 protected:
  Trial make(DType dtype, RopeStyle style, Layout layout, const RopeShape& s) {
    Trial trial(device(), dtype,
                fmt::format("style {} layout {}, {} x {} x ({} + {}) x {}, rotary {}", static_cast<int>(style),
                            static_cast<int>(layout), s.batch, s.tokens, s.q_heads, s.kv_heads, s.dim, s.rotary));
    const std::array<Tensor, 2> tensors = place(trial, layout, s);
    Matrix& positions = make_positions(trial, s);
    Matrix& table = make_table(trial, s, positions);
    const auto args = [&](Side side) {
      return RopeArgs{dtype,
                      style,
                      s.batch,
                      s.tokens,
                      s.dim,
                      s.rotary,
                      tensors[0].on(side),
                      tensors[1].on(side),
                      static_cast<const std::int32_t*>(positions.on(side)),
                      static_cast<const float*>(table.on(side)),
                      s.table_rows,
                      GetParam().options};
    };
    expect_turned(trial, args(Side::kHost), tensors);
    trial.set_launch(GetParam().bind(args(Side::kTwin), rope, baselines::thrust_rope));
    return trial;
  }

  void for_every_form(const RopeShape& shape, testing::AssertionResult (Trial::*check)() = &Trial::is_right) {
    for (const DType dtype : kDTypes) {
      for (const RopeStyle style : {RopeStyle::kNeox, RopeStyle::kInterleaved}) {
        for (const Layout layout : {Layout::kSeparate, Layout::kFused, Layout::kHeadsFirst})
          EXPECT_TRUE((make(dtype, style, layout, shape).*check)());
      }
    }
  }

 private:
  /// Each buffer is a matrix of one row.
  struct Tensor {
    std::int64_t heads;
    Matrix* in;
    std::int64_t in_start;
    HeadStrides in_strides;
    Matrix* out;
    std::int64_t out_start;
    HeadStrides out_strides;

    [[nodiscard]] RopeHeads on(Side side) const {
      const auto at = [&](Matrix* buffer, std::int64_t start) {
        return static_cast<std::byte*>(buffer->on(side)) + start * size_of(buffer->dtype());
      };
      return {heads, at(in, in_start), in_strides, at(out, out_start), out_strides};
    }
  };

  static std::array<Tensor, 2> place(Trial& trial, Layout layout, const RopeShape& s) {
    const std::int64_t head = s.dim + s.head_padding;
    const auto by_token = [&](std::int64_t heads) {
      return HeadStrides{head, heads * head, (s.tokens + 1) * heads * head};
    };
    const auto input = [&](const HeadStrides& strides) {
      return &trial.input(1, s.batch * strides.batch, {-2, 2}, {.offset = s.offset});
    };
    const HeadStrides qkv = by_token(s.q_heads + 2 * s.kv_heads);
    Matrix* const fused = layout == Layout::kSeparate ? nullptr : input(qkv);
    const auto tensor = [&](std::int64_t heads, std::int64_t start) -> Tensor {
      if (layout == Layout::kFused) return {heads, fused, start, qkv, fused, start, qkv};
      const HeadStrides own = by_token(heads);
      Matrix* const out = &trial.output(1, s.batch * own.batch);
      if (layout == Layout::kSeparate) return {heads, input(own), 0, own, out, 0, own};
      return {heads, fused, start, qkv, out, 0, {.head = (s.tokens + 1) * head, .token = head, .batch = own.batch}};
    };
    return {tensor(s.q_heads, 0), tensor(s.kv_heads, s.q_heads * head)};
  }

  static Matrix& make_positions(Trial& trial, const RopeShape& s) {
    Matrix& positions = trial.input_of(DType::kInt32, 1, s.batch * s.tokens);
    for (std::int64_t i = 0; i < positions.cols(); ++i)
      positions.set(0, i, static_cast<float>(s.table_rows - 1 - i * 37 % s.table_rows));
    if (s.stray_position != 0) positions.set(0, 1, static_cast<float>(s.stray_position));
    return positions;
  }

  /// The rows that no token names stay NaN.
  static Matrix& make_table(Trial& trial, const RopeShape& s, const Matrix& positions) {
    const std::int64_t half = (s.rotary == 0 ? s.dim : s.rotary) / 2;
    Matrix& table = trial.input_of(DType::kFp32, s.table_rows, 2 * half, {.offset = s.table_offset});
    for (std::int64_t token = 0; token < positions.cols(); ++token) {
      const double position = positions.at(0, token);
      const auto row = static_cast<std::int64_t>(position);
      for (std::int64_t i = 0; i < half && row >= 0 && row < s.table_rows; ++i) {
        const double angle = position * std::pow(1e4, -static_cast<double>(i) / static_cast<double>(half));
        table.set(row, i, static_cast<float>(std::cos(angle)));
        table.set(row, half + i, static_cast<float>(std::sin(angle)));
      }
    }
    return table;
  }

  /// Whatever else an output's buffer holds must stay as it is.
  static void expect_turned(Trial& trial, const RopeArgs& a, const std::array<Tensor, 2>& tensors) {
    std::map<const Matrix*, std::vector<Expected>> buffers;
    for (const Tensor& tensor : tensors) {
      std::vector<Expected>& elements = buffers[tensor.out];
      while (std::ssize(elements) < tensor.out->cols())
        elements.push_back({tensor.out->at(0, std::ssize(elements)), 0});
      const baselines::RopeReference reference(a, tensor.on(Side::kHost));
      for (std::int64_t i = 0; i < a.batch * a.tokens * tensor.heads * a.dim; ++i) {
        const std::int64_t token = i / a.dim / tensor.heads;
        const std::int64_t head = i / a.dim % tensor.heads;
        const bool in_table = a.positions[token] >= 0 && a.positions[token] < a.table_rows;
        elements.at(tensor.out_start + baselines::head_offset(a, tensor.out_strides, token, head) + i % a.dim) =
            in_table ? reference.output(token, head, i % a.dim) : Expected{std::nan(""), 0};
      }
    }
    for (const auto& buffer : buffers)
      trial.expect(*buffer.first, 2, [&](std::int64_t, std::int64_t col) { return buffer.second[col]; });
  }
};

TEST_P(Rope, PackedAndDense) {
  for_every_form({});
  for_every_form({.batch = 3, .tokens = 4, .q_heads = 4, .kv_heads = 4, .dim = 64});
  for_every_form({.tokens = 1, .q_heads = 1, .kv_heads = 0, .dim = 2});
}

TEST_P(Rope, EitherTensorAlone) {
  for_every_form({.kv_heads = 0});
  for_every_form({.q_heads = 0, .kv_heads = 3});
}

TEST_P(Rope, PartialRotaryLeavesTheRestAlone) {
  for_every_form({.dim = 64, .rotary = 6});
  for_every_form({.dim = 128, .rotary = 96});
  for_every_form({.dim = 96});
  for_every_form({.dim = 72, .rotary = 16});
  for_every_form({.dim = 65, .rotary = 64});
}

TEST_P(Rope, TheLast64OfLatentAttentionsHeads) {
  for_every_form({.q_heads = 16, .dim = 64, .head_padding = 128, .offset = 128});
}

TEST_P(Rope, ServesEveryMisalignment) {
  for_every_form({.head_padding = 3});
  for_every_form({.offset = 1});
  for_every_form({.table_offset = 1});
}

TEST_P(Rope, FarPositions) { for_every_form({.dim = 16, .table_rows = 131072}); }

TEST_P(Rope, NoTokensIsSuccess) { for_every_form({.tokens = 0}); }

INSTANTIATE_TEST_SUITE_P(Paths, Rope, testing::ValuesIn(every_path(/*with_cub=*/false)), path_name);

// What the kernel library promises beyond a right result.
class RopeLibrary : public Rope {};

TEST_P(RopeLibrary, EnoughTokensForSeveralHeadsToAThread) {
  for (const Layout layout : {Layout::kFused, Layout::kHeadsFirst}) {
    const RopeShape shape{.batch = 3, .tokens = 401, .q_heads = 7, .kv_heads = 3, .rotary = 96};
    EXPECT_TRUE(make(DType::kBf16, RopeStyle::kInterleaved, layout, shape).is_right());
  }
}

TEST_P(RopeLibrary, APositionOutsideTheTableGivesNan) {
  for_every_form({.stray_position = 64});
  for_every_form({.offset = 1, .stray_position = -1});
}

TEST_P(RopeLibrary, RunsInAGraph) { for_every_form({}, &Trial::gives_the_same_bits_from_a_graph); }

TEST_P(RopeLibrary, SeesWhatThePrecedingKernelWrote) {
  for_every_form({}, &Trial::sees_what_the_preceding_kernel_wrote);
}

INSTANTIATE_TEST_SUITE_P(Paths, RopeLibrary, testing::ValuesIn(library_paths()), path_name);

// These return before they touch CUDA, so they need no GPU.
TEST(RopeArguments, EmptyLaunchesNothingAndBadOnesAreRefused) {
  alignas(16) std::array<float, 64> memory{};
  const std::array<std::int32_t, 2> positions{};
  const HeadStrides dense{.head = 8, .token = 16};
  const auto status = status_with(rope, {.tokens = 2,
                                         .dim = 8,
                                         .q = {2, memory.data(), dense, memory.data(), dense},
                                         .positions = positions.data(),
                                         .cos_sin = memory.data(),
                                         .table_rows = 1});
  EXPECT_EQ(status([](auto& a) { a.tokens = 0; }), cudaSuccess);
  EXPECT_EQ(status([](auto& a) { a.q = {}; }), cudaSuccess);
  EXPECT_EQ(status([](auto& a) { a.batch = -1; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.batch = 1 << 30; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.batch = 2; }), cudaErrorInvalidValue) << "its stride is 0";
  EXPECT_EQ(status([](auto& a) { a.rotary = 3; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.rotary = 10; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.q.in_strides.token = 32; }), cudaErrorInvalidValue) << "in place";
  EXPECT_EQ(status([](auto& a) { a.k.heads = 1; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.positions = nullptr; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.table_rows = 0; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.style = static_cast<RopeStyle>(2); }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.dtype = DType::kInt32; }), cudaErrorInvalidValue);
}

}  // namespace
}  // namespace kernelmark::test
