// The check's untimed passes on hard values, and the usual ways to make them. docs/measurement.md lists each op's.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "bench/harness/problem.h"

namespace kernelmark::bench {

/// A matrix whose element [r, c] is by_row[r] * by_col[c]. A list that is shorter than its side repeats.
struct Outer {
  std::vector<float> by_row{1};
  std::vector<float> by_col{1};
};

/// What a pass makes of one operand: each element becomes its usual value * scale + shift.
struct Change {
  std::string operand;
  std::optional<Values> values{};  ///< In place of the usual ones.
  Outer scale{};
  Outer shift{.by_row = {0}};
  float spike = 0;                    ///< Added to one element of each row, in a column that differs from row to row.
  std::vector<std::int32_t> given{};  ///< For an int32 operand, instead of all that.
};

/// For an op that draws at random: the pass launches it again and again on new values of `input`, and the reference
/// finds every launch's `output`, one row of int32, in Checker::draws().
struct Redraws {
  std::string input;
  std::string output;
  std::int64_t launches;
};

/// One launch on values that a right kernel bears and some kind of wrong one does not. It is left out for a case in
/// which the reference's result is not finite, or does not fit the output's dtype.
struct CheckPass {
  std::string name;
  std::string input;  ///< For the error message, such as "x + 200".
  std::vector<Change> changes;
  /// What these values cost a right kernel beyond the usual: see Precision::term_error.
  double term_error = 0;
  /// Made without knowing the op. Only a gross error fails it, and baselines are spared.
  bool is_guess = false;
  std::optional<Redraws> redraws{};
};

using CheckPasses = std::vector<CheckPass>;

/// e^200 overflows fp32, and e^-200 underflows it.
inline constexpr float kFar = 200;

/// Below the finite stand-ins for -inf that kernels use, and within fp16.
inline constexpr float kVeryNegative = -6e4F;

/// Takes 1 beyond the range of fp16, and changes no other bit of a bf16 or fp32 value.
inline constexpr float kBeyondFp16 = 0x1p17F;

Change scaled(const Operand& operand, float factor);
Change shifted(const Operand& operand, float amount);
Change with_mixed_signs(const Operand& operand);

/// Uniform between -size and size.
Change within(const Operand& operand, float size);

/// Every row holds `values`, again and again.
Change repeating(std::string operand, std::vector<float> values);

/// The first row and every other one after it.
Change with_zero_rows(const Operand& operand);

/// Those columns hold `value` in every row.
Change with_columns(const Operand& operand, const std::vector<std::int64_t>& columns, float value);

/// The first and the last column.
Change with_edges(const Operand& operand, float value);

/// The first and the last column of each head of `dim` columns are sqrt(dim).
Change with_head_edges(const Operand& operand, std::int64_t dim);

/// All but the middle third of each row is -inf.
Change masked(const Operand& operand);

/// Adds a pass that scales these operands by kBeyondFp16, unless `dtype` is fp16.
void add_beyond_fp16(CheckPasses& passes, DType dtype, const std::vector<Operand>& operands);

/// For an op that takes the softmax of each row of `x`.
CheckPasses softmax_passes(const Operand& x);

/// For an op that states none. They change the float inputs that are drawn round zero, and the signs of weights.
CheckPasses guess_passes(const Problem& problem);

}  // namespace kernelmark::bench
