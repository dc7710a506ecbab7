#include <fmt/format.h>

#include <exception>
#include <fstream>
#include <regex>
#include <utility>

#include "baselines/stream/stream.h"
#include "bench/harness/device/all_streams.h"
#include "bench/harness/device/clock_probe.h"
#include "bench/harness/device/cuda_handles.h"
#include "bench/harness/device/device.h"
#include "kernels/common/device_traits.h"

namespace kernelmark::bench {
namespace {

/// CUDA tells only which CUDA release the driver supports; the kernel module has the driver's own number.
std::string driver_version() {
  std::string line;
  std::getline(std::ifstream("/proc/driver/nvidia/version"), line);
  if (std::smatch match; std::regex_search(line, match, std::regex(R"(\d+\.\d+(\.\d+)?)"))) return match.str();
  int version = 0;
  KERNELMARK_CUDA(cudaDriverGetVersion(&version));
  return fmt::format("for CUDA {}.{}", version / 1000, version % 1000 / 10);
}

/// As nvidia-smi spells it.
std::string format_uuid(const cudaUUID_t& uuid) {
  std::string text = "GPU";
  for (int i = 0; i < 16; ++i) {
    const bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
    text += fmt::format("{}{:02x}", starts_group ? "-" : "", static_cast<unsigned char>(uuid.bytes[i]));
  }
  return text;
}

DeviceInfo query_info(int index) {
  cudaDeviceProp properties{};
  int memory_khz = 0;
  std::size_t free_bytes = 0;
  std::size_t total_bytes = 0;
  KERNELMARK_CUDA(cudaGetDeviceProperties(&properties, index));
  if (properties.major < 8) {
    throw std::runtime_error(fmt::format("{} is older than compute capability 8.0", &properties.name[0]));
  }
  KERNELMARK_CUDA(cudaDeviceGetAttribute(&memory_khz, cudaDevAttrMemoryClockRate, index));
  KERNELMARK_CUDA(cudaMemGetInfo(&free_bytes, &total_bytes));
  return {.name = &properties.name[0],
          .uuid = format_uuid(properties.uuid),
          .compute_capability = fmt::format("{}.{}", properties.major, properties.minor),
          .driver_version = driver_version(),
          .sm_count = properties.multiProcessorCount,
          .l2_bytes = properties.l2CacheSize,
          .usable_bytes = static_cast<std::int64_t>(free_bytes / 10 * 9),
          .pin_bytes_per_second = 2e3 * memory_khz * properties.memoryBusWidth / 8};
}

class GpuSequence final : public Sequence {
 public:
  GpuSequence(std::vector<Call> calls, cudaStream_t stream, double* mhz)
      : calls_(std::move(calls)), stream_(stream), mhz_(mhz) {}

  /// From now on it runs as a graph: of `framework`'s making, if there is one.
  void capture(Framework* framework) {
    try {
      replay_ = framework != nullptr ? framework_graph(*framework) : own_graph();
    } catch (const Declined&) {
      throw;
    } catch (const std::exception& error) {
      throw CaptureError(error.what());
    }
    if (framework != nullptr) replay_();  // Its first run uploads it.
  }

  Sample run() override {
    if (replay_) {
      replay_();
    } else {
      KERNELMARK_CUDA(cudaEventRecord(start_.get(), stream_));
      hold_all_streams(start_.get());
      enqueue();
      join_all_streams(stream_, joined_.get());
      KERNELMARK_CUDA(cudaEventRecord(stop_.get(), stream_));
    }
    KERNELMARK_CUDA(probe_clock(mhz_, stream_));
    KERNELMARK_CUDA(cudaStreamSynchronize(stream_));
    float milliseconds = 0;
    KERNELMARK_CUDA(cudaEventElapsedTime(&milliseconds, start_.get(), stop_.get()));
    return {.seconds = milliseconds / 1e3, .sm_mhz = *mhz_};
  }

 private:
  Framework::Replay own_graph() {
    const std::shared_ptr<CUgraphExec_st> graph = capture_graph(stream_, [&] { enqueue_between_events(); });
    KERNELMARK_CUDA(cudaGraphUpload(graph.get(), stream_));
    return [graph, stream = stream_] { KERNELMARK_CUDA(cudaGraphLaunch(graph.get(), stream)); };
  }

  Framework::Replay framework_graph(Framework& framework) {
    framework.begin_capture();
    std::exception_ptr cause;
    Framework::Replay replay;
    try {
      enqueue_between_events();
    } catch (const std::exception&) {
      cause = std::current_exception();
    }
    try {
      replay = framework.end_capture();
    } catch (const std::exception&) {
      if (!cause) throw;
    }
    if (cause) std::rethrow_exception(cause);
    return replay;
  }

