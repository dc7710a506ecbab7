// Rasterization: the order in which blocks take the tiles of y.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/common/divisor.h"

namespace kernelmark::detail {

/// Walks a grid in bands of a few rows, column by column, so that the tiles in flight share much of x and w in the L2.
/// Odd bands run backwards, and so start on the weights that the L2 still holds.
class TileOrder {
 public:
  struct Place {
    int row;
    int col;
  };

  TileOrder() = default;

  TileOrder(std::uint32_t rows, std::uint32_t cols, std::uint32_t band)
      : size_(rows * cols),
        cols_(cols),
        whole_bands_(rows / std::min(rows, band)),
        band_rows_(std::min(rows, band)),
        band_size_(band_rows_.value() * cols),
        last_band_rows_(std::max(1U, rows % band_rows_.value())) {}

  [[nodiscard]] __host__ __device__ std::uint32_t size() const { return size_; }

  [[nodiscard]] __host__ __device__ Place operator[](std::uint32_t index) const {
    const auto [band, in_band] = band_size_.divide(index);
    const Divisor rows = band < whole_bands_ ? band_rows_ : last_band_rows_;
    const auto [step, row] = rows.divide(in_band);
    return {static_cast<int>(band * band_rows_.value() + row),
            static_cast<int>(band % 2 == 0 ? step : cols_ - 1 - step)};
  }

 private:
  std::uint32_t size_ = 0;
  std::uint32_t cols_ = 0;
  std::uint32_t whole_bands_ = 0;
  Divisor band_rows_;
  Divisor band_size_;
  Divisor last_band_rows_;
};

}  // namespace kernelmark::detail
