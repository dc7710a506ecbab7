// The host side of cross_entropy(): check the arguments, slice the rows, launch.
#include <algorithm>
#include <cmath>

#include "kernelmark/logits.h"
#include "kernels/common/dispatch.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/common/operands.h"
#include "kernels/logits/sm80_cross_entropy.cuh"
#include "kernels/softmax/choose_launch.h"

namespace kernelmark {
namespace detail {
namespace {

bool is_valid(const CrossEntropyArgs& a) {
  return a.cols > 0 && RowOperands(a.dtype, a.cols, {{a.logits, a.logits_stride}}).valid() && is_array(a.targets) &&
         is_array(a.loss) && lies_on(a.grad_scale, sizeof(float)) && a.label_smoothing >= 0 && a.label_smoothing <= 1 &&
         a.softcap >= 0 && std::isfinite(a.softcap);
}

}  // namespace
}  // namespace detail

cudaError_t cross_entropy(const CrossEntropyArgs& args, cudaStream_t stream) {
  using namespace detail;
  if (args.rows < 0 || !are_sizes({args.cols})) return cudaErrorInvalidValue;
  if (args.rows == 0) return cudaSuccess;
  if (!is_valid(args)) return cudaErrorInvalidValue;

  return dispatch_dtype(args.dtype, [&]<class T>() {
    DeviceTraits device;
    if (const cudaError_t status = usable_device_traits(args.options, device); status != cudaSuccess) return status;
    constexpr int kStaticSharedBytes = 5 << 10;
    const std::int64_t vectors = ceil_div(args.cols * std::int64_t{sizeof(T)}, kVectorBytes);
    Walk walk = choose_walk(args.rows, vectors, kVectorBytes, /*at_a_time=*/4, device);
    const int slice = static_cast<int>(slice_of(vectors, walk.cluster));
    // While three slices fit an SM, more threads would only leave no registers for the third.
    if (3 * (slice * kVectorBytes + kStaticSharedBytes) <= device.shared_bytes_per_block)
      walk.threads = std::min(walk.threads, 256);
    CrossEntropyParams p{args, slice,
                         std::min(slice, (device.shared_bytes_per_block - kStaticSharedBytes) / kVectorBytes)};
    p.args.options.pdl = args.options.pdl && device.hopper;
    const Grid grid{.blocks = args.rows,
                    .threads = walk.threads,
                    .split = walk.cluster,
                    .shared_bytes = p.staged * kVectorBytes,
                    .pdl = p.args.options.pdl};
    return launch(args.softcap > 0 ? cross_entropy_rows<T, true> : cross_entropy_rows<T, false>, grid, p, stream);
  });
}

}  // namespace kernelmark
