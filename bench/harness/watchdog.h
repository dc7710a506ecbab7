#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

namespace kernelmark::bench {

/// Notices a kernel that hangs. Nothing can stop one, so the thread that launched it is lost.
class Watchdog {
 public:
  /// Runs on the watchdog's thread, and must end the process.
  using OnTimeout = std::function<void(const std::string& row)>;

  Watchdog(std::chrono::duration<double> limit, OnTimeout on_timeout);

  /// While one exists, progress() must be called within each `limit`. `watchdog` may be null.
  class Watch {
   public:
    Watch(Watchdog* watchdog, const std::string& row);
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;
    ~Watch();

   private:
    Watchdog* watchdog_;
  };

  void progress();

 private:
  using Clock = std::chrono::steady_clock;

  void follow(std::optional<std::string> row);
  void patrol(const std::stop_token& stop);

  Clock::duration limit_;
  OnTimeout on_timeout_;
  std::mutex mutex_;
  std::condition_variable_any stopped_;
  std::optional<std::string> row_;
  Clock::time_point last_progress_;
  std::jthread thread_;
};

}  // namespace kernelmark::bench
