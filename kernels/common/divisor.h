#pragma once

#include <cuda_runtime_api.h>

#include <bit>
#include <cstdint>

namespace kernelmark::detail {

/// Divides numbers below 2^31 with one multiplication. A true division is some 40 dependent instructions, which shows
/// at the start of a kernel that runs for microseconds.
class Divisor {
 public:
  Divisor() = default;

  explicit Divisor(std::uint32_t value)
      : value_(value),
        shift_(31 + std::bit_width(value - 1)),
        multiplier_(static_cast<std::uint32_t>(((std::uint64_t{1} << shift_) + value - 1) / value)) {}

  [[nodiscard]] __host__ __device__ std::uint32_t value() const { return value_; }

  [[nodiscard]] __host__ __device__ std::uint32_t quotient(std::uint32_t dividend) const {
    return static_cast<std::uint32_t>(std::uint64_t{dividend} * multiplier_ >> shift_);
  }

  struct Result {
    std::uint32_t quotient;
    std::uint32_t remainder;
  };

  [[nodiscard]] __host__ __device__ Result divide(std::uint32_t dividend) const {
    const std::uint32_t whole = quotient(dividend);
    return {whole, dividend - whole * value_};
  }

 private:
  std::uint32_t value_ = 0;
  std::uint32_t shift_ = 0;
  std::uint32_t multiplier_ = 0;
};

}  // namespace kernelmark::detail
