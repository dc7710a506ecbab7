#include "bench/harness/report/progress.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cmath>
#include <iostream>
#include <utility>

namespace kernelmark::bench {
namespace {

std::string format_duration(double seconds) {
  const auto whole = static_cast<std::int64_t>(std::ceil(seconds));
  if (whole < 120) return fmt::format("{} s", whole);
  return whole < 7200 ? fmt::format("{} min", (whole + 30) / 60) : fmt::format("{:.1f} h", seconds / 3600);
}

std::size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

Progress::Progress(std::int64_t steps) : steps_(steps), on_terminal_(isatty(STDERR_FILENO) != 0) {}

void Progress::start_step(const std::string& name) {
  const std::int64_t done = started_++;
  const Clock::time_point now = Clock::now();
  // A log's first line waits for the first estimate.
  if (!on_terminal_ && (done == 0 || now < next_line_)) return;

  std::string line = fmt::format("[{}/{}", started_, steps_);
  if (done > 0) {
    const double per_step = std::chrono::duration<double>(now - start_).count() / static_cast<double>(done);
    line += fmt::format(", {} left", format_duration(per_step * static_cast<double>(steps_ - done)));
  }
  line += "] " + name;
  if (on_terminal_) {
    std::cerr << "\r\033[K" + line.substr(0, terminal_width() - 1);
    visible_ = true;
  } else {
    std::cerr << line + "\n";
    next_line_ = now + std::chrono::seconds(10);
  }
}

void Progress::hide() {
  if (std::exchange(visible_, false)) std::cerr << "\r\033[K";
}

}  // namespace kernelmark::bench
