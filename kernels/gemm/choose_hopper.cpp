// Which of Hopper's launches should be fastest, by a model of their times. Its constants are fitted to sweeps over the
// built-in models' shapes on an H100; on another Hopper card, what matters is that their ratios stay about the same.
#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/gemm/choose_config.h"

namespace kernelmark::detail {
namespace {

struct Launch {
  HopperTile tile;
  Multicast multicast;
  int split = 1;

  [[nodiscard]] int pair() const { return multicast == Multicast::kNone ? 1 : 2; }
  [[nodiscard]] std::int64_t blocks(const GemmArgs& a) const {
    return tile.row_units(a.m, multicast) * tile.col_units(a.n, multicast) * pair() * split;
  }
};

/// Like the largest, but limits that are close to each other add up somewhat.
double soft_max(double a, double b, double c = 0) {
  return std::sqrt(std::sqrt(a * a * a * a + b * b * b * b + c * c * c * c));
}

double microseconds(const GemmArgs& a, const Launch& launch, int sm_count) {
  // For one slice of K on one SM, by 128 x 64 outputs or by 128 rows of operands.
  constexpr double kMultiply = 0.12;
  constexpr double kFeed = 0.039;
  constexpr double kL2WithAllSmsBusy = 0.18;
  constexpr double kLeastSlice = 0.13;
  // Neighbouring SMs that ask for the same weights are partly served together.
  constexpr double kSharedAnyway = 0.6;
  // Once a tile or a launch.
  constexpr double kTileStart = 0.024;
  constexpr double kStore = 0.38;
  constexpr double kSplitStart = 0.23;
  constexpr double kExchange = 1.6;
  constexpr double kPairStart = 0.13;
  constexpr double kDramBytes = 3.1e6;

  const auto real = [](std::int64_t value) { return static_cast<double>(value); };
  const HopperTile& tile = launch.tile;
  const double x_rows = real(std::min<std::int64_t>(tile.m, a.m)) / 128;
  const double w_rows = tile.n / 128.0;
  const double outputs = 2 * x_rows * w_rows;
  const bool neighbours_share = launch.multicast == Multicast::kNone && launch.split == 1 && a.m > tile.m;
  const double from_l2 =
      x_rows * (launch.multicast == Multicast::kX ? 0.5 : 1) + w_rows * (launch.multicast == Multicast::kW ? 0.5
                                                                         : neighbours_share ? kSharedAnyway
                                                                                            : 1);
  const double busy = std::min(1.0, real(launch.blocks(a)) / sm_count);
  const double slice = soft_max(kMultiply * tile.m * tile.n / (128 * 64) + kFeed * (x_rows + w_rows),
                                kL2WithAllSmsBusy * busy * from_l2, kLeastSlice);

  const double slices = real(ceil_div(a.k, std::int64_t{HopperTile::kK} * launch.split));
  const double loop = real(ceil_div(launch.blocks(a), sm_count)) * (slices * slice + kTileStart);
  const double dram = kGemmElementBytes * real(a.m * a.k + a.n * a.k + a.m * a.n) / kDramBytes;
  return soft_max(loop, dram) + kStore * outputs + (launch.split > 1 ? kSplitStart + kExchange * outputs : 0) +
         (launch.pair() > 1 ? kPairStart : 0);
}

/// A cluster lies within one group of SMs. Groups have up to 18, and which have fewer differs from card to card.
bool runs_at_once(const GemmArgs& a, const Launch& launch, int sm_count) {
  const int cluster = launch.pair() * launch.split;
  return cluster <= kMaxCluster &&
         launch.blocks(a) <= (cluster <= 2 ? sm_count : sm_count / 18 * (16 / cluster * cluster));
}

}  // namespace

GemmConfig choose_hopper_config(const GemmArgs& a, const DeviceTraits& device) {
  GemmConfig best;
  double best_time = std::numeric_limits<double>::infinity();
  const auto consider = [&](const Launch& launch, const GemmConfig& config) {
    const bool half_is_idle = a.m <= launch.tile.m * (launch.multicast == Multicast::kW ? 2 : 1) / 2;
    if (half_is_idle && (launch.tile.m > 64 || launch.multicast == Multicast::kW)) return;
    if (const double time = microseconds(a, launch, device.sm_count); time < best_time) {
      best_time = time;
      best = config;
    }
  };

  // The persistent kernel stores through the TMA; where that cannot reach y, the other one serves without a split.
  const bool tma_stores = output_aligned(a);
  const std::int64_t most_parts = std::min<std::int64_t>(kMaxCluster, ceil_div(a.k, HopperTile::kK));
  for (const Multicast multicast : {Multicast::kNone, Multicast::kW, Multicast::kX}) {
    for (int tile = 0; tma_stores && tile < std::ssize(kPersistentTiles); ++tile) {
      consider({kPersistentTiles.at(tile), multicast}, PersistentConfig{tile, multicast});
    }
    for (int tile = 0; tile < std::ssize(kSplitKTiles); ++tile) {
      for (int split = tma_stores ? 2 : 1; split <= most_parts; ++split) {
        const Launch launch{kSplitKTiles.at(tile), multicast, split};
        if (split == 1 || runs_at_once(a, launch, device.sm_count))
          consider(launch, SplitKConfig{tile, split, multicast});
      }
    }
  }
  return best;
}

}  // namespace kernelmark::detail
