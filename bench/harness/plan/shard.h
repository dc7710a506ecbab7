#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace kernelmark::bench {

/// One of several parts of a run, which together hold every case once.
struct Shard {
  std::int64_t number = 1;  ///< From 1.
  std::int64_t count = 1;

  /// "2/8". Throws an InputError.
  static Shard parse(std::string_view text);

  [[nodiscard]] std::string to_string() const;

  /// For each of the distinct `cases`, whether it is this shard's. Shares differ by at most one case. They depend on
  /// the set of names alone, and a case added to it moves few others, so that a case stays on its GPU night after
  /// night.
  [[nodiscard]] std::vector<bool> share_of(const std::vector<std::string>& cases) const;
};

}  // namespace kernelmark::bench
