#include "baselines/rmsnorm/cub.h"

#include <cstdint>
#include <cub/block/block_reduce.cuh>

#include "baselines/common/pack.cuh"
#include "baselines/rmsnorm/norm_after_add.h"
#include "kernels/common/dispatch.cuh"
#include "kernels/common/operands.h"

namespace kernelmark::baselines {
namespace {

/// With kAdd, `a.y` holds the addend on entry, and the sum replaces `a.x`.
template <class T, int kSize, int kThreads, bool kAdd>
__global__ void __launch_bounds__(kThreads) block_per_row(const RmsNormArgs a) {
  using Reduce = cub::BlockReduce<float, kThreads>;
  using Vector = Pack<T, kSize>;
  __shared__ typename Reduce::TempStorage storage;
  __shared__ float scale;

  const std::int64_t row = blockIdx.x;
  const std::int64_t packs = a.cols / kSize;
  auto* x = reinterpret_cast<Vector*>(static_cast<T*>(const_cast<void*>(a.x)) + row * a.x_stride);
  auto* y = reinterpret_cast<Vector*>(static_cast<T*>(a.y) + row * a.y_stride);

  float squares = 0;
  for (std::int64_t i = threadIdx.x; i < packs; i += kThreads) {
    Vector in = x[i];
    if constexpr (kAdd) {
      const Vector addend = y[i];
      for (int j = 0; j < kSize; ++j) in.values[j] += addend.values[j];
      x[i] = in;
    }
    for (const float value : in.values) squares += value * value;
  }
  squares = Reduce(storage).Sum(squares);
  if (threadIdx.x == 0) scale = rsqrtf(squares / static_cast<float>(a.cols) + a.eps);
  __syncthreads();

  for (std::int64_t i = threadIdx.x; i < packs; i += kThreads) {
    Vector out = x[i];
    const Vector weight = static_cast<const Vector*>(a.weight)[i];
    for (int j = 0; j < kSize; ++j) {
      out.values[j] = static_cast<float>(out.values[j]) * scale * static_cast<float>(weight.values[j]);
    }
    y[i] = out;
  }
}

template <class T, int kSize, bool kAdd>
cudaError_t launch(const RmsNormArgs& a, cudaStream_t stream) {
  const auto with_threads = [&]<int kThreads>() {
    block_per_row<T, kSize, kThreads, kAdd><<<static_cast<unsigned>(a.rows), kThreads, 0, stream>>>(a);
    return cudaGetLastError();
  };
  // Large blocks for latency while rows are few; smaller ones fill the SMs better once there are many.
  const std::int64_t packs = a.cols / kSize;
  if (packs <= 32) return with_threads.template operator()<32>();
  if (packs <= 128) return with_threads.template operator()<128>();
  if (packs <= 256 || a.rows >= 256) return with_threads.template operator()<256>();
  if (packs <= 512) return with_threads.template operator()<512>();
  return with_threads.template operator()<1024>();
}

template <bool kAdd>
cudaError_t normalise(const RmsNormArgs& a, cudaStream_t stream) {
  if (a.rows == 0) return cudaSuccess;
  if (a.rows > INT32_MAX) return cudaErrorInvalidValue;
  const bool wide =
      detail::RowOperands(a.dtype, a.cols, {{a.x, a.x_stride}, {a.y, a.y_stride}, {a.weight, a.cols}}).in_vectors();
  return detail::dispatch_dtype(a.dtype, [&]<class T>() {
    return wide ? launch<T, 16 / sizeof(T), kAdd>(a, stream) : launch<T, 1, kAdd>(a, stream);
  });
}

}  // namespace

cudaError_t cub_rmsnorm(const RmsNormArgs& args, cudaStream_t stream) { return normalise<false>(args, stream); }

cudaError_t cub_add_rmsnorm(const AddRmsNormArgs& args, cudaStream_t stream) {
  return normalise<true>(norm_after_add(args), stream);
}

}  // namespace kernelmark::baselines
