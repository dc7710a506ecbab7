#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "bench/harness/plan/plan.h"
#include "bench/harness/report/output.h"

namespace kernelmark::bench {

/// Sends rows to standard output and to any --benchmark_out, and knows which rows of the plan have had their turn.
class RowWriter {
 public:
  /// `file` is open already. The display opens with its first use, so that a search's messages come before it.
  RowWriter(const Plan& plan, std::optional<Output> file, std::function<Output()> open_display);

  void open_display();
  void display(const Row& row);
  void store(const Row& row);

  /// For a row that gets no line.
  void pass_over(const std::string& name);

  /// Whether results would be lost from now on.
  [[nodiscard]] bool has_failed() const;

  /// Writes an error for each row that has had no turn: `error` for the one that hung, and "not run" for the others.
  /// Returns the number of those.
  std::size_t write_rest(const std::string& hung, const std::string& error);

  /// Ends the documents, and returns why any could not be written.
  std::vector<std::string> finish();

 private:
  const Plan& plan_;
  std::optional<Output> file_;
  std::optional<Output> display_;
  std::function<Output()> open_display_;
  std::set<std::string> written_;
};

}  // namespace kernelmark::bench
