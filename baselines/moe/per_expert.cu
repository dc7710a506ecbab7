#include "baselines/moe/per_expert.h"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <utility>

#include "baselines/common/for_each.cuh"
#include "baselines/moe/reference.cuh"
#include "baselines/quantize/thrust.h"
#include "kernels/common/sizes.h"

namespace kernelmark::baselines {
namespace {

constexpr std::int64_t kFp8Rows = 4;

__host__ __device__ std::int64_t padded_rows(std::int64_t rows, WeightFormat format) {
  return format == WeightFormat::kFp8 ? (rows + kFp8Rows - 1) / kFp8Rows * kFp8Rows : rows;
}

/// Carves a workspace, which may be null to learn its size.
class Carver {
 public:
  explicit Carver(const LaunchOptions& options) : base_(reinterpret_cast<std::uintptr_t>(options.workspace)) {}

  template <class T>
  T* take(std::int64_t count) {
    const std::int64_t bytes = detail::ceil_div(count * std::int64_t{sizeof(T)}, 256) * 256;
    return reinterpret_cast<T*>(base_ + std::exchange(bytes_, bytes_ + bytes));
  }

  [[nodiscard]] std::int64_t bytes() const { return bytes_; }

 private:
  std::uintptr_t base_;
  std::int64_t bytes_ = 0;
};

/// For a layer, k is `hidden` and n is `inter`, and `wide` is the larger. A grouped GEMM uses some of it.
struct PerExpertRoom {
  PerExpertRoom(const LaunchOptions& options, WeightFormat format, std::int64_t experts, std::int64_t slots,
                std::int64_t n, std::int64_t k)
      : carver(options),
        rows(slots + (kFp8Rows - 1) * experts),
        wide(std::max(n, k)),
        fp8(format == WeightFormat::kFp8 ? 1 : 0),
        counts(carver.take<std::int32_t>(experts)),
        cursors(carver.take<std::int32_t>(experts)),
        row_of(carver.take<std::int32_t>(slots)),
        in(carver.take<std::uint16_t>(rows * wide)),
        out(carver.take<std::uint16_t>(rows * std::max(2 * n, k))),
        q(carver.take<std::uint8_t>(fp8 * rows * wide)),
        q_scale(carver.take<float>(fp8 * rows * scale_blocks(wide))),
        w_scale(carver.take<float>(fp8 * experts * weight_scale_stride(2 * n) * weight_scale_stride(k))),
        library{.workspace = carver.take<std::byte>(kCublasLtWorkspace), .workspace_bytes = kCublasLtWorkspace} {}

  explicit PerExpertRoom(const MoeArgs& a)
      : PerExpertRoom(a.options, a.format, a.experts, a.tokens * a.top, a.inter, a.hidden) {}
  explicit PerExpertRoom(const GroupedGemmArgs& a) : PerExpertRoom(a.options, a.format, a.experts, a.m, a.n, a.k) {}

