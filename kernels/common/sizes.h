#pragma once

#include <cstdint>

namespace kernelmark::detail {

inline constexpr int kVectorBytes = 16;
inline constexpr int kWarpSize = 32;

constexpr std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

}  // namespace kernelmark::detail
