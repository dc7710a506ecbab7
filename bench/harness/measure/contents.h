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

/// Which values each copy of an operand holds. A draw is one seeded filling of it.
struct Draws {
  std::int64_t first = 0;                ///< Copy i has the draw `first` + i,
  std::optional<std::int64_t> second{};  ///< or, with this, one of the two, in a pattern that has no period.

  [[nodiscard]] constexpr std::int64_t of(std::int64_t copy) const {
    if (!second) return first + copy;
    bool odd_bits = false;
    for (; copy > 0; copy &= copy - 1) odd_bits = !odd_bits;
    return odd_bits ? *second : first;
  }
};

/// The numbers of a Change, where the executor can read them.
struct Twist {
  struct Cycle {
    const float* data = nullptr;
    std::int64_t size = 0;

    constexpr float operator[](std::int64_t i) const { return data[i < size ? i : i % size]; }
  };

  Cycle row_scale{};
  Cycle col_scale{};
  Cycle row_shift{};
  Cycle col_shift{};
  float spike = 0;
};

/// A slot in a pool.
struct Region {
  std::byte* pool;
  Slot slot;
  std::uint64_t seed;  ///< Differs between operands.
  Draws draws{};
  const std::int32_t* given = nullptr;  ///< The operand's given values, where the executor can read them.
  const float* generated = nullptr;     ///< Likewise what its generator made, for each draw from 0 on.
  std::optional<Values> values{};       ///< In place of the operand's.
  Twist twist{};

  [[nodiscard]] constexpr std::byte* copy(std::int64_t index) const { return pool + slot.offset + index * slot.stride; }
};

/// An element of an operand, or a byte counted from a buffer's start.
struct Damage {
  std::int64_t set;
  std::int64_t index;
};

void fill_random(baselines::Executor executor, const Region& region, const Operand& operand);

/// Makes every element a NaN, and the padding of the rows too.
void poison(baselines::Executor executor, const Region& region);

/// The guards read as NaN too, so a load out of bounds spoils the result. Their payload follows the seed, so one that
/// is copied over another is noticed.
void write_guards(baselines::Executor executor, const Region& region);

std::optional<Damage> find_changed_element(baselines::Executor executor, const Region& region, const Operand& operand);

/// Padding that no longer holds what poison() left. The index counts rows.
std::optional<Damage> find_written_padding(baselines::Executor executor, const Region& region, const Operand& operand);

std::optional<Damage> find_broken_guard(baselines::Executor executor, const Region& region);

}  // namespace kernelmark::bench
