// Which of a task's candidates to try next.
#pragma once

#include <cstddef>
#include <optional>
#include <random>
#include <vector>

#include "bench/tune/surrogate.h"

namespace kernelmark::bench {

class Search {
 public:
  /// Without a forecast it draws at random.
  explicit Search(std::size_t candidates, Forecast forecast = nullptr)
      : tried_(candidates), forecast_(std::move(forecast)) {}

  /// `time` is nothing for a candidate that failed.
  void record(std::size_t candidate, std::optional<double> time);

  [[nodiscard]] bool has_tried(std::size_t candidate) const { return tried_[candidate]; }

  [[nodiscard]] std::size_t trials() const { return observations_.size() + failures_.size(); }

  [[nodiscard]] bool exhausted() const { return trials() == tried_.size(); }

  // Each gives a candidate that has not been tried, of which there must be one.
  [[nodiscard]] std::size_t next(std::mt19937_64& random) const;
  [[nodiscard]] std::size_t draw(std::mt19937_64& random) const;

  /// Those that did not fail, fastest first.
  [[nodiscard]] const std::vector<Observation>& ranking() const { return observations_; }

 private:
  std::vector<bool> tried_;
  Forecast forecast_;
  std::vector<Observation> observations_;
  std::vector<std::size_t> failures_;
};

}  // namespace kernelmark::bench
