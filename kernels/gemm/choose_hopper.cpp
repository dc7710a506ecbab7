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

  [[nodiscard]] int pair() const { return blocks_that_share(multicast); }
  [[nodiscard]] std::int64_t blocks(const GemmProblem& a) const {
    return tile.row_units(a.m, multicast) * tile.col_units(a.n, multicast) * pair() * split;
  }
};

/// Like the largest, but limits that are close to each other add up somewhat.
double soft_max(double a, double b, double c = 0) {
  return std::sqrt(std::sqrt(a * a * a * a + b * b * b * b + c * c * c * c));
}

double real(std::int64_t value) { return static_cast<double>(value); }

/// Whether x is so much the larger operand that neighbouring blocks had better share it than w.
bool is_tall(const GemmProblem& a) { return a.m >= 2 * a.n; }

// Below, rows count in 128s, outputs in 128 x 64s, and times in microseconds.

/// The time of one k-block on one SM.
double k_block_time(const GemmProblem& a, const Launch& launch, double x_rows, double w_rows, int sm_count) {
  constexpr double kMultiply = 0.118;
  constexpr double kFeed = 0.034;
  constexpr double kLeast = 0.094;
  constexpr double kPairsLockstep = 1.01;
  constexpr double kScaleGroup = 0.002;
  constexpr double kPromotion = 0.08;
  const double own = (kMultiply * launch.tile.m * launch.tile.n / (128 * 64) + kFeed * (x_rows + w_rows)) *
                     (launch.pair() > 1 ? kPairsLockstep : 1) *
                     (a.has_block_scales() ? 1 + kScaleGroup * launch.tile.scale_groups() : 1);
  // With e4m3, a warpgroup waits for each k-block's wgmmas, and then promotes their sums.
  const double least = a.fp8 ? kLeast + kPromotion * w_rows : kLeast;

  // The L2 serves all SMs. Rows of the smaller operand are cheaper, since many SMs ask for them at once. Cheaper still
  // is the operand that neighbouring blocks share without multicast, though over several waves those drift apart. The
  // blocks of a split share nothing with their neighbours.
  constexpr double kHotRows = 0.024;
  constexpr double kColdRows = 0.281;
  constexpr double kNeighboursInStep = 0.243;
  constexpr double kNeighboursAdrift = 0.424;
  constexpr int kWavesToPart = 3;
  constexpr double kSplit = 1.217;
  const auto from_l2 = [&](double rows, std::int64_t size, Multicast halved_by) {
    return rows * (launch.multicast == halved_by ? 0.5 : 1) * (kHotRows + kColdRows * real(size) / real(a.m + a.n));
  };
  const bool neighbours_share = launch.pair() == 1 && launch.split == 1 && a.m > launch.tile.m;
  const std::int64_t waves = ceil_div(launch.blocks(a), sm_count);
  const double sharing = !neighbours_share || waves > kWavesToPart ? 1
                         : waves == 1                              ? kNeighboursInStep
                                                                   : kNeighboursAdrift;
  const double x_time = from_l2(x_rows, a.m, Multicast::kX);
  const double w_time = from_l2(w_rows, a.n, Multicast::kW);
  const double l2 = is_tall(a) ? sharing * x_time + w_time : x_time + sharing * w_time;
  const double load = std::sqrt(std::min(1.0, real(launch.blocks(a)) / sm_count)) * (launch.split > 1 ? kSplit : 1);
  return soft_max(own, load * l2, least);
}

double launch_time(const GemmProblem& a, const Launch& launch, int sm_count) {
  constexpr double kTileStart = 0.365;
  constexpr double kStore = 0.33;
  constexpr double kWideStore = 0.3;
  constexpr double kSplitStart = 0.237;
  constexpr double kSplitStore = 1.263;
  constexpr double kExchange = 0.705;
  constexpr double kPairStart = 0.283;
  constexpr double kDramBytes = 3.1e6;

  const double x_rows = real(std::min<std::int64_t>(launch.tile.m, a.m)) / 128;
  const double w_rows = launch.tile.n / 128.0;
  const double outputs = 2 * x_rows * w_rows;
  const double k_blocks = real(ceil_div(HopperTile::k_blocks(a), launch.split));
  const double waves = real(ceil_div(launch.blocks(a), sm_count));

  const double loop = waves * (k_blocks * k_block_time(a, launch, x_rows, w_rows, sm_count) + kTileStart);
  const double dram = real((a.m + a.n) * a.k_bytes() + a.m * a.n * kGemmOutputBytes) / kDramBytes;
  // A single wave of wide tiles writes all of y at the very end, faster than the L2 takes it.
  const double backlog = waves == 1 ? kWideStore * std::max(0.0, outputs - 2) : 0;
  const double ending = launch.split == 1
                            ? kStore * outputs + backlog
                            : kSplitStart + (kSplitStore + kExchange * (1 - 1.0 / launch.split)) * outputs;
  return soft_max(loop, dram) + ending + (launch.pair() > 1 ? kPairStart : 0);
}

