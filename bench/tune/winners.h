// The tuning file: the best config found for each GPU, op, dtype and shape. docs/tuning.md gives the format.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <tuple>

#include "kernelmark/launch_config.h"

namespace kernelmark::bench {

struct WinnerKey {
  std::string gpu;
  std::string op;
  std::string dtype;
  std::string shape;

  bool operator<(const WinnerKey& other) const {
    return std::tie(gpu, op, dtype, shape) < std::tie(other.gpu, other.op, other.dtype, other.shape);
  }
};

struct Winner {
  LaunchConfig config;
  double time_us = 0;  ///< This and the next are for the reader, and 0 where they are not known.
  double built_in_us = 0;
  std::string place{};  ///< Where it was read.
};

using Winners = std::map<WinnerKey, Winner>;

/// Throws an InputError that names the line.
Winners read_winners(const std::filesystem::path& path);

/// Adds `winners` to what the file holds by now, or starts it. Throws if it cannot, and then leaves the file as it was.
void merge_winners(const std::filesystem::path& path, const Winners& winners);

}  // namespace kernelmark::bench
