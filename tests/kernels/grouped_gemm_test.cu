// The GEMM's parts compose: a tile scheduler and a store of this file's own make a grouped GEMM of the library's
// persistent kernel, with each group's rows known only on the device.
#include <array>
#include <cstdint>
#include <vector>

#include "bench/fp8/scaling.h"
#include "kernels/common/launch.cuh"
#include "kernels/gemm/epilogue/direct_store.cuh"
#include "kernels/gemm/epilogue/tile_scale_and_bias.cuh"
#include "kernels/gemm/sm90_gemm_persistent.cuh"
#include "tests/support/trial.h"

namespace kernelmark::detail {
namespace {

constexpr int kTileM = 128;
constexpr int kTileN = 96;

/// Numbers the tiles group by group, and deals them out round-robin.
class GroupedScheduler {
 public:
  struct Params {
    const std::int32_t* starts;  ///< [groups + 1]: each group's first row, and then m.
    int groups;
    int k_blocks;
  };

  __device__ GroupedScheduler(const Params& p, const GemmParams& gemm, MulticastPair /*pair*/)
      : p_(p), col_tiles_(ceil_div(gemm.n, kTileN)), index_(blockIdx.x) {
    find_group();
  }

  [[nodiscard]] __device__ bool done() const { return group_ == p_.groups; }

  [[nodiscard]] __device__ WorkTile tile() const {
    return {
        group_, first_row_ + index_ / col_tiles_ * kTileM, row_end_, index_ % col_tiles_ * kTileN, {0, p_.k_blocks}};
  }

  __device__ void advance() {
    index_ += gridDim.x;
    find_group();
  }

 private:
  __device__ void find_group() {
    for (; !done(); ++group_) {
      first_row_ = p_.starts[group_];
      row_end_ = p_.starts[group_ + 1];
      const int tiles = ceil_div(row_end_ - first_row_, kTileM) * col_tiles_;
      if (index_ < tiles) return;
      index_ -= tiles;
    }
  }

  const Params& p_;
  int col_tiles_;
  int index_;  // Within the group.
  int group_ = 0;
  int first_row_ = 0;
  int row_end_ = 0;
};

/// Stores a tile at once, and stops at the end of its group.
template <class T>
struct ImmediateStore {
  struct Params {};

  __device__ ImmediateStore(const Params& /*p*/, const GemmParams& gemm, std::uint32_t /*buffers*/, int warp)
      : gemm(gemm), warp(warp) {}

  __device__ void take(const float (&d)[kTileN / 2], const WorkTile& tile) const {
#pragma unroll
    for (int col = 0; col < kTileN; col += 8)
      store_fragment<T>(gemm, tile.row + 16 * warp, tile.row_end, tile.col + col, d + col / 2);
  }

  __device__ void drain(int /*first_col*/, int /*end*/) const {}

  template <class Mainloop>
  __device__ void flush(const Mainloop& /*mainloop*/) const {}

  const GemmParams& gemm;
  int warp;
};

template <class T, bool kBlockScales>
cudaError_t launch_grouped(const GemmProblem& a, const test::Matrix& starts, int blocks, cudaStream_t stream) {
  using Mainloop = MainloopFor<T, kBlockScales, kTileM, kTileN>;
  using Transform = TileScaleAndBias<T, kTileN, Mainloop::kScalesLeft>;
  const int groups = static_cast<int>(starts.cols()) - 1;
  PersistentParams<GroupedScheduler, ImmediateStore<T>> p{};
  p.scheduler = {static_cast<const std::int32_t*>(starts.twin()), groups, static_cast<int>(HopperTile::k_blocks(a))};
  const cudaError_t status = plan_mainloop(p.mainloop, p.maps, a, {kTileM, kTileN}, Multicast::kNone, 0, groups);
  if (status != cudaSuccess) return status;
  const Grid grid{.blocks = blocks, .threads = kPersistentThreads<Mainloop>, .shared_bytes = p.mainloop.shared_bytes};
  return launch(gemm_persistent<GroupedScheduler, Mainloop, Transform, ImmediateStore<T>>, grid, p, stream);
}

class GroupedGemm : public test::PathTest {
 protected:
  static constexpr std::array kStarts = {0, 5, 5, 140, 141, 203};
  static constexpr std::int64_t kGroups = kStarts.size() - 1;
  static constexpr std::int64_t kM = kStarts.back();
  static constexpr std::int64_t kN = 200;
  static constexpr std::int64_t kK = 656;

