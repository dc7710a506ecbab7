// A tile of queries, keys or values in shared memory, as the TMA leaves it and wgmma reads it.
#pragma once

#include "kernels/attention/cache_map.h"
#include "kernels/common/ptx_wgmma.cuh"

namespace kernelmark::detail {

/// Panels of 64 columns, each of rows of 128 bytes that are swizzled.
template <int kRows, int kCols>
struct alignas(1024) SwizzledTile {
  static constexpr int kPanels = kCols / kPanelCols;
  static constexpr int kRowBytes = 128;
  static constexpr int kPanelBytes = kRows * kRowBytes;

  uint4 panels[kPanels][kRows][8];

  __device__ uint4& at(int row, int vector) { return panels[vector / 8][row][(vector ^ row) % 8]; }

  /// This lane's address for an ldmatrix or stmatrix of 16 rows and 16 columns.
  __device__ std::uint32_t fragment(int first_row, int col) {
    return ptx::shared_address(&at(first_row + threadIdx.x % 16, col / 8 + threadIdx.x % kWarpSize / 16));
  }

  /// For a wgmma that sums along the rows. bytes_to_col() moves it along them.
  [[nodiscard]] __device__ ptx::MatrixDescriptor k_major(int first_row = 0) const {
    return ptx::k_major_descriptor(ptx::shared_address(panels[0][first_row]));
  }

  static __device__ constexpr int bytes_to_col(int col) {
    return col / kPanelCols * kPanelBytes + col % kPanelCols * 2;
  }

  /// For a wgmma that sums down the rows. Each is kRowBytes further on.
  [[nodiscard]] __device__ ptx::MatrixDescriptor mn_major(int first_panel = 0) const {
    return ptx::mn_major_descriptor(ptx::shared_address(panels[first_panel]), kPanelBytes);
  }

  /// Zeroes the rows from `first` up to `end` of the first `kCleared` panels. `thread` is one of `kThreads`.
  template <int kThreads, int kCleared = kPanels>
  __device__ void clear_rows(int first, int end, int thread) {
#pragma unroll 1
    for (int row = first + thread / 8; row < end; row += kThreads / 8) {
#pragma unroll
      for (int panel = 0; panel < kCleared; ++panel) panels[panel][row][thread % 8] = {};
    }
  }
};

}  // namespace kernelmark::detail
