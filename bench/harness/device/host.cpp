#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "baselines/stream/stream.h"
#include "bench/harness/device/device.h"

namespace kernelmark::bench {
namespace {

class HostSequence final : public Sequence {
 public:
  explicit HostSequence(std::vector<Call> calls) : calls_(std::move(calls)) {}

  Sample run() override {
    const auto start = std::chrono::steady_clock::now();
    for (const Call& call : calls_) call(nullptr);
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    return {.seconds = std::max(elapsed.count(), 1e-9)};
  }

 private:
  std::vector<Call> calls_;
};

class Host final : public Device {
 public:
  [[nodiscard]] const DeviceInfo& info() const override { return info_; }

  [[nodiscard]] Executor executor() const override { return Executor::host(); }

  Buffer allocate(std::int64_t bytes) override {
    constexpr std::int64_t kAlignment = 512;
    void* data = std::aligned_alloc(kAlignment, (bytes / kAlignment + 1) * kAlignment);
    if (data == nullptr) throw std::runtime_error("out of host memory");
    return {static_cast<std::byte*>(data), std::free};
  }

  void read(const void* data, std::int64_t bytes) override {
    baselines::stream_on_host({.transfers = {{{.source = data, .read_bytes = bytes}}}});
  }

  void fill_bytes(void* data, int value, std::int64_t bytes) override { std::memset(data, value, bytes); }

  void upload(void* data, const void* source, std::int64_t bytes) override { std::memcpy(data, source, bytes); }

  void synchronize() override {}

  std::unique_ptr<Sequence> record(std::vector<Call> calls, bool /*as_graph*/) override {
    return std::make_unique<HostSequence>(std::move(calls));
  }

  bool recover() override { return true; }

 private:
  // The cache size is nominal: enough to exercise the rotation of operands, and small enough to be quick.
  DeviceInfo info_{
      .name = "cpu", .l2_bytes = 32 << 10, .usable_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGE_SIZE) / 2};
};

}  // namespace

std::unique_ptr<Device> open_host() { return std::make_unique<Host>(); }

}  // namespace kernelmark::bench
