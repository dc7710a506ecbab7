// The launches of rmsnorm and softmax. Each has a kernel that holds a row in registers, and one that walks any row.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "kernelmark/launch_config.h"
#include "kernels/common/row_layout.h"

namespace kernelmark::detail {

/// A launch of the kernel that walks.
struct Walk {
  int threads = 0;
  int cluster = 1;
};

struct RowConfig {
  std::optional<int> layout{};  ///< An index into the op's layouts. Nothing: it walks.
  int prefetch_kb = 0;
  Walk walk{};
};

/// An op's rows on a card, and the kernels that it has for them.
struct RowProblem {
  std::int64_t rows;
  std::int64_t width;  ///< In accesses.
  bool in_vectors;
  DeviceTraits device;
  std::span<const RowLayout> layouts;
  int prefetched_inputs;  ///< 0 for an op that never prefetches.
  Walk usual_walk;
  bool (*can_walk)(const Walk&);
  std::optional<std::int64_t> peeled_vectors{};  ///< If the rows are peeled, of a row's body.

  /// Peels the rows if no layout holds them as they are. Every operand's must be in phase (RowOperands).
  void peel_if_needed(std::int64_t cols, std::int64_t element_bytes);

  /// That a team would hold. Nothing where the rows can only be walked.
  [[nodiscard]] std::optional<std::int64_t> vectors() const {
    return peeled_vectors || !in_vectors ? peeled_vectors : width;
  }

  /// The built-in choice, or else `wanted` if that can serve these rows.
  [[nodiscard]] std::optional<RowConfig> choose(const LaunchConfig* wanted = nullptr) const;

  [[nodiscard]] RowPrefetch prefetch(int kb_per_sm) const;

  /// As launch_config.h promises.
  [[nodiscard]] std::vector<LaunchConfig> configs() const;
};

}  // namespace kernelmark::detail
