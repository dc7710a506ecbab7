// The sparse GEMV in every config, and its baselines, against the float64 reference.
#include "baselines/sparse_gemv/sparse_gemv.h"

#include <fmt/format.h>

#include <cmath>
#include <limits>

#include "baselines/sparse_gemv/reference.cuh"
#include "bench/harness/launcher.h"
#include "kernels/sparse_gemv/config.h"
#include "tests/support/trial.h"

namespace kernelmark::test {
namespace {

constexpr std::array k16Bits = {DType::kFp16, DType::kBf16};

struct Product {
  std::int64_t n;
  std::int64_t k;
  float threshold = 0.5;  ///< x lies between -1 and 1.
  Placement x{};
  Placement w{};
  Placement y{};
  std::function<void(Matrix& x)> change = [](Matrix&) {};
};

class SparseGemv : public PathTest {
 protected:
  using Launch = baselines::Launch<SparseGemvArgs>;

  /// The rows that are dropped hold NaN.
  Trial make(DType dtype, const Product& p, const Launch& launch = sparse_gemv, bench::Precision precision = {}) {
    Trial trial(device(), dtype, fmt::format("{} -> {} above {}", p.k, p.n, p.threshold));
    Matrix& x = trial.input(1, p.k, {-1, 1}, p.x);
    Matrix& w = trial.input(p.k, p.n, {-1, 1}, p.w);
    Matrix& y = trial.output(1, p.n, p.y);
    p.change(x);
    for (std::int64_t i = 0; i < p.k * p.n; ++i) {
      if (std::abs(x.at(0, i / p.n)) <= p.threshold) w.set(i / p.n, i % p.n, std::nanf(""));
    }
    const LaunchOptions options = trial.with_workspace(GetParam().options, baselines::gather_workspace(p.n, p.k));
    const auto args = [&](Side side) {
      return SparseGemvArgs{dtype, p.n, p.k, x.on(side), w.on(side), w.stride(), y.on(side), p.threshold, options};
    };
    const baselines::SparseGemvReference reference(args(Side::kHost));
    trial.expect(
        y, p.k, [&](std::int64_t, std::int64_t col) { return reference.output(col); }, precision);
    trial.set_launch([launch, bound = args(Side::kTwin)](Executor executor) { return launch(bound, executor.stream); });
    return trial;
  }

  void check(const Product& p) {
    for (const DType dtype : k16Bits) {
      if (GetParam().kind == Path::kLibrary) {
        EXPECT_TRUE(make(dtype, p).is_right());
      } else if (GetParam().kind == Path::kHost) {
        EXPECT_TRUE(
            make(dtype, p, bench::host_variant<SparseGemvArgs>(baselines::sparse_gemv_on_host)[0].launch).is_right());
      } else {
        // Each check takes the next tile, so the tests go through them all.
        const SparseGemvArgs shape{.n = p.n, .k = p.k};
        const auto atomic = baselines::splitk_atomic_variants(shape);
        const std::size_t tile = next_tile_++ % atomic.size();
        EXPECT_TRUE(make(dtype, p, atomic[tile].launch, {.sums_in_output = baselines::kMaxSplits}).is_right());
        EXPECT_TRUE(make(dtype, p, baselines::gather_variants(shape).at(tile).launch).is_right());
      }
    }
  }

