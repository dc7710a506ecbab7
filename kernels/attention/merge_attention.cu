// Merges two results of attention by their LSEs.
//
// Grid: flat. Threads: eight for each head of each row, which take its vectors round-robin. Shared memory: none.
#include <cfloat>

#include "kernelmark/attention.h"
#include "kernels/common/dispatch.cuh"
#include "kernels/common/divisor.h"
#include "kernels/common/edges.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/common/operands.h"
#include "kernels/common/summary.cuh"

namespace kernelmark {
namespace detail {
namespace {

constexpr int kThreads = 256;
constexpr int kThreadsPerHead = 8;

struct MergeParams {
  MergeAttentionArgs args;
  Divisor heads;
};

template <class Access>
__global__ void __launch_bounds__(kThreads) merge_two(const __grid_constant__ MergeParams p) {
  using T = typename Access::Element;
  using Bits = typename Access::Bits;
  const MergeAttentionArgs& a = p.args;
  const unsigned at = blockIdx.x * (kThreads / kThreadsPerHead) + threadIdx.x / kThreadsPerHead;
  const bool exists = at < a.rows * a.heads;
  const auto [row, head] = p.heads.divide(at);

  ptx::wait_and_launch_dependents_if(a.options.pdl);
  const float lses[] = {exists ? a.parts[0].lse[at] : 0, exists ? a.parts[1].lse[at] : 0};
  __syncwarp();  // `lse` may be a part's.
  if (!exists) return;
  const float max = fmaxf(fmaxf(lses[0], lses[1]), -FLT_MAX);
  const float weights[] = {fast_exp(lses[0] - max), fast_exp(lses[1] - max)};
  const float sum = weights[0] + weights[1];
  if (a.lse != nullptr && threadIdx.x % kThreadsPerHead == 0) a.lse[at] = max + logf(sum);

  for (int col = threadIdx.x % kThreadsPerHead * Access::kSize; col < a.dim; col += kThreadsPerHead * Access::kSize) {
    const std::int64_t offset = head * a.dim + col;
    Floats<Access::kSize> merged{};
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      if (weights[i] == 0) continue;
      const T* y = row_of(static_cast<const T*>(a.parts[i].y), row, a.parts[i].y_stride) + offset;
      const auto values = Access::unpack(*reinterpret_cast<const Bits*>(y));
      const float share = weights[i] * ptx::reciprocal(sum);
#pragma unroll
      for (int j = 0; j < Access::kSize; ++j) merged[j] += share * values[j];
    }
    *reinterpret_cast<Bits*>(row_of(static_cast<T*>(a.y), row, a.y_stride) + offset) = Access::pack(merged);
  }
}

}  // namespace
}  // namespace detail

cudaError_t merge_attention(const MergeAttentionArgs& args, cudaStream_t stream) {
  using namespace detail;
  if (!is_16_bits(args.dtype) || !are_sizes({args.rows, args.heads, args.dim}) || !are_sizes({args.rows * args.heads}))
    return cudaErrorInvalidValue;
  if (args.rows * args.heads == 0) return cudaSuccess;
  const auto& [first, second] = args.parts;
  const RowOperands ys(args.dtype, args.heads * args.dim,
                       {{args.y, args.y_stride}, {first.y, first.y_stride}, {second.y, second.y_stride}});
  if (!ys.valid() || !are_sizes({args.y_stride, first.y_stride, second.y_stride}) || !is_array(first.lse) ||
      !is_array(second.lse) || !lies_on(args.lse, sizeof(float)))
    return cudaErrorInvalidValue;

  DeviceTraits device;
  if (const cudaError_t status = usable_device_traits(args.options, device); status != cudaSuccess) return status;
  MergeParams p{args, Divisor(args.heads)};
  p.args.options.pdl = args.options.pdl && device.hopper;
  const Grid grid{.blocks = ceil_div(args.rows * args.heads * kThreadsPerHead, kThreads),
                  .threads = kThreads,
                  .pdl = p.args.options.pdl};
  return dispatch_16_bits(args.dtype, [&]<class T>() {
    return dispatch_access<T>(ys.in_vectors() && args.dim % VectorAccess<T>::kSize == 0,
                              [&]<class Access>() { return launch(merge_two<Access>, grid, p, stream); });
  });
}

}  // namespace kernelmark
