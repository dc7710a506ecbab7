#pragma once

namespace kernelmark::bench {

/// The own counter for the error that rounding the operands to their dtype makes.
inline constexpr const char* kFormatError = "format_err";

}  // namespace kernelmark::bench