  /// In bf16 without a `scaling`, and else in FP8.
  void expect_right(std::optional<Scaling> scaling) {
    test::Trial trial(device(), DType::kBf16, scaling ? "grouped FP8" : "grouped");
    std::mt19937 random(2026);
    const auto filled = [&](DType dtype, std::int64_t rows, std::int64_t cols, float low, float high) -> test::Matrix& {
      test::Matrix& matrix = trial.input_of(dtype, rows, cols);
      matrix.fill(random, low, high);
      return matrix;
    };
    const DType operands = scaling ? DType::kE4m3 : DType::kBf16;
    const bool blocks = scaling == Scaling::kBlock;
    const test::Matrix& x = filled(operands, kM, kK, -1, 1);
    const test::Matrix& w = filled(operands, kGroups * kN, kK, -1, 1);
    const test::Matrix& bias = filled(DType::kBf16, kGroups, kN, -4, 4);
    const test::Matrix& x_scale = filled(DType::kFp32, scale_blocks(kK), kM, 0.5F, 2);
    const test::Matrix& w_scale = blocks ? filled(DType::kFp32, kGroups * scale_blocks(kN), scale_blocks(kK), 0.5F, 2)
                                         : filled(DType::kFp32, kGroups, kN, 0.5F, 2);
    const test::Matrix& y = trial.output(kM, kN);
    test::Matrix& starts = trial.input_of(DType::kInt32, 1, kGroups + 1);
    for (std::size_t i = 0; i < kStarts.size(); ++i) starts.set(0, i, kStarts[i]);

    const auto formula = [&](std::int64_t row, std::int64_t col) {
      const std::int64_t group = std::ranges::upper_bound(kStarts, row) - kStarts.begin() - 1;
      const auto scale = [&](std::int64_t k_block) {
        if (blocks) return x_scale.at(k_block, row) * w_scale.at(group * scale_blocks(kN) + col / 128, k_block);
        return scaling ? x_scale.at(0, row) * w_scale.at(group, col) : 1;
      };
      test::Expected sum{};
      sum.add(bias.at(group, col));
      for (std::int64_t i = 0; i < kK; ++i) sum.add(x.at(row, i) * w.at(group * kN + col, i) * scale(i / 128));
      return sum;
    };
    trial.expect(y, kK, formula, {.term_error = scaling ? bench::kFp8TermError : 0});

    const GemmFp8Args args{DType::kBf16,
                           scaling.value_or(Scaling::kTensor),
                           kM,
                           kN,
                           kK,
                           x.twin(),
                           kK,
                           static_cast<float*>(x_scale.twin()),
                           w.twin(),
                           kK,
                           static_cast<float*>(w_scale.twin()),
                           y.twin(),
                           kN,
                           {},
                           bias.twin(),
                           scale_blocks(kK)};
    // Several tiles for each block, and none for some.
    for (const int grid : {2, 20}) {
      trial.set_launch([&](test::Executor executor) {
        if (!scaling) return launch_grouped<__nv_bfloat16, false>(unscaled(args), starts, grid, executor.stream);
        return (blocks ? launch_grouped<E4m3, true> : launch_grouped<E4m3, false>)(args, starts, grid, executor.stream);
      });
      EXPECT_TRUE(trial.is_right()) << grid << " blocks";
    }
  }
};

TEST_P(GroupedGemm, IsASchedulerAndAStoreAway) {
  DeviceTraits traits;
  KERNELMARK_CUDA(current_device_traits(traits));
  if (!traits.wgmma) GTEST_SKIP() << "no sm_90a code runs here";
  expect_right(std::nullopt);
  expect_right(Scaling::kRow);
  expect_right(Scaling::kBlock);
}

INSTANTIATE_TEST_SUITE_P(, GroupedGemm, testing::Values(test::Path{"kernelmark"}), test::path_name);

}  // namespace
}  // namespace kernelmark::detail
