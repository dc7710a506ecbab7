// The host side of sample(): check the arguments, size the cluster, launch.
#include "kernelmark/logits.h"
#include "kernels/common/dispatch.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/common/operands.h"
#include "kernels/logits/sm80_sample.cuh"

namespace kernelmark {
namespace detail {
namespace {

bool is_valid(const SampleArgs& a) {
  const bool filters_aligned =
      lies_on(a.temperature, 4) && lies_on(a.top_k, 4) && lies_on(a.top_p, 4) && lies_on(a.min_p, 4);
  return a.cols > 0 && RowOperands(a.dtype, a.cols, {{a.logits, a.logits_stride}}).valid() && is_array(a.uniform) &&
         is_array(a.token_ids) && filters_aligned;
}

/// As many blocks to a row as keep the grid in one wave, while each has a segment for every eight threads.
int blocks_per_row(std::int64_t rows, std::int64_t segments, const DeviceTraits& device) {
  int cluster = device.hopper ? kMaxCluster : 1;
  while (cluster > 1 &&
         (rows * cluster > 2 * device.blocks_at_once(cluster) || segments * kSegmentLanes < cluster * kSampleThreads))
    cluster /= 2;
  return cluster;
}

}  // namespace
}  // namespace detail

cudaError_t sample(const SampleArgs& args, cudaStream_t stream) {
  using namespace detail;
  if (args.rows < 0 || args.cols < 0 || args.cols > kMaxSampleCols) return cudaErrorInvalidValue;
  if (args.rows == 0) return cudaSuccess;
  if (!is_valid(args)) return cudaErrorInvalidValue;

  return dispatch_dtype(args.dtype, [&]<class T>() {
    DeviceTraits device;
    if (const cudaError_t status = usable_device_traits(args.options, device); status != cudaSuccess) return status;
    SampleArgs a = args;
    a.options.pdl = a.options.pdl && device.hopper;
    const std::int64_t segments = ceil_div(a.cols, kSegmentSize) + 1;
    const Grid grid{.blocks = a.rows,
                    .threads = kSampleThreads,
                    .split = blocks_per_row(a.rows, segments, device),
                    .shared_bytes = static_cast<int>(segments * kSharedBytesPerSegment),
                    .pdl = a.options.pdl};
    return launch(sample_rows<T>, grid, a, stream);
  });
}

}  // namespace kernelmark
