#pragma once

#include <optional>
#include <string>

#include "bench/harness/device/device.h"
#include "bench/harness/plan/plan.h"
#include "bench/harness/report/format.h"

namespace kernelmark::bench {

/// Raised when a key of the JSON changes its meaning or goes away.
inline constexpr int kSchemaVersion = 1;

/// Versions, settings and skipped cases: what is known without a device.
Json plan_context(const Suite& suite, const Plan& plan);

/// The "context" of a result file: Google Benchmark's keys, the device, and plan_context().
Json run_context(const std::string& executable, const DeviceInfo& device, const Suite& suite, const Plan& plan);

/// The same in a line, for people.
std::string describe_run(const DeviceInfo& device, const Settings& settings);

/// A warning where a Hopper card runs code that was built without wgmma.
std::optional<std::string> warn_of_portable_code(const DeviceInfo& device);

}  // namespace kernelmark::bench
