#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace kernelmark::bench {

/// How far the run is and how long it has left, on standard error: one line that is redrawn on a terminal, and a new
/// line every ten seconds in a log.
class Progress {
 public:
  explicit Progress(std::int64_t steps);

  void start_step(const std::string& name);

  /// Call before anything else is printed.
  void hide();

 private:
  using Clock = std::chrono::steady_clock;

  std::int64_t steps_;
  std::int64_t started_ = 0;
  bool on_terminal_;
  bool visible_ = false;
  Clock::time_point start_ = Clock::now();
  Clock::time_point next_line_ = start_;
};

}  // namespace kernelmark::bench
