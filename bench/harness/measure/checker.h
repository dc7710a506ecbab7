#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "bench/harness/device/device.h"
#include "bench/harness/measure/comparison.h"
#include "bench/harness/problem.h"

namespace kernelmark::bench {

class WrongResult : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Compares one operand set's outputs with a reference. A family states the reference through tabulate() and expect()
/// of expect.cuh, which call the members here.
class Checker {
 public:
  /// Writes the reference's elements first, ..., first + count - 1 of a matrix `cols` wide.
  using Evaluate = std::function<void(Expected* out, std::int64_t first, std::int64_t count, std::int64_t cols)>;

  Checker(Device& device, OperandSet actual, std::int64_t set_index, Precision precision);

  [[nodiscard]] Executor executor() const { return device_.executor(); }

  /// Memory on the device that lasts as long as the checker.
  template <class T>
  T* scratch(std::int64_t count) {
    scratch_.push_back(device_.allocate(count * static_cast<std::int64_t>(sizeof(T))));
    return reinterpret_cast<T*>(scratch_.back().get());
  }

  /// Throws WrongResult, with the first wrong element and both its values.
  void compare_output(std::string_view name, std::int64_t depth, const Evaluate& evaluate);

  /// Over all outputs. Throws std::logic_error if the reference has passed one over.
  [[nodiscard]] Comparison result() const;

 private:
  Device& device_;
  OperandSet actual_;
  std::int64_t set_index_;
  Precision precision_;
  std::vector<Buffer> scratch_;
  std::set<std::string> compared_;
  Comparison total_;
};

}  // namespace kernelmark::bench
