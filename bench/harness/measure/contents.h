// Writes and verifies what lies in the pool. A drawn value is a hash of its seed and place, so nothing needs to be kept
// in order to restore such an operand or to prove it unchanged.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "baselines/common/executor.h"
#include "bench/harness/measure/operand_layout.h"
#include "bench/harness/problem.h"

namespace kernelmark::bench {

/// A slot in a pool.
struct Region {
  std::byte* pool;
  Slot slot;
  std::uint64_t seed;                   ///< Differs between operands.
  std::int64_t first_set = 0;           ///< Whose values its first copy holds.
  const std::int32_t* given = nullptr;  ///< The operand's given values, where the executor can read them.
  const float* generated = nullptr;     ///< Likewise what its generator made, for each set from 0 on.
};

/// An element of an operand, or a byte counted from a buffer's start.
struct Damage {
  std::int64_t set;
  std::int64_t index;
};

void fill_random(baselines::Executor executor, const Region& region, const Operand& operand);

/// Makes every element a NaN.
void poison(baselines::Executor executor, const Region& region);

/// The guards read as NaN too, so a load out of bounds spoils the result. Their payload follows the seed, so one that
/// is copied over another is noticed.
void write_guards(baselines::Executor executor, const Region& region);

std::optional<Damage> find_changed_element(baselines::Executor executor, const Region& region, const Operand& operand);

std::optional<Damage> find_broken_guard(baselines::Executor executor, const Region& region);

}  // namespace kernelmark::bench
