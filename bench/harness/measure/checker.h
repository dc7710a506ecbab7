#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "bench/harness/check_pass.h"
#include "bench/harness/device/device.h"
#include "bench/harness/measure/comparison.h"
#include "bench/harness/problem.h"

namespace kernelmark::bench {

class WrongResult : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// On these hard values the reference itself is not finite, or does not fit the output.
class OutOfRange : public std::runtime_error {
 public:
  OutOfRange() : std::runtime_error("the reference is out of the output's range") {}
};

/// Compares one operand set's outputs with a reference. A family states the reference through tabulate() and expect()
/// of expect.cuh, which call the members here.
class Checker {
 public:
  /// Writes the reference's elements first, ..., first + count - 1 of a matrix `cols` wide.
  using Evaluate = std::function<void(Expected* out, std::int64_t first, std::int64_t count, std::int64_t cols)>;

  /// As OperandSets::draw_unrounded(), for this set.
  using Redraw = std::function<void(std::size_t operand, std::int64_t rows, float* out)>;

  Checker(Device& device, OperandSet actual, std::int64_t set_index, Precision precision, Redraw redraw = {});

  [[nodiscard]] Executor executor() const { return device_.executor(); }

  [[nodiscard]] const Precision& precision() const { return precision_; }

  [[nodiscard]] const OperandSet& operands() const { return actual_; }

  [[nodiscard]] std::int64_t set_index() const { return set_index_; }

  /// The operands hold other values than the timed ones: those of `pass`, if there is one.
  void begin_untimed_pass(const CheckPass* pass, std::span<const std::int32_t> draws = {});

  /// In a pass with Redraws, the outputs of all its launches. Otherwise empty.
  [[nodiscard]] std::span<const std::int32_t> draws() const { return draws_; }

  /// No counter comes from such a pass, and there are many, so a reference may economise.
  [[nodiscard]] bool is_untimed_pass() const { return is_untimed_pass_; }

  /// Memory on the device that lasts as long as the checker.
  template <class T>
  T* scratch(std::int64_t count) {
    scratch_.push_back(device_.allocate(count * static_cast<std::int64_t>(sizeof(T))));
    return reinterpret_cast<T*>(scratch_.back().get());
  }

  /// Runs `work`, and then frees the scratch that it took.
  template <class Work>
  void with_own_scratch(const Work& work) {
    const std::size_t kept = scratch_.size();
    work();
    device_.synchronize();
    while (scratch_.size() > kept) scratch_.pop_back();
  }

  /// Throws WrongResult, with the first wrong element and both its values.
  void compare_output(std::string_view name, std::int64_t depth, const Evaluate& evaluate);

  /// The same with no tolerance at all.
  void compare_output_exactly(std::string_view name, const Evaluate& evaluate);

  /// For an output that has many right values, and that the reference has judged by itself.
  void accept_output(std::string_view name) { compared_.emplace(name); }

  /// For what the op itself allows every implementation: see Precision::term_error.
  void allow_term_error(double share) { precision_.term_error = std::max(precision_.term_error, share); }

  /// For an output whose norm is carried by many equal values. Their roundings do not average out.
  void allow_repeated_values() { values_repeat_ = true; }

  /// The first rows of an operand of uniform values, before they were rounded to its dtype.
  const float* unrounded(std::string_view name, std::int64_t rows);

  /// Sets an own counter of the op to the relative error of `values`, which fails nothing. Both lie on the device.
  void report_error(const std::string& counter, const float* values, const Expected* exact, std::int64_t count);

  [[nodiscard]] const std::map<std::string, double>& reported() const { return reported_; }

  /// Over all outputs. Throws std::logic_error if the reference has passed one over.
  [[nodiscard]] Comparison result() const;

 private:
  void compare_within(std::string_view name, Tolerance tolerance, const Evaluate& evaluate);

  Device& device_;
  OperandSet actual_;
  std::int64_t set_index_;
  Precision precision_;
  Redraw redraw_;
  std::map<std::string, double> reported_;
  std::vector<Buffer> scratch_;
  std::set<std::string> compared_;
  Comparison total_;
  bool is_untimed_pass_ = false;
  bool values_repeat_ = false;
  const CheckPass* pass_ = nullptr;
  std::span<const std::int32_t> draws_;
};

}  // namespace kernelmark::bench
