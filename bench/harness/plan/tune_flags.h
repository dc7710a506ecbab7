#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

namespace kernelmark::bench {

enum class SearchMethod { kExhaustive, kRandom, kSurrogate };

/// docs/tuning.md explains each.
struct TuneFlags {
  std::optional<SearchMethod> method;
  std::int64_t budget = 8;
  std::filesystem::path file;
  std::filesystem::path log;
  std::vector<std::filesystem::path> priors;

  [[nodiscard]] bool adds_rows() const { return method || !file.empty(); }
};

}  // namespace kernelmark::bench
