#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <random>
#include <vector>

#include "baselines/common/fp8.cuh"
#include "bench/harness/device/cuda_check.h"
#include "bench/harness/device/device.h"

namespace kernelmark::test {

enum class Side { kHost, kTwin };

/// A strided matrix on the host with a twin on a device. All round and between its rows lie NaNs, which must stay.
class Matrix {
 public:
  /// It starts `offset` elements past an aligned address.
  Matrix(bench::Device& device, DType dtype, std::int64_t rows, std::int64_t cols, std::int64_t stride,
         std::int64_t offset)
      : device_(device),
        dtype_(dtype),
        rows_(rows),
        cols_(cols),
        stride_(stride),
        start_(kMargin + offset * size_of(dtype)),
        bytes_(start_ + rows * stride * size_of(dtype) + kMargin, kNanByte),
        twin_(device.allocate(std::ssize(bytes_))) {}

  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] std::int64_t rows() const { return rows_; }
  [[nodiscard]] std::int64_t cols() const { return cols_; }
  [[nodiscard]] std::int64_t stride() const { return stride_; }
  [[nodiscard]] std::size_t data_bytes() const { return rows_ * stride_ * size_of(dtype_); }
  [[nodiscard]] void* host() { return bytes_.data() + start_; }
  [[nodiscard]] void* twin() const { return twin_.get() + start_; }
  [[nodiscard]] void* on(Side side) { return side == Side::kHost ? host() : twin(); }
  [[nodiscard]] const std::vector<std::byte>& bytes() const { return bytes_; }

  void set(std::int64_t row, std::int64_t col, float value) {
    baselines::store_any(dtype_, host(), row * stride_ + col, value);
  }

  template <class Formula>
  [[nodiscard]] auto by_row(const Formula& formula) const {
    std::vector<decltype(formula(0))> values;
    values.reserve(rows_);
    for (std::int64_t row = 0; row < rows_; ++row) values.push_back(formula(row));
    return values;
  }

  void fill(std::mt19937& random, float low, float high) {
    std::uniform_real_distribution<float> values(low, high);
    for (std::int64_t row = 0; row < rows_; ++row) {
      for (std::int64_t col = 0; col < cols_; ++col) set(row, col, low == high ? low : values(random));
    }
  }

  void upload() { copy(twin_.get(), bytes_.data()); }

  /// The twin's bytes, margins included.
  [[nodiscard]] std::vector<std::byte> download() const {
    std::vector<std::byte> out(bytes_.size());
    copy(out.data(), twin_.get());
    return out;
  }

  [[nodiscard]] double at(const std::vector<std::byte>& downloaded, std::int64_t row, std::int64_t col) const {
    return baselines::load_any(dtype_, downloaded.data() + start_, row * stride_ + col);
  }

  /// As the host holds it.
  [[nodiscard]] double at(std::int64_t row, std::int64_t col) const { return at(bytes_, row, col); }

  [[nodiscard]] bool margins_whole(const std::vector<std::byte>& downloaded) const {
    const auto all_nan = [&](std::int64_t first, std::int64_t end) {
      return std::all_of(downloaded.begin() + first, downloaded.begin() + end,
                         [](std::byte b) { return b == kNanByte; });
    };
    std::int64_t gap = 0;
    for (std::int64_t row = 0; row < rows_; ++row) {
      const std::int64_t data = start_ + row * stride_ * size_of(dtype_);
      if (!all_nan(gap, data)) return false;
      gap = data + cols_ * size_of(dtype_);
    }
    return all_nan(gap, std::ssize(downloaded));
  }

 private:
  static constexpr std::int64_t kMargin = 256;
  static constexpr std::byte kNanByte{0xff};

  void copy(void* target, const void* source) const {
    if (device_.executor().on_gpu) {
      KERNELMARK_CUDA(cudaMemcpy(target, source, bytes_.size(), cudaMemcpyDefault));
    } else {
      std::memcpy(target, source, bytes_.size());
    }
  }

  bench::Device& device_;
  DType dtype_;
  std::int64_t rows_;
  std::int64_t cols_;
  std::int64_t stride_;
  std::int64_t start_;
  std::vector<std::byte> bytes_;
  bench::Buffer twin_;
};

}  // namespace kernelmark::test
