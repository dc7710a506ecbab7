#pragma once

#include <cstddef>
#include <cstdint>

#include "bench/harness/device/device.h"
#include "bench/harness/settings.h"
#include "bench/harness/watchdog.h"

namespace kernelmark::bench {

/// What all cases of a run share: the device, the settings, the pool that operands are carved from, and the buffer
/// whose reading clears the cache.
class Rig {
 public:
  Rig(Device& device, const Settings& settings, Watchdog* watchdog = nullptr)
      : device_(device), settings_(settings), watchdog_(watchdog) {}

  [[nodiscard]] Device& device() const { return device_; }
  [[nodiscard]] const Settings& settings() const { return settings_; }

  /// Until the result is destroyed, a hang is that row's.
  [[nodiscard]] Watchdog::Watch watch(const std::string& row) const { return {watchdog_, row}; }

  void note_progress() const {
    if (watchdog_ != nullptr) watchdog_->progress();
  }

  /// At least `bytes` long. It has one user at a time: whatever was carved from it before is void.
  std::byte* pool(std::int64_t bytes);

  /// By reading, not writing: dirty lines would leave their write-back for the next kernel to pay.
  void clear_cache();

 private:
  Device& device_;
  Settings settings_;
  Watchdog* watchdog_;
  Buffer pool_{nullptr, nullptr};
  std::int64_t pool_bytes_ = 0;
  Buffer sweeper_{nullptr, nullptr};
};

}  // namespace kernelmark::bench
