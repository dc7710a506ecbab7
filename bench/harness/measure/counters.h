#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "bench/harness/device/device.h"
#include "bench/harness/measure/case_run.h"
#include "bench/harness/plan/plan.h"

namespace kernelmark::bench {

using Counters = std::map<std::string, double>;

/// On every row that has a time, in the order of the CSV columns.
inline constexpr std::array<std::string_view, 15> kCounterNames = {
    "GB/s",        "TFLOPs",  "speedup", "sol",       "p20_us", "p50_us", "p80_us",  "p90_us",
    "max_abs_err", "rel_err", "cosine",  "memory_MB", "sm_mhz", "calls",  "unsteady"};

/// The batches behind one repetition of a row.
struct Timings {
  std::vector<Sample> own;
  std::vector<Sample> reference;  ///< Run alternately with `own`. Empty if there is no reference that works.
  bool unsteady = false;          ///< The batches of some round disagreed at every try.
};

Counters error_counters(const Verified& verified);

/// All of kCounterNames, bytes_per_second, and the op's own.
Counters row_counters(const PlannedRow& row, const Timings& timings, const Verified& verified, double floor_seconds);

}  // namespace kernelmark::bench
