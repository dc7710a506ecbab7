// A naive rmsnorm, a warp to a row, which runs as `mine` beside bench_rmsnorm's own implementations.
#include "baselines/common/elements.cuh"  // load() and store(), in any dtype.
#include "bench/bench_rmsnorm.h"

using kernelmark::baselines::load;
using kernelmark::baselines::store;

__global__ void naive_rmsnorm(const kernelmark::RmsNormArgs a) {
  const std::int64_t row = blockIdx.x;
  const auto x = [&](std::int64_t col) { return load(a.dtype, a.x, row * a.x_stride + col); };

  float squares = 0;
  for (std::int64_t col = threadIdx.x; col < a.cols; col += 32) squares += x(col) * x(col);
  for (int lanes = 16; lanes > 0; lanes /= 2) squares += __shfl_xor_sync(~0U, squares, lanes);

  const float scale = rsqrtf(squares / a.cols + a.eps);
  for (std::int64_t col = threadIdx.x; col < a.cols; col += 32)
    store(a.dtype, a.y, row * a.y_stride + col, x(col) * scale * load(a.dtype, a.weight, col));
}

cudaError_t my_rmsnorm(const kernelmark::RmsNormArgs& args, cudaStream_t stream) {
  naive_rmsnorm<<<args.rows, 32, 0, stream>>>(args);
  return cudaGetLastError();
}

KERNELMARK_REGISTER(kernelmark::bench::rmsnorm_op(), {.name = "mine", .launch = my_rmsnorm});