 private:
  std::size_t next_tile_ = 0;
};

TEST_P(SparseGemv, FromNoSparsityToAll) {
  for (const float threshold : {0.0F, 0.25F, 0.9F, 0.999F, 1.0F, kInfinity}) check({264, 1024, threshold});
}

TEST_P(SparseGemv, OddSizes) {
  for (const Product& p :
       {Product{769, 513}, {768, 513}, {769, 512}, {1, 1, 0}, {8, 7}, {8, 0}, {3, 20001}, {8, 40001}})
    check(p);
}

TEST_P(SparseGemv, ServesEveryMisalignment) {
  check({.n = 256, .k = 1024, .x = {.offset = 1}});
  check({.n = 256, .k = 1024, .w = {.offset = 1}});
  check({.n = 256, .k = 1024, .w = {.padding = 3}});
  check({.n = 256, .k = 1024, .w = {.padding = 24}});
  check({.n = 256, .k = 1024, .y = {.offset = 1}});
}

TEST_P(SparseGemv, SurvivorsBunchedAtEitherEnd) {
  constexpr std::int64_t kLength = 18000;
  for (const std::int64_t start : {std::int64_t{0}, kLength - 700}) {
    const auto bunch = [&](Matrix& x) {
      for (std::int64_t i = start; i < start + 700; ++i) x.set(0, i, 2 + static_cast<float>(i % 5));
    };
    check({.n = 40, .k = kLength, .threshold = 1, .change = bunch});
  }
}

TEST_P(SparseGemv, TiesAreDroppedAndTheNextValueIsKept) {
  const auto round_the_threshold = [](Matrix& x) {
    const float step = x.dtype() == DType::kFp16 ? 0x1p-11F : 0x1p-8F;
    for (std::int64_t i = 0; i < x.cols(); ++i)
      x.set(0, i, (i % 2 == 0 ? 1.0F : -1.0F) * (0.5F + static_cast<float>(i % 3 - 1) * step));
  };
  // The last two are no 16-bit values, and must not be rounded to the nearest.
  for (const float threshold : {0.5F, 0.49999F, 0.50048F})
    check({.n = 64, .k = 96, .threshold = threshold, .change = round_the_threshold});
  check({.n = 64, .k = 96, .threshold = -0.0F, .change = [](Matrix& x) { x.set(0, 3, -0.0F); }});
}

TEST_P(SparseGemv, ANanIsKeptAndReachesEveryOutput) {
  for (const float threshold : {0.5F, 1e9F, kInfinity})
    check({.n = 72, .k = 2000, .threshold = threshold, .change = [](Matrix& x) { x.set(0, 1777, std::nanf("")); }});
}

INSTANTIATE_TEST_SUITE_P(Paths, SparseGemv,
                         testing::Values(Path{"kernelmark"}, Path{"portable", Path::kLibrary, {.portable = true}},
                                         Path{"atomics", Path::kCub}, Path{"host", Path::kHost}),
                         path_name);

// What the kernel library promises beyond a right result.
class SparseGemvLibrary : public SparseGemv {};

TEST_P(SparseGemvLibrary, EveryConfig) {
  detail::DeviceTraits traits;
  ASSERT_EQ(detail::usable_device_traits(GetParam().options, traits), cudaSuccess);
  for (int index = 0; index < std::ssize(detail::kSparseTiles); ++index) {
    const detail::SparseTile& tile = detail::kSparseTiles.at(index);
    for (const detail::SparseConfig& config :
         {detail::SparseConfig{index, 1, 2}, {index, 1, 3}, {index, 2, 3}, {index, 8, 2}}) {
      const auto launch = [=](const SparseGemvArgs& a, cudaStream_t stream) {
        return launch_sparse_gemv(a, config, traits, stream);
      };
      // A full list and then a short one; or a ragged second tile.
      const Product product = config.stages == 2 ? Product{8, tile.span() + 24, 0} : Product{tile.columns() + 8, 2001};
      if (!suits(config, product.k, traits)) continue;
      EXPECT_TRUE(make(k16Bits.at((index + config.stages) % 2), product, launch).is_right())
          << "tile " << index << " split " << config.split;
    }
  }
}

TEST_P(SparseGemvLibrary, GivesTheSameBitsAndSeesWhatThePrecedingKernelWrote) {
  for (const Product& p : {Product{256, 4096}, {6144, 128}, {65, 1001}}) {
    EXPECT_TRUE(make(DType::kFp16, p).gives_the_same_bits_from_a_graph());
    EXPECT_TRUE(make(DType::kBf16, p).sees_what_the_preceding_kernel_wrote());
  }
}

INSTANTIATE_TEST_SUITE_P(Paths, SparseGemvLibrary, testing::ValuesIn(library_paths()), path_name);

TEST(SparseGemvConfig, EveryChoiceSuitsItsCardAndFillsItWhereItCan) {
  for (const detail::DeviceTraits device :
       {detail::DeviceTraits{132, true, true, 227 << 10}, {84, false, false, 99 << 10}}) {
    for (std::int64_t n = 8; n < 300000; n += 8 + n / 16 * 8) {
      for (const std::int64_t k : {0, 1, 896, 4096, 14336, 53248}) {
        for (const bool aligned : {false, true}) {
          const detail::SparseConfig config = detail::choose_sparse_config(n, k, aligned, device);
          const detail::SparseTile& tile = detail::kSparseTiles.at(config.tile);
          ASSERT_TRUE(suits(config, k, device) && tile.aligned == aligned) << n << " x " << k;
          ASSERT_TRUE(n < 4096 || detail::ceil_div(n, tile.columns()) * config.split >= device.sm_count / 3) << n;
        }
      }
    }
  }
}

// These return before they touch CUDA, so they need no GPU.
TEST(SparseGemvArguments, EmptyLaunchesNothingAndBadOnesAreRefused) {
  alignas(16) std::array<char, 64> memory{};
  const auto status = status_with(sparse_gemv, {DType::kFp16, 8, 1, memory.data(), memory.data(), 8, memory.data()});
  EXPECT_EQ(sparse_gemv({.n = 0, .k = 8}, nullptr), cudaSuccess);
  EXPECT_EQ(status([](auto& a) { a.k = -1; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.w_stride = 7; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.w_stride = std::int64_t{1} << 31; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.y = nullptr; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([&](auto& a) { a.x = memory.data() + 1; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.threshold = -1; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.threshold = std::nanf(""); }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.dtype = DType::kFp32; }), cudaErrorInvalidValue);
}

}  // namespace
}  // namespace kernelmark::test
