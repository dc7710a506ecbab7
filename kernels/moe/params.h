#pragma once

#include <cstdint>

namespace kernelmark::detail {

/// A layer's ids and routing weights. A slot is one of a token's `top` choices, and is numbered token * top + choice.
struct Routing {
  const std::int32_t* ids;
  const float* weights;
  std::uint32_t first_expert;
  std::uint32_t experts;
  int top;

  /// Counted from this rank's first. `experts` or more for another rank's.
  [[nodiscard]] constexpr std::uint32_t local(std::int32_t id) const { return id - first_expert; }
  [[nodiscard]] constexpr std::uint32_t expert_of(int slot) const { return local(ids[slot]); }
};

/// The slots of this rank's experts, sorted by expert. The order within an expert changes no result.
struct SortedSlots {
  std::int32_t* counts;  ///< By expert.
  std::int32_t* slots;
  std::int32_t* tokens;
  float* weights;
};

}  // namespace kernelmark::detail
