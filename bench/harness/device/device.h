// Where cases run: a GPU, or the host standing in for one. Everything above this interface is the same for both.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "baselines/common/executor.h"
#include "bench/harness/device/cuda_check.h"
#include "bench/harness/launcher.h"

namespace kernelmark::bench {

using baselines::Executor;

/// Programs print it and exit with 3.
class NoDeviceError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class CaptureError : public std::runtime_error {
 public:
  explicit CaptureError(const std::string& cause)
      : std::runtime_error("cannot be captured in a CUDA graph: " + cause +
                           ". Does it synchronise, allocate or use another stream? Try --timer=stream") {}
};

struct DeviceInfo {
  std::string name;
  std::string uuid = "none";
  std::string compute_capability = "none";
  std::string driver_version = "none";
  int sm_count = 0;
  std::int64_t l2_bytes = 0;
  std::int64_t usable_bytes = 0;             ///< For operands; the rest is left to checks and libraries.
  double pin_bytes_per_second = 0;           ///< 0 where it is not known.
  std::string kernel_architecture = "none";  ///< The target of the kernel library's code that the driver loaded.
};

using Buffer = std::unique_ptr<std::byte, void (*)(void*)>;

struct Sample {
  double seconds = 0;
  double sm_mhz = 0;
};

/// Launches that run back to back between two timestamps, as often as asked.
class Sequence {
 public:
  virtual ~Sequence() = default;

  /// Runs behind whatever is queued, and waits.
  virtual Sample run() = 0;
};

class Device {
 public:
  virtual ~Device() = default;

  [[nodiscard]] virtual const DeviceInfo& info() const = 0;

  [[nodiscard]] virtual Executor executor() const = 0;

  /// Aligned to 256 bytes at least.
  virtual Buffer allocate(std::int64_t bytes) = 0;

  /// Queues a read of memory, which leaves it in the L2. Both arguments are multiples of 16.
  virtual void read(const void* data, std::int64_t bytes) = 0;

  /// Queues a memset.
  virtual void fill_bytes(void* data, int value, std::int64_t bytes) = 0;

  /// Queues a copy from pageable memory on the host, which is free again on return.
  virtual void upload(void* data, const void* source, std::int64_t bytes) = 0;

  /// Waits for every stream.
  virtual void synchronize() = 0;

  /// On the host there are no graphs, and `as_graph` makes no difference.
  virtual std::unique_ptr<Sequence> record(std::vector<Call> calls, bool as_graph) = 0;

  /// The same, as a graph that `framework` captures.
  virtual std::unique_ptr<Sequence> record_in(Framework& /*framework*/, std::vector<Call> calls) {
    return record(std::move(calls), /*as_graph=*/true);
  }

  /// After an error: clears it if it can be cleared. False if nothing more can run in this process.
  virtual bool recover() = 0;
};

/// `count` elements of the executor's memory, once what is queued has run.
template <class T>
std::vector<T> download(Executor executor, const T* data, std::int64_t count) {
  if (!executor.on_gpu) return {data, data + count};
  std::vector<T> elements(count);
  KERNELMARK_CUDA(cudaMemcpyAsync(elements.data(), data, count * sizeof(T), cudaMemcpyDeviceToHost, executor.stream));
  KERNELMARK_CUDA(cudaStreamSynchronize(executor.stream));
  return elements;
}

/// Throws a NoDeviceError that says what is missing.
std::unique_ptr<Device> open_gpu(int index);

std::unique_ptr<Device> open_host();

}  // namespace kernelmark::bench