/// Launches that the model has no term for, and that never win.
bool is_wasteful(const GemmProblem& a, const Launch& launch) {
  if (launch.multicast == Multicast::kW && a.m <= launch.tile.m) return true;
  if (launch.multicast == Multicast::kX && a.m > 128 && a.m < 4 * a.n) return true;
  return launch.tile.m > 64 ? a.m <= 64 : launch.tile.n > 128 && a.m > 128;
}

bool runs_at_once(const GemmProblem& a, const Launch& launch, const DeviceTraits& device) {
  const int cluster = launch.pair() * launch.split;
  return cluster <= kMaxCluster && launch.blocks(a) <= device.blocks_at_once(cluster);
}

/// Without multicast, much depends on which blocks sit near each other and ask the L2 for the same rows at once. In
/// bands of 8 that is luck, and a run can take a quarter longer than the last; narrower bands are as fast as the
/// lucky runs.
int choose_band(const GemmProblem& a, const Launch& launch, int sm_count) {
  if (launch.pair() > 1) return kUsualBand;
  const std::int64_t waves = ceil_div(launch.blocks(a), sm_count);
  if (is_tall(a) && waves <= 2) return 2;
  return waves == 1 ? 4 : kUsualBand;
}

/// Calls `visit(launch, config)` for each launch that might win.
template <class Visit>
void for_each_launch(const GemmProblem& a, const DeviceTraits& device, const Visit& visit) {
  const auto consider = [&](const Launch& launch, const GemmConfig& config) {
    if (launch.tile.allows(launch.multicast) && !is_wasteful(a, launch)) visit(launch, config);
  };

  // The persistent kernel stores through the TMA; where that cannot reach y, the other one serves without a split.
  const bool tma_stores = output_aligned(a);
  const std::int64_t most_parts = std::min<std::int64_t>(kMaxCluster, HopperTile::k_blocks(a));
  for (const Multicast multicast : {Multicast::kNone, Multicast::kW, Multicast::kX}) {
    for (int tile = 0; tma_stores && tile < std::ssize(kPersistentTiles); ++tile) {
      const Launch launch{kPersistentTiles.at(tile), multicast};
      consider(launch, PersistentConfig{tile, multicast, choose_band(a, launch, device.sm_count)});
    }
    for (int tile = 0; tile < std::ssize(kSplitKTiles); ++tile) {
      for (int split = tma_stores ? 2 : 1; split <= most_parts; ++split) {
        const Launch launch{kSplitKTiles.at(tile), multicast, split};
        if (split == 1 || runs_at_once(a, launch, device)) consider(launch, SplitKConfig{tile, split, multicast});
      }
    }
  }
}

}  // namespace

GemmConfig choose_hopper_config(const GemmProblem& a, const DeviceTraits& device) {
  GemmConfig best = SplitKConfig{.tile = 0, .split = 1};
  double best_time = std::numeric_limits<double>::infinity();
  for_each_launch(a, device, [&](const Launch& launch, const GemmConfig& config) {
    if (const double time = launch_time(a, launch, device.sm_count); time < best_time) {
      best_time = time;
      best = config;
    }
  });
  return best;
}

std::vector<GemmConfig> hopper_candidates(const GemmProblem& a, const DeviceTraits& device) {
  std::vector<GemmConfig> configs;
  for_each_launch(a, device, [&](const Launch& launch, const GemmConfig& config) {
    configs.push_back(config);
    const auto* persistent = std::get_if<PersistentConfig>(&config);
    if (persistent == nullptr || launch.pair() > 1) return;
    const std::int64_t rows = launch.tile.row_units(a.m, launch.multicast);
    for (const int band : {2, 4, kUsualBand}) {
      // A band of 4 is listed even where it changes nothing, because tuning files hold it.
      if ((std::min(band, persistent->band) < rows || (band == 4 && persistent->band == 2)) && band != persistent->band)
        configs.emplace_back(PersistentConfig{persistent->tile, launch.multicast, band});
    }
  });
  return configs;
}

}  // namespace kernelmark::detail
