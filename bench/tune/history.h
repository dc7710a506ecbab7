// What has been measured: the trials of every search, and their CSV form.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "kernelmark/launch_config.h"

namespace kernelmark::bench {

struct Trial {
  std::string op;
  std::string shape;  ///< Such as "rows:128/cols:896/dtype:bf16".
  LaunchConfig config;
  double time_us;
};

/// One op on one shape.
struct Task {
  std::string op;
  std::string shape;
  std::vector<LaunchConfig> configs{};
  std::vector<double> times_us{};
};

class History {
 public:
  /// A config's later time replaces its earlier one.
  void add(const Trial& trial);

  /// Its columns may have any order, among others, unless it is to be appended to. Throws an InputError with the line.
  void read_table(const std::filesystem::path& path, bool to_append = false);

  [[nodiscard]] const std::vector<Task>& tasks() const { return tasks_; }

 private:
  std::vector<Task> tasks_;
  std::map<std::pair<std::string, std::string>, std::size_t> index_;
};

/// Creates the table if need be, even for no trials. Throws if it cannot be written.
void append_to_table(const std::filesystem::path& path, const std::vector<Trial>& trials);

/// Throws an InputError unless `text` is like "threads:256/cluster:2".
LaunchConfig parse_config(const std::string& text);

}  // namespace kernelmark::bench
