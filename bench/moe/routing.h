// The routing of a MoE case. Every operand set has another, but all touch equally many experts and rows, so that a
// case's bytes and FLOPs are exact.
#pragma once

#include <cstdint>
#include <vector>

#include "bench/harness/case.h"
#include "bench/harness/problem.h"

namespace kernelmark::bench {

class RoutingLoad {
 public:
  /// From the axes tokens, experts, top, skew and ep. `ep` must divide `experts`.
  explicit RoutingLoad(const Case& c);

  /// This rank has the last ones, so that a kernel which forgets its first expert's id is wrong.
  [[nodiscard]] std::int64_t local_experts() const { return local_experts_; }
  [[nodiscard]] std::int64_t first_expert() const { return experts_ - local_experts_; }

  /// Of this rank: as many as even routing gives it on average.
  [[nodiscard]] std::int64_t rows() const { return rows_; }

  /// Of this rank. Beside the hot ones, as many as even routing of the other rows touches on average.
  [[nodiscard]] std::int64_t active_experts() const { return hot_experts_ + cold_experts_; }

  /// Makes [tokens, top] ids. A token's are distinct.
  [[nodiscard]] Generator ids() const;

  /// Makes the row count of each of this rank's experts.
  [[nodiscard]] Generator counts() const;

 private:
  /// For all experts.
  [[nodiscard]] std::vector<std::int64_t> draw_counts(std::uint64_t key) const;

  std::int64_t tokens_;
  std::int64_t experts_;
  std::int64_t top_;
  std::int64_t local_experts_;
  std::int64_t rows_;
  std::int64_t hot_rows_;
  std::int64_t hot_experts_;  ///< As few as can hold `hot_rows_`: an expert gets at most one row of each token.
  std::int64_t cold_experts_;
};

}  // namespace kernelmark::bench
