// Shapes and configs as points in a space. It knows no op: every axis and every knob is a feature.
#pragma once

#include <Eigen/Core>
#include <map>
#include <string>
#include <vector>

#include "bench/tune/history.h"

namespace kernelmark::bench {

class Features {
 public:
  /// For these tasks, and no others.
  explicit Features(const std::vector<const Task*>& tasks);

  [[nodiscard]] Eigen::Index shape_count() const { return std::ssize(axes_); }
  [[nodiscard]] Eigen::Index config_count() const { return std::ssize(knobs_); }

  [[nodiscard]] Eigen::RowVectorXd of_shape(const std::string& shape) const;

  /// A row for each of the task's configs.
  [[nodiscard]] Eigen::MatrixXd of(const Task& task) const;

  bool operator==(const Features&) const = default;

 private:
  std::vector<std::string> axes_;
  std::map<std::string, double> knobs_;  ///< With the doublings that each spans.
};

}  // namespace kernelmark::bench
