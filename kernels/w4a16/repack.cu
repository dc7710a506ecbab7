// The repacking. It runs once for each matrix, and is not tuned: a thread for each word, and no shared memory.
#include "kernels/common/launch.cuh"
#include "kernels/common/operands.h"
#include "kernels/w4a16/config.h"
#include "kernels/w4a16/repacker.h"

namespace kernelmark {
namespace detail {
namespace {

constexpr int kThreads = 256;

__global__ void __launch_bounds__(kThreads, 1) repack(const __grid_constant__ Repacker repacker) {
  repacker.write(std::int64_t{blockIdx.x} * kThreads + threadIdx.x);
}

bool holds_tensors(const W4Checkpoint& c) {
  const W4Shape& s = c.shape;
  if (s.format == W4Format::kMxfp4) {
    return holds_rows(c.qweight, c.qweight_stride, s.k / 8, 4) &&
           holds_rows(c.scales, c.scales_stride, s.groups(), 1) && c.qzeros == nullptr;
  }
  const bool is_awq = s.format == W4Format::kAwq;
  return holds_rows(c.qweight, c.qweight_stride, is_awq ? s.n / 8 : s.n, 4) &&
         holds_rows(c.scales, c.scales_stride, s.n, 2) &&
         (c.qzeros == nullptr || holds_rows(c.qzeros, c.qzeros_stride, s.n / 8, 4)) &&
         (s.n % 8 == 0 || (!is_awq && c.qzeros == nullptr));
}

}  // namespace
}  // namespace detail

cudaError_t repack_w4(const RepackW4Args& args, cudaStream_t stream) {
  using namespace detail;
  const W4Checkpoint& c = args.checkpoint;
  if (!is_served(c.shape)) return cudaErrorInvalidValue;
  if (c.act_order) return cudaErrorNotSupported;
  if (c.shape.n == 0) return cudaSuccess;
  if (!holds_tensors(c) || args.packed == nullptr || !lies_on(args.packed, kVectorBytes)) return cudaErrorInvalidValue;
  const Repacker repacker(c, args.packed);
  return launch(repack, {.blocks = repacker.pieces() / kThreads, .threads = kThreads}, repacker, stream);
}

}  // namespace kernelmark
