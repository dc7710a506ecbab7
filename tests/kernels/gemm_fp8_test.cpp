#include <fmt/format.h>

#include <array>
#include <cmath>
#include <random>
#include <vector>

#include "baselines/matmul/matmul.h"
#include "bench/fp8/scaling.h"
#include "kernelmark/fp8.h"
#include "kernels/common/e4m3.cuh"
#include "kernels/gemm/config.h"
#include "tests/support/trial.h"

namespace kernelmark::test {
namespace {

using detail::Multicast;

constexpr std::array kGemmScalings = {Scaling::kTensor, Scaling::kRow, Scaling::kBlock};

struct Fp8Form {
  Scaling scaling;
  DType dtype = DType::kBf16;
  bool bias = false;
  bool as_stored = false;  ///< The block scales of w have no padding, as in a checkpoint.
};

constexpr auto kForms = std::to_array<Fp8Form>({{Scaling::kTensor},
                                                {Scaling::kTensor, DType::kBf16, /*bias=*/true},
                                                {Scaling::kRow, DType::kFp16},
                                                {Scaling::kRow, DType::kBf16, /*bias=*/true},
                                                {Scaling::kBlock},
                                                {Scaling::kBlock, DType::kFp16, /*bias=*/true, /*as_stored=*/true}});

struct Shape {
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
  std::array<Placement, 3> of{};  ///< x, w and y.
};

/// The places of the scales are spelt out as the header documents them.
class Fp8GemmTrial : public Trial {
 public:
  Fp8GemmTrial(bench::Device& device, const Fp8Form& form, const Shape& s, LaunchOptions options = {})
      : Trial(device, form.dtype,
              fmt::format("scaling {}, bias {}, {} x {} x {}", static_cast<int>(form.scaling), form.bias, s.m, s.n,
                          s.k)) {
    std::mt19937 random(s.m + s.n + s.k);
    const auto filled = [&](DType type, std::int64_t rows, std::int64_t cols, Placement placement = {}) -> Matrix& {
      Matrix& matrix = input_of(type, rows, cols, placement);
      type == DType::kE4m3 ? matrix.fill(random, -448, 448) : matrix.fill(random, 1e-3F, 5e-3F);
      return matrix;
    };
    const bool blocks = form.scaling == Scaling::kBlock;
    const bool rows = form.scaling == Scaling::kRow;
    const std::int64_t k_blocks = (s.k + 127) / 128;
    const Matrix& x = filled(DType::kE4m3, s.m, s.k, s.of[0]);
    const Matrix& w = filled(DType::kE4m3, s.n, s.k, s.of[1]);
    const Matrix& x_scale = filled(DType::kFp32, blocks ? k_blocks : 1, blocks || rows ? s.m : 1);
    const Matrix& w_scale =
        blocks ? filled(DType::kFp32, (s.n + 127) / 128, k_blocks, {.padding = form.as_stored ? 0 : -k_blocks & 3})
               : filled(DType::kFp32, 1, rows ? s.n : 1);
    const Matrix& y = output(s.m, s.n, s.of[2]);
    const Matrix* bias = form.bias ? &input(1, s.n, {-40, 40}, s.of[2]) : nullptr;
    if (options.constant_weights) {
      declare_constant(w);
      declare_constant(w_scale);
    }

    const auto scaled = [&](const Matrix& operand, const Matrix& scale, const auto& scale_of_block) {
      return operand.by_row([&](std::int64_t row) {
        std::vector<double> values(s.k);
        for (std::int64_t i = 0; i < s.k; ++i)
          values[i] = operand.at(row, i) * (blocks ? scale_of_block(row, i / 128) : scale.at(0, rows ? row : 0));
        return values;
      });
    };
    const auto xs = scaled(x, x_scale, [&](auto token, auto k_block) { return x_scale.at(k_block, token); });
    const auto ws = scaled(w, w_scale, [&](auto row, auto k_block) { return w_scale.at(row / 128, k_block); });
    const auto formula = [&](std::int64_t row, std::int64_t col) {
      Expected sum{};
      if (bias != nullptr) sum.add(bias->at(0, col));
      for (std::int64_t i = 0; i < s.k; ++i) sum.add(xs[row][i] * ws[col][i]);
      return sum;
    };
    expect(y, s.k, formula, {.term_error = bench::kFp8TermError});

    args_ = {form.dtype,
             form.scaling,
             s.m,
             s.n,
             s.k,
             x.twin(),
             x.stride(),
             static_cast<float*>(x_scale.twin()),
             w.twin(),
             w.stride(),
             static_cast<float*>(w_scale.twin()),
             y.twin(),
             y.stride(),
             options,
             bias != nullptr ? bias->twin() : nullptr,
             form.as_stored ? k_blocks : 0};
    set_launch([args = args_](Executor executor) { return gemm_fp8(args, executor.stream); });
  }

