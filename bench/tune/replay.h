// The searches on a table of times, instead of on a GPU.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "bench/tune/history.h"

namespace kernelmark::bench {

inline constexpr std::size_t kRandomStarts = 2;
inline constexpr std::size_t kReplaySteps = 6;

/// Means over tasks and episodes.
struct Score {
  std::array<double, kReplaySteps> regret{};  ///< After each step: the best time found over the table's best, less 1.
  double hit_rate = 0;                        ///< How often it ends with no regret.
};

struct Replay {
  Score random;
  Score surrogate;
};

/// The surrogate knows `training`, and of each task in `test` only what it has tried. Both have the same starts.
Replay replay(const std::vector<Task>& training, const std::vector<Task>& test, std::int64_t episodes,
              std::uint64_t seed);

}  // namespace kernelmark::bench
