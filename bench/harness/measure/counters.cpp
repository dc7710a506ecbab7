#include "bench/harness/measure/counters.h"

#include <fmt/format.h>

#include "bench/harness/measure/batch.h"

namespace kernelmark::bench {
namespace {

double mean(const std::vector<Sample>& samples, double Sample::*member) {
  double sum = 0;
  for (const Sample& sample : samples) sum += sample.*member;
  return samples.empty() ? 0 : sum / static_cast<double>(samples.size());
}

}  // namespace

Counters error_counters(const Verified& verified) {
  const Comparison& errors = verified.errors;
  Counters counters = verified.reported;
  counters.insert(
      {{"max_abs_err", errors.max_abs_error}, {"rel_err", errors.relative_error()}, {"cosine", errors.cosine()}});
  return counters;
}

Counters row_counters(const PlannedRow& row, const Timings& timings, const Verified& verified, double floor_seconds) {
  const Problem problem = row.op->problem(*row.c);
  const double seconds = mean(timings.own, &Sample::seconds);
  Counters counters = error_counters(verified);
  counters["bytes_per_second"] = static_cast<double>(problem.traffic_bytes()) / seconds;
  counters["GB/s"] = counters["bytes_per_second"] / 1e9;
  counters["TFLOPs"] = problem.flops / seconds / 1e12;
  counters["speedup"] = mean(timings.reference, &Sample::seconds) / seconds;
  counters["sol"] = floor_seconds / seconds;
  counters["memory_MB"] = static_cast<double>(row.memory_bytes()) / 1e6;
  counters["sm_mhz"] = std::round(mean(timings.own, &Sample::sm_mhz));
  counters["calls"] = static_cast<double>(row.c->calls);
  counters["unsteady"] = timings.unsteady ? 1 : 0;
  for (const OwnCounter& own : row.op->counters) {
    if (!own.value) continue;
    const double value = own.value(*row.c, 1e6 * mean(timings.reference, &Sample::seconds));
    counters[own.name] = own.is_rate ? value / seconds : value;
  }

  if (const auto& framework = verified.launcher.framework) {
    for (const auto& [name, value] : framework->counters()) counters[name] = value;
  }

  std::vector<double> microseconds;
  microseconds.reserve(timings.own.size());
  for (const Sample& sample : timings.own) microseconds.push_back(sample.seconds * 1e6);
  for (const int percent : {20, 50, 80, 90}) {
    counters[fmt::format("p{}_us", percent)] = quantile(microseconds, percent / 100.0);
  }
  return counters;
}

}  // namespace kernelmark::bench
