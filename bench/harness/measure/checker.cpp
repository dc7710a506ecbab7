#include "bench/harness/measure/checker.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace kernelmark::bench {

Checker::Checker(Device& device, OperandSet actual, std::int64_t set_index, Precision precision, Redraw redraw)
    : device_(device),
      actual_(std::move(actual)),
      set_index_(set_index),
      precision_(precision),
      redraw_(std::move(redraw)) {}

void Checker::begin_untimed_pass(const CheckPass* pass, std::span<const std::int32_t> draws) {
  is_untimed_pass_ = true;
  pass_ = pass;
  draws_ = draws;
}

void Checker::compare_output(std::string_view name, std::int64_t depth, const Evaluate& evaluate) {
  Precision allowed = precision_;
  if (pass_ != nullptr) allowed.term_error += pass_->term_error;
  compare_within(name, Tolerance(actual_.operand(name).dtype, allowed, depth), evaluate);
}

void Checker::compare_output_exactly(std::string_view name, const Evaluate& evaluate) {
  compare_within(name, Tolerance::exact(), evaluate);
}

const float* Checker::unrounded(std::string_view name, std::int64_t rows) {
  auto* const values = scratch<float>(rows * actual_.operand(name).cols);
  redraw_(actual_.index_of(name), rows, values);
  return values;
}

void Checker::report_error(const std::string& counter, const float* values, const Expected* exact, std::int64_t count) {
  reported_[counter] =
      compare(executor(), DType::kFp32, values, 0, exact, count, Tolerance::boundless()).relative_error();
}

void Checker::compare_within(std::string_view name, Tolerance tolerance, const Evaluate& evaluate) {
  if (pass_ != nullptr || values_repeat_) tolerance = tolerance.of_repeated_values();
  // A reference's terms may say nothing true of values that its author did not foresee.
  if (pass_ != nullptr && pass_->is_guess) tolerance = tolerance.coarse(1.0 / 8);
  const Operand& operand = actual_.operand(name);
  const std::int64_t elements = operand.rows * operand.cols;

  // In pieces: the reference takes 16 bytes an element, and an output may fill half the card.
  constexpr std::int64_t kPiece = 8 << 20;
  const Buffer buffer = device_.allocate(std::min(elements, kPiece) * std::int64_t{sizeof(Expected)});
  auto* const expected = reinterpret_cast<Expected*>(buffer.get());
  Comparison all;
  for (std::int64_t first = 0; first < elements; first += kPiece) {
    const std::int64_t count = std::min(kPiece, elements - first);
    evaluate(expected, first, count, operand.cols);
    all = Merge{}(all, compare(executor(), operand.dtype, actual_[name], first, expected, count, tolerance,
                               {operand.cols, operand.padding}));
  }

  if (pass_ != nullptr && all.out_of_range > 0) throw OutOfRange();
  if (all.nans == elements && elements > 1) {
    throw WrongResult(fmt::format("{} is all NaN in operand set {}{}", name, set_index_,
                                  pass_ != nullptr ? "" : ": was it written at all?"));
  }
  if (all.wrong > 0) {
    const Comparison::Miss& miss = all.first_miss;
    const std::string allowed =
        pass_ != nullptr && pass_->is_guess ? "" : fmt::format(" +- {:.2g}", tolerance.element(miss.expected));
    throw WrongResult(fmt::format("{}[{}, {}] is {:.9g}, expected {:.9g}{}; {} of {} elements wrong in operand set {}",
                                  name, miss.index / operand.cols, miss.index % operand.cols, miss.actual,
                                  miss.expected.value, allowed, all.wrong, elements, set_index_));
  }
  if (const double error = std::sqrt(all.error_squares); error > tolerance.norm(all)) {
    throw WrongResult(
        fmt::format("{} is too far off as a whole in operand set {}: its error has norm {:.3g}, allowed {:.3g}", name,
                    set_index_, error, tolerance.norm(all)));
  }
  compared_.insert(operand.name);
  total_ = Merge{}(total_, all);
}

Comparison Checker::result() const {
  for (const Operand& operand : actual_.problem->operands) {
    if (operand.is_written() && !compared_.contains(operand.name)) {
      throw std::logic_error(fmt::format("the op's reference says nothing of its output '{}'", operand.name));
    }
  }
  return total_;
}

}  // namespace kernelmark::bench