  Carver carver;
  std::int64_t rows;
  std::int64_t wide;
  std::int64_t fp8;
  std::int32_t* counts;
  std::int32_t* cursors;
  std::int32_t* row_of;  ///< By slot; negative for one that no expert here has.
  std::uint16_t* in;
  std::uint16_t* out;
  std::uint8_t* q;
  float* q_scale;
  float* w_scale;
  LaunchOptions library;
};

/// Even while the executor's stream is being captured.
cudaError_t read_on_host(std::vector<std::int32_t>& values, const std::int32_t* source, Executor executor) {
  const std::size_t bytes = values.size() * sizeof(std::int32_t);
  if (!executor.on_gpu) {
    std::memcpy(values.data(), source, bytes);
    return cudaSuccess;
  }
  cudaStreamCaptureStatus capture{};
  cudaError_t status = cudaStreamIsCapturing(executor.stream, &capture);
  if (status != cudaSuccess) return status;
  cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  cudaThreadExchangeStreamCaptureMode(&mode);
  const cudaStream_t stream = capture == cudaStreamCaptureStatusNone ? executor.stream : cudaStreamPerThread;
  status = cudaMemcpyAsync(values.data(), source, bytes, cudaMemcpyDeviceToHost, stream);
  if (status == cudaSuccess) status = cudaStreamSynchronize(stream);
  cudaThreadExchangeStreamCaptureMode(&mode);
  return status;
}

__host__ __device__ std::int32_t take_ticket(std::int32_t* counter) {
#ifdef __CUDA_ARCH__
  return atomicAdd(counter, 1);
#else
  return (*counter)++;
#endif
}

/// A counting sort, into `room.row_of`.
void sort_by_expert(const MoeArgs& a, const PerExpertRoom& room, Executor executor) {
  const std::int64_t slots = a.tokens * a.top;
  for_each_index(executor, a.experts, [=] __host__ __device__(std::int64_t expert) { room.counts[expert] = 0; });
  for_each_index(executor, slots, [=] __host__ __device__(std::int64_t slot) {
    if (local_expert(a, slot) >= 0) take_ticket(room.counts + local_expert(a, slot));
  });
  for_each_index(executor, a.experts, [=] __host__ __device__(std::int64_t expert) {
    std::int64_t first = 0;
    for (std::int64_t lower = 0; lower < expert; ++lower) first += padded_rows(room.counts[lower], a.format);
    room.cursors[expert] = static_cast<std::int32_t>(first);
  });
  for_each_index(executor, slots, [=] __host__ __device__(std::int64_t slot) {
    room.row_of[slot] = local_expert(a, slot) >= 0 ? take_ticket(room.cursors + local_expert(a, slot)) : -1;
  });
}

/// Row `row_of[slot]` of the dense `sorted` gets row slot / `top` of `rows`, or with `scatter` the other way round.
void move_rows(bool scatter, const void* rows, std::int64_t stride_bytes, void* sorted, std::int64_t row_bytes,
               const std::int32_t* row_of, std::int64_t slots, std::int64_t top, Executor executor) {
  const std::int64_t width = row_bytes / detail::kVectorBytes;
  for_each_element(executor, slots, width, [=] __host__ __device__(std::int64_t slot, std::int64_t i) {
    if (row_of[slot] < 0) return;
    uint4& own = static_cast<uint4*>(const_cast<void*>(rows))[slot / top * (stride_bytes / detail::kVectorBytes) + i];
    uint4& other = static_cast<uint4*>(sorted)[row_of[slot] * width + i];
    (scatter ? own : other) = scatter ? other : own;
  });
}

void activate_rows(const MoeArgs& a, const PerExpertRoom& room, Executor executor) {
  const Elements gate_up{a.dtype, room.out, 2 * a.inter};
  for_each_element(executor, a.tokens * a.top, a.inter, [=] __host__ __device__(std::int64_t slot, std::int64_t i) {
    const std::int64_t row = room.row_of[slot];
    if (row < 0) return;
    const auto biased = [&](std::int64_t col) {
      const std::int64_t index = local_expert(a, slot) * 2 * a.inter + col;
      return gate_up(row, col) + (a.gate_up.bias != nullptr ? load(a.dtype, a.gate_up.bias, index) : 0);
    };
    store(a.dtype, room.in, row * a.inter + i,
          static_cast<float>(activate(a.activation, biased(i), biased(a.inter + i))));
  });
}

void sum_slots(const MoeArgs& a, const PerExpertRoom& room, Executor executor) {
  const Elements results{a.dtype, room.out, a.hidden};
  for_each_element(executor, a.tokens, a.hidden, [=] __host__ __device__(std::int64_t token, std::int64_t col) {
    float sum = 0;
    for (std::int64_t slot = token * a.top; slot < (token + 1) * a.top; ++slot) {
      if (room.row_of[slot] < 0) continue;
      const float bias =
          a.down.bias != nullptr ? load(a.dtype, a.down.bias, local_expert(a, slot) * a.hidden + col) : 0;
      sum += a.weights[slot] * (results(room.row_of[slot], col) + bias);
    }
    store(a.dtype, a.y, token * a.y_stride + col, sum);
  });
}

/// Of a grouped GEMM in FP8: where each row goes when every expert's rows are padded, and its scales with it.
void pad_runs(const GroupedGemmArgs& a, const PerExpertRoom& room, Executor executor) {
  for_each_index(executor, a.m, [=] __host__ __device__(std::int64_t row) {
    const std::int64_t expert = expert_of_row(a, row);
    room.row_of[row] = -1;
    if (expert < 0) return;
    std::int64_t within = row - expert * a.capacity;
    std::int64_t first = 0;
    for (std::int64_t lower = 0; lower < expert; ++lower) {
      first += padded_rows(a.counts[lower], a.format);
      if (a.capacity == 0) within -= a.counts[lower];
    }
    room.row_of[row] = static_cast<std::int32_t>(first + within);
    const std::int64_t rows = padded_rows(a.counts[expert], a.format);
    for (std::int64_t block = 0; block < scale_blocks(a.k); ++block)
      room.q_scale[first * scale_blocks(a.k) + block * rows + within] = a.x_scale[block * a.m + row];
  });
}

void pad_weight_scales(const GroupedGemmArgs& a, float* padded, Executor executor) {
  const std::int64_t blocks = scale_blocks(a.k);
  for_each_element(executor, a.experts * scale_blocks(a.n), blocks,
                   [=] __host__ __device__(std::int64_t row, std::int64_t i) {
                     padded[row * weight_scale_stride(a.k) + i] = a.w.scale[row * blocks + i];
                   });
}

}  // namespace

std::int64_t PerExpertGemms::workspace_bytes(const MoeArgs& a) { return PerExpertRoom(a).carver.bytes(); }

std::int64_t PerExpertGemms::workspace_bytes(const GroupedGemmArgs& a) { return PerExpertRoom(a).carver.bytes(); }

cudaError_t PerExpertGemms::operator()(const MoeArgs& a, Executor executor) {
  if (std::cmp_less(a.options.workspace_bytes, workspace_bytes(a))) return cudaErrorInvalidValue;
  const PerExpertRoom room(a);
  std::vector<std::int32_t> ids(a.tokens * a.top);
  cudaError_t status = read_on_host(ids, a.ids, executor);
  if (status != cudaSuccess) return status;
  std::vector<std::int32_t> counts(a.experts);
  for (const std::int32_t id : ids) {
    if (id >= a.first_expert && id < a.first_expert + a.experts) ++counts[id - a.first_expert];
  }
  const std::vector<Run> runs = runs_of(counts, a.format, 0);

  // room.out = room.in w^T
  const auto project = [&](ExpertMatrices w, std::int64_t n, std::int64_t k) {
    for (const Run& run : runs) {
      if (a.format != WeightFormat::kFp8) break;
      const QuantizeArgs rows{a.dtype,
                              DType::kE4m3,
                              Scaling::kBlock,
                              run.rows,
                              k,
                              room.in + run.first * k,
                              k,
                              room.q + run.first * k,
                              k,
                              room.q_scale + run.first * scale_blocks(k),
                              nullptr,
                              room.library};
      const cudaError_t quantized = executor.on_gpu ? quantize(rows, executor.stream) : thrust_quantize(rows, executor);
      if (quantized != cudaSuccess) return quantized;
    }
    w.bias = nullptr;
    const void* x = a.format == WeightFormat::kFp8 ? static_cast<void*>(room.q) : room.in;
    return multiply(
        {a.dtype, a.format, a.experts, 0, n, k, nullptr, 0, x, k, room.q_scale, w, room.out, n, room.library}, runs,
        room.w_scale, executor);
  };

  sort_by_expert(a, room, executor);
  move_rows(/*scatter=*/false, a.x, 2 * a.x_stride, room.in, 2 * a.hidden, room.row_of, std::ssize(ids), a.top,
            executor);
  if (status = project(a.gate_up, 2 * a.inter, a.hidden); status != cudaSuccess) return status;
  activate_rows(a, room, executor);
  if (status = project(a.down, a.hidden, a.inter); status != cudaSuccess) return status;
  sum_slots(a, room, executor);
  return cudaSuccess;
}

cudaError_t PerExpertGemms::operator()(const GroupedGemmArgs& a, Executor executor) {
  if (std::cmp_less(a.options.workspace_bytes, workspace_bytes(a)) || (executor.on_gpu && a.w.bias != nullptr))
    return cudaErrorInvalidValue;
  const PerExpertRoom room(a);
  std::vector<std::int32_t> counts(a.experts);
  if (const cudaError_t status = read_on_host(counts, a.counts, executor); status != cudaSuccess) return status;
  std::int64_t rows = 0;
  for (const std::int32_t count : counts) {
    rows += count;
    if (count < 0 || rows > a.m || (a.capacity > 0 && count > a.capacity)) return cudaErrorInvalidValue;
  }
  GroupedGemmArgs each = a;
  each.options = room.library;
  if (a.format != WeightFormat::kFp8) return multiply(each, runs_of(counts, a.format, a.capacity), nullptr, executor);

  pad_runs(a, room, executor);
  move_rows(/*scatter=*/false, a.x, a.x_stride, room.q, a.k, room.row_of, a.m, 1, executor);
  each.x = room.q;
  each.x_stride = a.k;
  each.x_scale = room.q_scale;
  each.y = room.out;
  each.y_stride = a.n;
  const cudaError_t status = multiply(each, runs_of(counts, a.format, 0), room.w_scale, executor);
  move_rows(/*scatter=*/true, a.y, 2 * a.y_stride, room.out, 2 * a.n, room.row_of, a.m, 1, executor);
  return status;
}

std::vector<PerExpertGemms::Run> PerExpertGemms::runs_of(const std::vector<std::int32_t>& counts, WeightFormat format,
                                                         std::int64_t capacity) {
  std::vector<Run> runs;
  std::int64_t first = 0;
  for (std::int64_t expert = 0; expert < std::ssize(counts); ++expert) {
    const std::int64_t rows = padded_rows(counts[expert], format);
    if (rows > 0) runs.push_back({expert, first, rows});
    first += capacity > 0 ? capacity : rows;
  }
  return runs;
}

cudaError_t PerExpertGemms::multiply(const GroupedGemmArgs& a, const std::vector<Run>& runs, float* padded_scales,
                                     Executor executor) {
  const bool fp8 = a.format == WeightFormat::kFp8;
  const DType operands = fp8 ? DType::kE4m3 : a.dtype;
  const auto row = [](auto* matrix, std::int64_t index, std::int64_t stride, DType dtype) {
    return static_cast<std::byte*>(const_cast<void*>(static_cast<const void*>(matrix))) +
           index * stride * size_of(dtype);
  };
  if (fp8) pad_weight_scales(a, padded_scales, executor);
  for (const Run& run : runs) {
    Product p{.m = run.rows,
              .n = a.n,
              .k = a.k,
              .x = {operands, row(a.x, run.first, a.x_stride, operands), a.x_stride},
              .w = {operands, row(a.w.data, run.expert * a.n, a.w.stride, operands), a.w.stride},
              .y = {a.dtype, row(a.y, run.first, a.y_stride, a.dtype), a.y_stride},
              .options = a.options,
              .alignment = 16,
              .bias = a.w.bias != nullptr ? row(a.w.bias, run.expert, a.n, a.dtype) : nullptr};
    if (fp8) {
      p.scaling = Scaling::kBlock;
      p.x.scale = a.x_scale + run.first * scale_blocks(a.k);
      p.w.scale = padded_scales + run.expert * scale_blocks(a.n) * weight_scale_stride(a.k);
    }
    if (const cudaError_t status = gemms_(p, executor); status != cudaSuccess) return status;
  }
  return cudaSuccess;
}

}  // namespace kernelmark::baselines
