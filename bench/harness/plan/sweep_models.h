// The models of a suite's sweeps, each as one rank runs it.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "bench/harness/plan/plan.h"
#include "bench/model/model_reader.h"

namespace kernelmark::bench {

/// Reads each file once.
class SweepModels {
 public:
  /// A built-in model that cannot run at a sweep's tp goes to `skipped`, unless the sweep names it.
  SweepModels(std::vector<std::string>& warnings, std::vector<Skip>& skipped)
      : warnings_(warnings), skipped_(skipped) {}

  std::vector<ModelReading> of(const Sweep& sweep);

  /// Of all sweeps, each once.
  std::vector<ModelReading> of(const Suite& suite);

 private:
  const ModelReading& load(const ModelSource& source);

  std::vector<std::string>& warnings_;
  std::vector<Skip>& skipped_;
  std::map<std::string, ModelReading> loaded_;
};

}  // namespace kernelmark::bench
