#include "kernels/gemm/choose_config.h"

#include <cstdint>

namespace kernelmark::detail {
namespace {

bool rows_aligned(const void* data, std::int64_t stride, std::int64_t cols) {
  return reinterpret_cast<std::uintptr_t>(data) % kVectorBytes == 0 && (stride | cols) % kGemmVector == 0;
}

/// The Hopper model weighs some hundred launches, which takes longer than a small product. A model has few shapes.
GemmConfig remembered_hopper_config(const GemmArgs& a, const DeviceTraits& device) {
  using Key = std::array<std::int64_t, 5>;
  constexpr std::size_t kSlots = 61;
  thread_local std::array<std::pair<Key, GemmConfig>, kSlots> slots{};

  const Key key = {a.m, a.n, a.k, output_aligned(a) ? 1 : 0, device.sm_count};
  auto& [known, config] = slots.at((a.m + 7 * a.n + 31 * a.k) % kSlots);
  if (known != key) {
    known = key;
    config = choose_hopper_config(a, device);
  }
  return config;
}

}  // namespace

bool inputs_aligned(const GemmArgs& a) {
  return rows_aligned(a.x, a.x_stride, a.k) && rows_aligned(a.w, a.w_stride, a.k);
}

bool output_aligned(const GemmArgs& a) { return rows_aligned(a.y, a.y_stride, a.n); }

GemmConfig choose_gemm_config(const GemmArgs& a, const DeviceTraits& device) {
  if (a.k == 0) return TiledConfig{.aligned = true};
  if (is_small_for_decode(a, device)) return choose_decode_config(a, device);
  if (!device.wgmma || !inputs_aligned(a)) {
    if (a.m <= 64) return choose_decode_config(a, device);
    return TiledConfig{.aligned = inputs_aligned(a)};
  }
  // With more than 8 tokens and this many rows, the decode kernel's widest tile makes only two or three blocks for each
  // SM, and the odd ones out cost more than the TMA's start.
  const bool uneven = a.m > 8 && a.n > 64L * device.sm_count && a.n <= 96L * device.sm_count;
  if (a.m <= 16 && !uneven) return choose_decode_config(a, device);
  return remembered_hopper_config(a, device);
}

}  // namespace kernelmark::detail
