// Values as people write them, in flags and in files alike. Each parser throws an InputError that gives the cause; its
// caller adds the place.
#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "kernelmark/dtype.h"

namespace kernelmark::bench {

/// The largest size in a model or a token sweep. The product of two such sizes cannot overflow.
inline constexpr std::int64_t kMaxSize = std::numeric_limits<std::int32_t>::max();

/// Decimal. "4096.0" and "4.096e3" are whole numbers too.
std::int64_t parse_integer(std::string_view text, std::int64_t min, std::int64_t max);

inline std::int64_t parse_size(std::string_view text) { return parse_integer(text, 1, kMaxSize); }

/// The same, or zero.
inline std::int64_t parse_count(std::string_view text) { return parse_integer(text, 0, kMaxSize); }

/// "7" or "1..16": the first and the last.
std::pair<std::int64_t, std::int64_t> parse_range(const std::string& text, std::int64_t min, std::int64_t max);

/// Finite and above zero.
double parse_positive(std::string_view text);

bool parse_bool(std::string_view text);

/// "bf16", "BF16", "bfloat16", "torch.bfloat16" and the like.
DType parse_dtype(std::string_view text);

std::string to_string(DType dtype);

/// The index of `text` among `words`, in any case.
std::size_t parse_word(std::string_view what, std::string_view text, const std::vector<std::string>& words);

std::string_view trim(std::string_view text);

std::string lowercase(std::string_view text);

/// The trimmed pieces between separators, empty ones included.
std::vector<std::string> split(std::string_view text, char separator);

/// `text` as one part of a case name: each run of anything but ASCII letters, digits, '.', '-' and '_' becomes '_'.
std::string name_part(std::string_view text);

}  // namespace kernelmark::bench
