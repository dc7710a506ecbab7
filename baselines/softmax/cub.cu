#include <cfloat>
#include <cstdint>

#include "baselines/common/block_per_row.cuh"
#include "baselines/softmax/softmax.h"

namespace kernelmark::baselines {
namespace {

template <class T, int kSize, int kThreads>
__global__ void __launch_bounds__(kThreads) block_per_row(const SoftmaxArgs a) {
  using Vector = Pack<T, kSize>;
  const std::int64_t packs = a.cols / kSize;
  const Vector* x = own_row<Vector>(static_cast<const T*>(a.x), a.x_stride);
  Vector* y = own_row<Vector>(static_cast<T*>(a.y), a.y_stride);

  float max = -FLT_MAX;
  for (std::int64_t i = threadIdx.x; i < packs; i += kThreads) {
    for (const Vector in = x[i]; const float value : in.values) max = fmaxf(max, value);
  }
  max = reduce_block<kThreads>(max, [](float p, float q) { return fmaxf(p, q); });

  float sum = 0;
  for (std::int64_t i = threadIdx.x; i < packs; i += kThreads) {
    for (const Vector in = x[i]; const float value : in.values) sum += __expf(value - max);
  }
  sum = reduce_block<kThreads>(sum, [](float p, float q) { return p + q; });

  const float scale = sum == 0 ? 0 : 1 / sum;
  for (std::int64_t i = threadIdx.x; i < packs; i += kThreads) {
    Vector out = x[i];
    for (T& value : out.values) value = __expf(static_cast<float>(value) - max) * scale;
    y[i] = out;
  }
}

template <class T, int kSize, int kThreads>
__global__ void __launch_bounds__(kThreads) block_per_row(const SoftmaxBwdArgs a) {
  using Vector = Pack<T, kSize>;
  const std::int64_t packs = a.cols / kSize;
  const Vector* y = own_row<Vector>(static_cast<const T*>(a.y), a.y_stride);
  const Vector* dy = own_row<Vector>(static_cast<const T*>(a.dy), a.dy_stride);
  Vector* dx = own_row<Vector>(static_cast<T*>(a.dx), a.dx_stride);

  float dot = 0;
  for (std::int64_t i = threadIdx.x; i < packs; i += kThreads) {
    const Vector p = y[i];
    const Vector q = dy[i];
    for (int j = 0; j < kSize; ++j) dot += static_cast<float>(p.values[j]) * static_cast<float>(q.values[j]);
  }
  dot = reduce_block<kThreads>(dot, [](float p, float q) { return p + q; });

  for (std::int64_t i = threadIdx.x; i < packs; i += kThreads) {
    Vector out = y[i];
    const Vector q = dy[i];
    for (int j = 0; j < kSize; ++j)
      out.values[j] = static_cast<float>(out.values[j]) * (static_cast<float>(q.values[j]) - dot);
    dx[i] = out;
  }
}

template <class Args>
cudaError_t launch(const Args& a, const detail::RowOperands& operands, cudaStream_t stream) {
  return launch_block_per_row(a, operands, [&]<class T, int kSize, int kThreads>(unsigned blocks) {
    block_per_row<T, kSize, kThreads><<<blocks, kThreads, 0, stream>>>(a);
  });
}

}  // namespace

cudaError_t cub_softmax(const SoftmaxArgs& a, cudaStream_t stream) {
  return launch(a, {a.dtype, a.cols, {{a.x, a.x_stride}, {a.y, a.y_stride}}}, stream);
}

cudaError_t cub_softmax_bwd(const SoftmaxBwdArgs& a, cudaStream_t stream) {
  return launch(a, {a.dtype, a.cols, {{a.y, a.y_stride}, {a.dy, a.dy_stride}, {a.dx, a.dx_stride}}}, stream);
}

}  // namespace kernelmark::baselines
