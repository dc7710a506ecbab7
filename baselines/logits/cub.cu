#include <cfloat>
#include <cstdint>

#include "baselines/common/block_per_row.cuh"
#include "baselines/logits/cross_entropy_row.cuh"
#include "baselines/logits/logits.h"

namespace kernelmark::baselines {
namespace {

template <class T, int kSize, int kThreads>
__global__ void __launch_bounds__(kThreads) cross_entropy_per_row(const CrossEntropyArgs a) {
  using Vector = Pack<T, kSize>;
  const CrossEntropyRow row{a, blockIdx.x};
  const std::int64_t packs = a.cols / kSize;
  Vector* logits = own_row<Vector>(static_cast<T*>(a.logits), a.logits_stride);

  float max = -FLT_MAX;
  for (std::int64_t i = threadIdx.x; i < packs; i += kThreads) {
    for (const Vector in = logits[i]; const float value : in.values) max = fmaxf(max, value);
  }
  max = row.capped(reduce_block<kThreads>(max, [](float p, float q) { return fmaxf(p, q); }));

  float sum = 0;
  float sum_of_z = 0;
  for (std::int64_t i = threadIdx.x; i < packs; i += kThreads) {
    for (const Vector in = logits[i]; const float value : in.values) {
      const float z = row.capped(value);
      sum += expf(z - max);
      sum_of_z += z;
    }
  }
  sum = reduce_block<kThreads>(sum, [](float p, float q) { return p + q; });
  sum_of_z = reduce_block<kThreads>(sum_of_z, [](float p, float q) { return p + q; });
  if (threadIdx.x == 0) a.loss[blockIdx.x] = row.loss(max, sum, sum_of_z);
  __syncthreads();

  const float inverse_sum = 1 / sum;
  for (std::int64_t i = threadIdx.x; i < packs; i += kThreads) {
    Vector out = logits[i];
    for (int j = 0; j < kSize; ++j)
      out.values[j] = row.gradient(i * kSize + j, row.capped(out.values[j]), max, inverse_sum);
    logits[i] = out;
  }
}

}  // namespace

cudaError_t cub_cross_entropy(const CrossEntropyArgs& a, cudaStream_t stream) {
  return launch_block_per_row(a, {a.dtype, a.cols, {{a.logits, a.logits_stride}}},
                              [&]<class T, int kSize, int kThreads>(unsigned blocks) {
                                cross_entropy_per_row<T, kSize, kThreads><<<blocks, kThreads, 0, stream>>>(a);
                              });
}

}  // namespace kernelmark::baselines
