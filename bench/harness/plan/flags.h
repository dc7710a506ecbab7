#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "bench/harness/any_op.h"
#include "bench/harness/plan/benchmark_flags.h"
#include "bench/harness/plan/shard.h"
#include "bench/harness/plan/tune_flags.h"

namespace kernelmark::bench {

inline constexpr double kUsualCaseTimeout = 300;

/// The command line. Values stay text until they meet the suite, whose keys of the same names they override.
struct Flags {
  std::string suite = "default";
  std::vector<std::string> models;
  std::vector<std::string> cases;
  std::map<std::string, std::string> sweep;     ///< See Sweep::set.
  std::map<std::string, std::string> settings;  ///< See Settings::set.
  Shard shard;
  bool plan = false;
  bool once = false;
  std::optional<double> case_timeout;  ///< In seconds; 0 for none.
  TuneFlags tune;
  BenchmarkFlags benchmark;
  bool describe = false;
};

/// `arguments` excludes the program's name. Returns nothing after it has printed --help or --version.
std::optional<Flags> parse_flags(const std::string& program, const std::vector<std::string>& arguments, const Ops& ops);

}  // namespace kernelmark::bench
