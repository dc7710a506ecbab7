// What the measurements of an op on other shapes say of its configs on a new one.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "bench/tune/history.h"

namespace kernelmark::bench {

struct Observation {
  std::size_t candidate;
  double time;
};

/// From a task's own trials, of which there is one at least, to each candidate's promise: an upper confidence bound on
/// its speed.
using Forecast = std::function<std::vector<double>(const std::vector<Observation>&)>;

class Surrogate {
 public:
  /// For the configs of `task`, whose times it does not look at. Only those of `earlier` that have its op count.
  Forecast forecast(const std::vector<Task>& earlier, const Task& task);

 private:
  struct Fit;

  std::map<std::string, std::shared_ptr<const Fit>> fits_;  ///< By op.
};

}  // namespace kernelmark::bench
