#include "bench/tune/features.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <set>

#include "bench/model/text.h"

namespace kernelmark::bench {
namespace {

// Before any fit, a unit of a feature is about what changes the picture: a size times 16, or half of a knob's range.
constexpr double kDoublingsPerUnit = 4;
constexpr double kUnitsPerKnob = 2;

double doublings(double value) { return std::copysign(std::log2(1 + std::abs(value)), value); }

/// A size counts by its logarithm. A word, such as dtype:bf16, is a feature of its own that is there or not.
std::map<std::string, double> axes_of(const std::string& shape) {
  std::map<std::string, double> axes;
  for (const std::string& part : split(shape, '/')) {
    const std::size_t colon = part.find(':');
    const char* const end = part.data() + part.size();
    std::int64_t size = 0;
    const auto [stop, error] = std::from_chars(part.data() + colon + 1, end, size);
    if (error == std::errc() && stop == end) {
      axes[part.substr(0, colon)] = doublings(static_cast<double>(size)) / kDoublingsPerUnit;
    } else {
      axes[part] = 0.5;
    }
  }
  return axes;
}

}  // namespace

Features::Features(const std::vector<const Task*>& tasks) {
  std::set<std::string> axes;
  for (const Task* task : tasks) {
    for (const auto& [axis, value] : axes_of(task->shape)) axes.insert(axis);
    for (const LaunchConfig& config : task->configs) {
      for (const LaunchConfig::Knob& knob : config.knobs()) knobs_.try_emplace(knob.name);
    }
  }
  axes_.assign(axes.begin(), axes.end());

  for (auto& [name, span] : knobs_) {
    std::set<int> values;
    for (const Task* task : tasks) {
      for (const LaunchConfig& config : task->configs) values.insert(config[name]);
    }
    span = std::max(1.0, doublings(*values.rbegin()) - doublings(*values.begin()));
  }
}

Eigen::RowVectorXd Features::of_shape(const std::string& shape) const {
  std::map<std::string, double> values = axes_of(shape);
  Eigen::RowVectorXd point(shape_count());
  for (Eigen::Index i = 0; i < point.size(); ++i) point[i] = values[axes_[i]];
  return point;
}

Eigen::MatrixXd Features::of(const Task& task) const {
  Eigen::MatrixXd points(task.configs.size(), shape_count() + config_count());
  points.leftCols(shape_count()).rowwise() = of_shape(task.shape);
  for (Eigen::Index row = 0; row < points.rows(); ++row) {
    Eigen::Index col = shape_count();
    for (const auto& [name, span] : knobs_)
      points(row, col++) = kUnitsPerKnob * doublings(task.configs[row][name]) / span;
  }
  return points;
}

}  // namespace kernelmark::bench
