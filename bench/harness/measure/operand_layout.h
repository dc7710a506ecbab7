// How many copies of a case's operands a measurement needs, and where they lie in the pool.
#pragma once

#include <cstdint>
#include <vector>

#include "bench/harness/problem.h"
#include "bench/harness/settings.h"

namespace kernelmark::bench {

inline constexpr std::int64_t kMaxOperandSets = 256;

/// Lies before each buffer. As much follows it, and whatever keeps the next one aligned to this size.
inline constexpr std::int64_t kGuardBytes = 512;

/// The copies of one buffer: one in each set, one for all, or a few that the sets take in turn.
struct Slot {
  std::int64_t offset = 0;
  std::int64_t bytes = 0;
  std::int64_t copies = 1;
  std::int64_t stride = 0;

  [[nodiscard]] std::int64_t offset_in(std::int64_t set) const { return offset + set % copies * stride; }
  [[nodiscard]] std::int64_t guard_bytes_after() const {
    return kGuardBytes + (kGuardBytes - bytes % kGuardBytes) % kGuardBytes;
  }
};

struct OperandLayout {
  std::int64_t sets = 1;
  /// A second visit to a set finds the cache as the first did: the sets overflow it, or nothing is meant to be cold.
  bool may_revisit = true;
  /// The operands that all sets share, and that are meant to be warm, come first in the pool.
  std::int64_t shared_bytes = 0;
  std::vector<Slot> operands;
  /// By operand. For an in-out one, room for its values before the launch, which the reference reads.
  std::vector<Slot> originals;
  std::vector<Slot> workspaces;
  std::int64_t total_bytes = 0;
};

OperandLayout lay_out(const Problem& problem, const std::vector<std::int64_t>& workspace_bytes, Cache cache,
                      std::int64_t l2_bytes, std::int64_t max_sets = kMaxOperandSets);

}  // namespace kernelmark::bench
