#pragma once

#include <cstdint>

namespace kernelmark {

/// kInt32 is for indices, and is no op's dtype.
enum class DType : std::int32_t { kFp16, kBf16, kFp32, kInt32 };

/// Bytes in one element.
constexpr std::int64_t size_of(DType dtype) { return dtype == DType::kFp32 || dtype == DType::kInt32 ? 4 : 2; }

}  // namespace kernelmark
