// What the host asks of an op's arguments before it chooses a kernel.
#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>

#include "kernelmark/dtype.h"
#include "kernelmark/fp8.h"
#include "kernels/common/sizes.h"

namespace kernelmark::detail {

/// For ops whose kernels hold coordinates and strides in 32 bits.
inline constexpr std::int64_t kMaxSize = 1 << 30;

inline bool are_sizes(std::initializer_list<std::int64_t> sizes) {
  return std::min(sizes) >= 0 && std::max(sizes) <= kMaxSize;
}

inline bool is_16_bits(DType dtype) { return dtype == DType::kFp16 || dtype == DType::kBf16; }

inline bool is_scaling(Scaling scaling) { return scaling >= Scaling::kTensor && scaling <= Scaling::kBlock; }

inline bool lies_on(const void* data, std::size_t bytes) { return reinterpret_cast<std::uintptr_t>(data) % bytes == 0; }

template <class T>
bool is_array(const T* data) {
  return data != nullptr && lies_on(data, sizeof(T));
}

inline bool holds_rows(const void* data, std::int64_t stride, std::int64_t cols, int element_bytes) {
  return data != nullptr && lies_on(data, element_bytes) && stride >= cols && stride <= kMaxSize;
}

/// The operands of one launch, whose rows are all as wide.
class RowOperands {
 public:
  struct Rows {
    const void* data;
    std::int64_t stride;  ///< In elements.
  };

  RowOperands(DType dtype, std::int64_t cols, std::initializer_list<Rows> operands)
      : element_bytes_(size_of(dtype)), low_bits_(cols * element_bytes_) {
    for (const auto& [data, stride] : operands) {
      whole_ = whole_ && data != nullptr && stride >= cols;
      low_bits_ |= reinterpret_cast<std::uintptr_t>(data) | stride * element_bytes_;
      const Rows& first = *operands.begin();
      differing_bits_ |= reinterpret_cast<std::uintptr_t>(data) ^ reinterpret_cast<std::uintptr_t>(first.data);
      differing_bits_ |= (stride ^ first.stride) * element_bytes_;
    }
  }

  /// No pointer is null or inside an element, and no stride is short.
  [[nodiscard]] bool valid() const { return whole_ && low_bits_ % element_bytes_ == 0; }

  /// Every row starts and ends on a multiple of 16 bytes.
  [[nodiscard]] bool in_vectors() const { return low_bits_ % kVectorBytes == 0; }

  /// Each row starts equally far from a multiple of 16 bytes in every operand.
  [[nodiscard]] bool in_phase() const { return differing_bits_ % kVectorBytes == 0; }

  /// From elements to the widest accesses that the operands allow.
  void count_in_accesses(std::initializer_list<std::int64_t*> lengths) const {
    if (!in_vectors()) return;
    for (std::int64_t* length : lengths) *length /= static_cast<std::int64_t>(kVectorBytes / element_bytes_);
  }

 private:
  std::uint64_t element_bytes_;
  std::uint64_t low_bits_;
  std::uint64_t differing_bits_ = 0;
  bool whole_ = true;
};

}  // namespace kernelmark::detail