  /// With the events inside the graph, the graph's own launch is outside the interval.
  void enqueue_between_events() {
    KERNELMARK_CUDA(cudaEventRecordWithFlags(start_.get(), stream_, cudaEventRecordExternal));
    enqueue();
    KERNELMARK_CUDA(cudaEventRecordWithFlags(stop_.get(), stream_, cudaEventRecordExternal));
  }

  void enqueue() {
    for (const Call& call : calls_) {
      cudaError_t status = call(stream_);
      if (status == cudaSuccess) status = cudaGetLastError();
      if (status != cudaSuccess) throw std::runtime_error("the launch failed with " + describe(status));
    }
  }

  std::vector<Call> calls_;
  cudaStream_t stream_;
  double* mhz_;
  Event start_ = make_event();
  Event stop_ = make_event();
  Event joined_ = make_event(cudaEventDisableTiming);
  Framework::Replay replay_;
};

class Gpu final : public Device {
 public:
  explicit Gpu(int index) : info_(query_info(index)) {
    void* pinned = nullptr;
    KERNELMARK_CUDA(cudaMallocHost(&pinned, sizeof(double)));
    mhz_.reset(static_cast<double*>(pinned));
    if (probe_clock(mhz_.get(), stream_.get()) == cudaErrorNoKernelImageForDevice) {
      throw std::runtime_error(
          fmt::format("this program was not built for compute capability {}; see CMAKE_CUDA_ARCHITECTURES",
                      info_.compute_capability));
    }
    kernelmark::detail::DeviceTraits traits;
    KERNELMARK_CUDA(kernelmark::detail::current_device_traits(traits));
    info_.kernel_architecture = fmt::format("sm_{}{}", traits.architecture, traits.wgmma ? "a" : "");
    synchronize();
  }

  [[nodiscard]] const DeviceInfo& info() const override { return info_; }

  [[nodiscard]] Executor executor() const override { return Executor::gpu(stream_.get()); }

  Buffer allocate(std::int64_t bytes) override {
    void* data = nullptr;
    KERNELMARK_CUDA(cudaMalloc(&data, bytes));
    return {static_cast<std::byte*>(data), [](void* owned) { cudaFree(owned); }};
  }

  void read(const void* data, std::int64_t bytes) override {
    KERNELMARK_CUDA(baselines::stream({.transfers = {{{.source = data, .read_bytes = bytes}}}}, stream_.get()));
  }

  void fill_bytes(void* data, int value, std::int64_t bytes) override {
    KERNELMARK_CUDA(cudaMemsetAsync(data, value, bytes, stream_.get()));
  }

  void upload(void* data, const void* source, std::int64_t bytes) override {
    KERNELMARK_CUDA(cudaMemcpyAsync(data, source, bytes, cudaMemcpyHostToDevice, stream_.get()));
  }

  void synchronize() override { KERNELMARK_CUDA(cudaDeviceSynchronize()); }

  std::unique_ptr<Sequence> record(std::vector<Call> calls, bool as_graph) override {
    auto sequence = std::make_unique<GpuSequence>(std::move(calls), stream_.get(), mhz_.get());
    if (as_graph) sequence->capture(nullptr);
    return sequence;
  }

  std::unique_ptr<Sequence> record_in(Framework& framework, std::vector<Call> calls) override {
    auto sequence = std::make_unique<GpuSequence>(std::move(calls), stream_.get(), mhz_.get());
    sequence->capture(&framework);
    return sequence;
  }

  bool recover() override {
    cudaGetLastError();
    return cudaDeviceSynchronize() == cudaSuccess;
  }

 private:
  DeviceInfo info_;
  Stream stream_ = make_stream();
  Owner<double*, cudaFreeHost> mhz_;
};

}  // namespace

std::unique_ptr<Device> open_gpu(int index) {
  try {
    int count = 0;
    int driver = 0;
    if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0)
      throw std::runtime_error("no NVIDIA driver is loaded");
    if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess) {
      throw std::runtime_error(describe(status));
    }
    if (index >= count)
      throw std::runtime_error(fmt::format("--device={}, but the last GPU is number {}", index, count - 1));
    KERNELMARK_CUDA(cudaSetDevice(index));
    return std::make_unique<Gpu>(index);
  } catch (const std::runtime_error& error) {
    throw NoDeviceError(
        fmt::format("no usable GPU: {}. --device=cpu runs the untuned baselines without one", error.what()));
  }
}

}  // namespace kernelmark::bench
