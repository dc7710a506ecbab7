// The launch of the prefill that every card has.
#include "kernels/attention/sm80_attention_prefill.cuh"
#include "kernels/common/dispatch.cuh"
#include "kernels/common/launch.cuh"

namespace kernelmark::detail {
namespace {

template <class Slice>
cudaError_t launch_slice(const AttentionArgs& a, cudaStream_t stream) {
  using Shared = PortablePrefill<Slice>;
  const Grid grid{.blocks = ceil_div(most_queries(a), Shared::kQueries) * a.batch * a.q_heads,
                  .threads = Shared::kWarps * kWarpSize,
                  .shared_bytes = sizeof(Shared),
                  .pdl = a.options.pdl};
  return launch(attention_prefill_portable<Slice>, grid, attention_params(a), stream);
}

template <class T, bool kFp8>
cudaError_t launch_head(const AttentionArgs& a, cudaStream_t stream) {
  const std::int64_t dim = std::max(a.dim, a.value_dim());
  if (dim <= 64) return launch_slice<HeadSlice<T, kFp8, 64>>(a, stream);
  if (dim <= 128) return launch_slice<HeadSlice<T, kFp8, 128>>(a, stream);
  return launch_slice<HeadSlice<T, kFp8, kMaxHeadDim>>(a, stream);
}

}  // namespace

cudaError_t launch_sm80_prefill(const AttentionArgs& a, cudaStream_t stream) {
  if (a.batch * a.q_heads > INT32_MAX) return cudaErrorInvalidValue;
  return dispatch_16_bits(a.dtype, [&]<class T>() {
    return a.cache.is_fp8 ? launch_head<T, true>(a, stream) : launch_head<T, false>(a, stream);
  });
}

}  // namespace kernelmark::detail
