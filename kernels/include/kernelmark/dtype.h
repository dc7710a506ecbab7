#pragma once

#include <cstdint>

namespace kernelmark {

enum class DType : std::int32_t { kFp16, kBf16, kFp32 };

/// Bytes in one element.
constexpr std::int64_t size_of(DType dtype) { return dtype == DType::kFp32 ? 4 : 2; }

}  // namespace kernelmark
