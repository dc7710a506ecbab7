// Gives a plan's tuned rows their configs: from a search, or from the tuning file.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>

#include "bench/harness/measure/rig.h"
#include "bench/harness/plan/plan.h"
#include "bench/harness/plan/tune_flags.h"
#include "bench/tune/history.h"
#include "bench/tune/surrogate.h"
#include "bench/tune/winners.h"

namespace kernelmark::bench {

class Tuning {
 public:
  using Say = std::function<void(const std::string&)>;

  /// Reads the files that the flags name, and throws an InputError for a bad one.
  Tuning(TuneFlags flags, Say say);

  /// For a listing, which knows no GPU: drops the tuned rows that would get a config on none.
  void narrow(Plan& plan) const;

  /// Keeps the tuned rows that the file has a config for, or that search() can find one for.
  void prepare(Plan& plan, const DeviceInfo& device);

  /// Under --tune. It stops early once `interrupted()`, and has then stored the winners of the cases that it finished.
  void search(Plan& plan, Rig rig, const std::function<bool()>& interrupted);

 private:
  /// False if the row is to go.
  bool take_from_file(PlannedRow& row, const std::string& gpu, std::vector<Skip>& skipped) const;

  /// Nothing if it was interrupted, or every trial failed.
  std::optional<Winner> search_case(Rig& rig, const PlannedRow& row, const std::function<bool()>& interrupted);

  TuneFlags flags_;
  Say say_;
  Winners winners_;
  History history_;
  Surrogate surrogate_;
};

}  // namespace kernelmark::bench
