#pragma once

#include <cstdint>

namespace kernelmark::detail {

inline constexpr int kVectorBytes = 16;
inline constexpr int kWarpSize = 32;
inline constexpr int kWarpgroupThreads = 4 * kWarpSize;
inline constexpr unsigned kWholeWarp = 0xffffffffU;
inline constexpr int kMaxBlockThreads = 1024;
inline constexpr int kMaxCluster = 8;  ///< Blocks, on every card that has clusters.

constexpr std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

/// For a size that is known to fit.
constexpr std::uint32_t narrow(std::int64_t size) { return static_cast<std::uint32_t>(size); }

}  // namespace kernelmark::detail
