#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "kernelmark/moe.h"
#include "kernels/common/sizes.h"
#include "kernels/moe/params.h"

namespace kernelmark::detail {

/// What a MoE layer keeps between its launches, carved from `options.workspace`, which may be null to learn the size.
class MoeWorkspace {
  std::uintptr_t start_;
  std::uintptr_t end_ = start_;

  template <class T>
  T* take(std::int64_t count) {
    const std::uintptr_t address = std::exchange(end_, end_ + ceil_div(count * sizeof(T), kAlignment) * kAlignment);
    return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
  }

  MoeWorkspace(const MoeArgs& a, std::int64_t slots, std::int64_t fp8)
      : start_(reinterpret_cast<std::uintptr_t>(a.options.workspace)),
        sorted{take<std::int32_t>(a.experts), take<std::int32_t>(slots), take<std::int32_t>(slots), take<float>(slots)},
        h(take<std::uint16_t>(slots * a.inter)),
        results(take<std::uint16_t>(slots * a.hidden)),
        x_fp8(take<std::uint8_t>(fp8 * a.tokens * a.hidden)),
        x_scale(take<float>(fp8 * a.tokens * scale_blocks(a.hidden))),
        h_fp8(take<std::uint8_t>(fp8 * slots * a.inter)),
        h_scale(take<float>(fp8 * slots * scale_blocks(a.inter))) {}

 public:
  static constexpr std::int64_t kAlignment = 256;

  explicit MoeWorkspace(const MoeArgs& a) : MoeWorkspace(a, a.tokens * a.top, a.format == WeightFormat::kFp8 ? 1 : 0) {}

  [[nodiscard]] std::size_t bytes() const { return end_ - start_; }

  SortedSlots sorted;
  std::uint16_t* h;        ///< [slots, inter]: the activation's results.
  std::uint16_t* results;  ///< [slots, hidden]: each expert's, weighted.
  std::uint8_t* x_fp8;
  float* x_scale;
  std::uint8_t* h_fp8;
  float* h_scale;
};

inline Routing routing_of(const MoeArgs& a) {
  return {a.ids, a.weights, static_cast<std::uint32_t>(a.first_expert), static_cast<std::uint32_t>(a.experts),
          static_cast<int>(a.top)};
}

}  // namespace kernelmark::detail
