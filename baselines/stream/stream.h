// Kernels that move bytes and compute nothing: the floor under every memory-bound case.
#pragma once

#include <cuda_runtime_api.h>

#include <array>
#include <cstdint>
#include <vector>

#include "baselines/common/variant.h"

namespace kernelmark::baselines {

/// Pointers and sizes are multiples of this.
inline constexpr std::int64_t kStreamGranule = 16;

/// Reads `read_bytes` and writes `write_bytes`. Where the two overlap it is a copy, which may be in place; beyond the
/// source it writes filler_word(0), filler_word(1), ... counted from the target's start.
struct Transfer {
  const void* source = nullptr;
  std::int64_t read_bytes = 0;
  void* target = nullptr;
  std::int64_t write_bytes = 0;
};

struct StreamArgs {
  std::array<Transfer, 3> transfers{};  ///< All in one launch.

  /// Bytes that are read but not copied are searched, so that their loads cannot be optimised away: `*found` becomes 1
  /// if the four words of some granule have `needle` as their exclusive or.
  std::uint32_t needle = 0x9e3779b9;
  std::uint32_t* found = nullptr;
};

/// Looks random, so that it draws the power of real data, and is finite in every floating-point format.
__host__ __device__ inline std::uint32_t filler_word(std::int64_t index) {
  return (static_cast<std::uint32_t>(index + 1) * 0x9e3779b1U) & 0xbbffbbffU;
}

/// No one launch shape is fastest at every size; time them and keep the best.
std::vector<Variant<StreamArgs>> stream_variants();

/// One of them, for callers that do not measure it.
cudaError_t stream(const StreamArgs& args, cudaStream_t stream);

void stream_on_host(const StreamArgs& args);

cudaError_t launch_empty_kernel(cudaStream_t stream);

}  // namespace kernelmark::baselines
