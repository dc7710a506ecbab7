#pragma once

#include <cstdint>

namespace kernelmark {

/// kInt32 is for indices and packed words, kE4m3 and kE5m2, the OCP's FP8 formats, for quantized operands, and kUint8
/// for E8M0 scales. They are no op's dtype.
enum class DType : std::int32_t { kFp16, kBf16, kFp32, kInt32, kE4m3, kE5m2, kUint8 };

constexpr bool is_fp8(DType dtype) { return dtype == DType::kE4m3 || dtype == DType::kE5m2; }

/// Bytes in one element.
constexpr std::int64_t size_of(DType dtype) {
  if (is_fp8(dtype) || dtype == DType::kUint8) return 1;
  return dtype == DType::kFp32 || dtype == DType::kInt32 ? 4 : 2;
}

}  // namespace kernelmark
