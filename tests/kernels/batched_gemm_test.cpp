#include "kernelmark/batched_gemm.h"

#include <fmt/format.h>

#include <array>

#include "tests/support/trial.h"

namespace kernelmark::test {
namespace {

class BatchedGemmTest : public PathTest {
 protected:
  testing::AssertionResult is_right(DType dtype, std::int64_t heads, std::int64_t m, std::int64_t n, std::int64_t k) {
    Trial trial(device(), dtype, fmt::format("{} heads of {} x {} x {}", heads, m, n, k));
    Matrix& x = trial.input(m, heads * k, {-1, 1}, {.padding = 8});
    Matrix& w = trial.input(heads * n, k, {-1, 1}, {.padding = 16});
    Matrix& y = trial.output(m, heads * n, {.padding = 8});
    trial.expect(y, k, [&](std::int64_t row, std::int64_t col) {
      Expected sum{};
      for (std::int64_t i = 0; i < k; ++i) sum.add(x.at(row, col / n * k + i) * w.at(col, i));
      return sum;
    });
    const BatchedGemmArgs args{dtype,      heads,    m,          n,        k,          x.twin(),
                               x.stride(), w.twin(), w.stride(), y.twin(), y.stride(), GetParam().options};
    trial.set_launch([&](Executor executor) { return batched_gemm(args, executor.stream); });
    return args.options.pdl ? trial.sees_what_the_preceding_kernel_wrote() : trial.gives_the_same_bits_from_a_graph();
  }
};

TEST_P(BatchedGemmTest, TheTwoThatAbsorbKvB) {
  EXPECT_TRUE(is_right(DType::kBf16, 2, 1, 512, 128));
  EXPECT_TRUE(is_right(DType::kFp16, 2, 5, 128, 512));
}

TEST_P(BatchedGemmTest, EveryTileWithRaggedEdgesAndMoreKBlocksThanStages) {
  EXPECT_TRUE(is_right(DType::kBf16, 3, 17, 40, 712));
  EXPECT_TRUE(is_right(DType::kFp16, 140, 17, 8, 584));
  EXPECT_TRUE(is_right(DType::kBf16, 70, 19, 72, 24));
  EXPECT_TRUE(is_right(DType::kBf16, 140, 33, 8, 328));
  EXPECT_TRUE(is_right(DType::kFp16, 40, 70, 136, 24));
}

INSTANTIATE_TEST_SUITE_P(, BatchedGemmTest, testing::ValuesIn(weightless_paths()), path_name);

TEST(BatchedGemmArguments, EmptyLaunchesNothingAndBadOnesAreRefused) {
  alignas(16) std::array<std::byte, 32> memory{};
  const auto status = status_with(batched_gemm, BatchedGemmArgs{DType::kBf16, 2, 1, 8, 16, memory.data(), 32,
                                                                memory.data(), 16, memory.data(), 16});
  EXPECT_EQ(status([](auto& a) { a.m = 0; }), cudaSuccess);
  EXPECT_EQ(status([](auto& a) { a.n = 4; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.y_head_stride = 16; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.k = 12; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.x_stride = 24; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.w_stride = 20; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.dtype = DType::kFp32; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([&](auto& a) { a.y = memory.data() + 2; }), cudaErrorInvalidValue);
}

}  // namespace
}  // namespace kernelmark::test