  [[nodiscard]] const GemmFp8Args& args() const { return args_; }

  template <class Config>
  testing::AssertionResult is_right_with(const Config& config, const detail::DeviceTraits& traits) {
    set_launch([this, config, traits](Executor executor) {
      return detail::launch_gemm(args_, config, traits, executor.stream);
    });
    return is_right();
  }

 private:
  GemmFp8Args args_;
};

class Fp8Baseline : public PathTest {};

TEST_P(Fp8Baseline, TakesEachScaleFromItsDocumentedPlace) {
  const bool on_gpu = device().executor().on_gpu;
  if (on_gpu && device().info().compute_capability != "9.0") GTEST_SKIP() << "only Hopper has every scaling";
  for (const Scaling scaling : kGemmScalings) {
    Fp8GemmTrial trial(device(), {scaling}, {8, 320, 640});
    baselines::Product product = baselines::as_product(trial.args());
    product.options = trial.with_workspace({}, baselines::kCublasLtWorkspace);
    const auto variants = baselines::product_variants(on_gpu, product);
    ASSERT_FALSE(variants.empty());
    trial.set_launch([&](Executor executor) { return variants[0].launch(product, executor.stream); });
    EXPECT_TRUE(trial.is_right());
  }
}

INSTANTIATE_TEST_SUITE_P(, Fp8Baseline, testing::Values(Path{"gpu", Path::kThrust}, Path{"host", Path::kHost}),
                         path_name);

class GemmFp8Tiles : public PathTest {
 protected:
  static detail::DeviceTraits traits() {
    detail::DeviceTraits traits;
    KERNELMARK_CUDA(detail::current_device_traits(traits));
    return traits;
  }
};

TEST_P(GemmFp8Tiles, Decode) {
  for (const Fp8Form& form : kForms) {
    Fp8GemmTrial trial(device(), form, {19, 165, 4112, {{{16}, {32}, {3}}}});
    for (int tile = 0; tile < std::ssize(detail::kDecodeTiles); ++tile) {
      if (!detail::kDecodeTiles.at(tile).serves(/*fp8=*/true)) continue;
      for (const auto& [warps, split] : {std::pair{1, 1}, {16, 1}, {3, traits().hopper ? detail::kMaxCluster : 1}})
        EXPECT_TRUE(trial.is_right_with(detail::DecodeConfig{tile, warps, split}, traits())) << ", tile " << tile;
    }
  }
}

TEST_P(GemmFp8Tiles, Stream) {
  detail::DeviceTraits few = traits();
  few.sm_count = 3;  // So that each block walks several tiles.
  for (const Fp8Form& form : kForms) {
    for (const LaunchOptions& options : {LaunchOptions{}, {.pdl = few.hopper, .constant_weights = true}}) {
      Fp8GemmTrial trial(device(), form, {13, 165, 1168, {{{16}, {32}, {3}}}}, options);
      for (const int warps : {1, 2, 5}) EXPECT_TRUE(trial.is_right_with(detail::StreamConfig{warps}, few)) << warps;
      EXPECT_TRUE(!options.pdl || trial.sees_what_the_preceding_kernel_wrote());
    }
  }
}

TEST_P(GemmFp8Tiles, Persistent) {
  detail::DeviceTraits few = traits();
  if (!few.wgmma) GTEST_SKIP() << "no sm_90a code runs here";
  few.sm_count = 4;  // So that each block walks several tiles.
  for (const Fp8Form& form : kForms) {
    // One k-block, and more than the pipeline has stages.
    for (const Shape& shape : {Shape{301, 552, 48, {{{16}, {0}, {8}}}}, Shape{130, 520, 1680, {{{0}, {16}, {0}}}}}) {
      Fp8GemmTrial trial(device(), form, shape);
      for (int tile = 0; tile < std::ssize(detail::kPersistentTiles); ++tile) {
        for (const Multicast multicast : {Multicast::kNone, Multicast::kW, Multicast::kX}) {
          if (!detail::kPersistentTiles.at(tile).allows(multicast)) continue;
          EXPECT_TRUE(trial.is_right_with(detail::PersistentConfig{tile, multicast}, few)) << ", tile " << tile;
        }
      }
    }
  }
}

TEST_P(GemmFp8Tiles, SplitK) {
  if (!traits().wgmma) GTEST_SKIP() << "no sm_90a code runs here";
  for (const Fp8Form& form : kForms) {
    Fp8GemmTrial trial(device(), form, {150, 131, 2512, {{{16}, {16}, {2, 1}}}});
    for (int tile = 0; tile < std::ssize(detail::kSplitKTiles); ++tile) {
      for (const detail::SplitKConfig& config :
           {detail::SplitKConfig{tile, 1}, {tile, 5}, {tile, 3, Multicast::kW}, {tile, 2, Multicast::kX}})
        EXPECT_TRUE(trial.is_right_with(config, traits())) << ", tile " << tile;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, GemmFp8Tiles, testing::Values(Path{"kernelmark"}), path_name);

class GemmFp8 : public PathTest {};

/// One for each kernel.
constexpr std::array<Shape, 6> kEachFp8Kernel = {
    {{1, 200, 4096}, {16, 24, 8192}, {40, 24, 8192}, {200, 264, 256}, {3, 133, 195}, {70, 133, 195}}};

TEST_P(GemmFp8, EachKernelGivesTheSameBitsOrFollowsThePrecedingOne) {
  const LaunchOptions& options = GetParam().options;
  for (const Fp8Form& form : kForms) {
    for (const Shape& shape : kEachFp8Kernel) {
      Fp8GemmTrial trial(device(), form, shape, options);
      EXPECT_TRUE(options.pdl ? trial.sees_what_the_preceding_kernel_wrote()
                              : trial.gives_the_same_bits_from_a_graph());
    }
  }
}

TEST_P(GemmFp8, RandomShapesStridesAndAlignments) {
  std::mt19937 random(2026);
  const auto below = [&](std::int64_t end) { return static_cast<std::int64_t>(random() % end); };
  for (int i = 0; i < 45; ++i) {
    const std::int64_t in = below(4) == 0 ? 1 : 16;
    const std::int64_t out = below(3) == 0 ? 1 : 8;
    const std::int64_t m = 1 + below(1 << below(9));
    const std::int64_t n = out * (1 + below((8 << below(7)) / out));
    const std::int64_t k = in * (1 + below(1 + std::min<std::int64_t>(16 << below(10), 2'000'000 / (m * n)) / in));
    const auto place = [&](std::int64_t unit) { return Placement{unit * below(3), unit * below(2)}; };
    Fp8GemmTrial trial(device(), kForms.at(i % kForms.size()), {m, n, k, {place(in), place(in), place(out)}},
                       GetParam().options);
    EXPECT_TRUE(trial.is_right());
  }
}

TEST_P(GemmFp8, NoTermsGiveZerosWithoutScales) {
  for (const Scaling scaling : kGemmScalings) {
    Trial trial(device(), DType::kBf16, "k = 0");
    const Matrix& y = trial.output(5, 9);
    trial.expect(y, 1, [](auto, auto) { return Expected{0, 0}; });
    const GemmFp8Args args{
        .scaling = scaling, .m = 5, .n = 9, .y = y.twin(), .y_stride = 9, .options = GetParam().options};
    trial.set_launch([&](Executor executor) { return gemm_fp8(args, executor.stream); });
    EXPECT_TRUE(trial.is_right());
  }
}

INSTANTIATE_TEST_SUITE_P(, GemmFp8, testing::ValuesIn(library_paths()), path_name);

/// The host has the conversion of the cards without FP8.
TEST(WidenE4m3, AgreesWithTheToolkitOnEveryPair) {
  for (unsigned pair = 0; pair < 1 << 16; ++pair) {
    for (const int half : {0, 1}) {
      const float ours = __half2float(__ushort_as_half(detail::widen(pair) >> 16 * half));
      const float theirs = baselines::decode_fp8(DType::kE4m3, pair >> 8 * half);
      ASSERT_TRUE(std::isnan(theirs) ? std::isnan(ours) : ours == theirs) << pair;
    }
  }
}

// These return before they touch CUDA, so they need no GPU.
TEST(GemmFp8Arguments, EmptyLaunchesNothingAndBadOnesAreRefused) {
  std::array<float, 16> memory{};
  float* const data = memory.data();
  const auto status = status_with(
      gemm_fp8, GemmFp8Args{DType::kBf16, Scaling::kRow, 1, 1, 8, data, 8, data, data, 8, data, data + 8, 1});
  EXPECT_EQ(gemm_fp8({.m = 0, .n = 8, .k = 8}, nullptr), cudaSuccess);
  EXPECT_EQ(status([](auto& a) { a.k = -1; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.dtype = DType::kE4m3; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.w_stride = 7; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.x_scale = nullptr; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.w_scale = nullptr; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([&](auto& a) { a.bias = reinterpret_cast<char*>(data) + 1; }), cudaErrorInvalidValue);
  for (const std::int64_t stride : {-1, 2}) {
    const auto with_short_scales = [&](GemmFp8Args& a) {
      a.scaling = Scaling::kBlock;
      a.k = a.x_stride = a.w_stride = 257;
      a.w_scale_stride = stride;
    };
    EXPECT_EQ(status(with_short_scales), cudaErrorInvalidValue);
  }
}

}  // namespace
}  // namespace kernelmark::test
