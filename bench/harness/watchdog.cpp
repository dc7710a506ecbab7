#include "bench/harness/watchdog.h"

#include <utility>

namespace kernelmark::bench {

Watchdog::Watchdog(std::chrono::duration<double> limit, OnTimeout on_timeout)
    : limit_(std::chrono::ceil<Clock::duration>(limit)),
      on_timeout_(std::move(on_timeout)),
      thread_([this](const std::stop_token& stop) { patrol(stop); }) {}

Watchdog::Watch::Watch(Watchdog* watchdog, const std::string& row) : watchdog_(watchdog) {
  if (watchdog_ != nullptr) watchdog_->follow(row);
}

Watchdog::Watch::~Watch() {
  if (watchdog_ != nullptr) watchdog_->follow(std::nullopt);
}

void Watchdog::progress() {
  const std::scoped_lock lock(mutex_);
  last_progress_ = Clock::now();
}

void Watchdog::follow(std::optional<std::string> row) {
  const std::scoped_lock lock(mutex_);
  row_ = std::move(row);
  last_progress_ = Clock::now();
}

void Watchdog::patrol(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    // With the lock held: a kernel that returns after all finds its thread stopped at the end of its Watch.
    if (row_ && Clock::now() >= last_progress_ + limit_) on_timeout_(*row_);
    const Clock::time_point deadline = (row_ ? last_progress_ : Clock::now()) + limit_;
    stopped_.wait_until(lock, stop, deadline, [] { return false; });
  }
}

}  // namespace kernelmark::bench
