// The host side of the gated delta net's three ops: check the arguments, choose the accesses, launch.
#include "kernelmark/delta_net.h"

#include "kernels/common/dispatch.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/common/operands.h"
#include "kernels/delta_net/sm80_causal_conv1d.cuh"
#include "kernels/delta_net/sm80_gated_delta.cuh"
#include "kernels/delta_net/sm80_gated_norm.cuh"

namespace kernelmark {
namespace detail {
namespace {

/// Calls `launch.operator()<T>(args)`, with PDL off where the card lacks it.
template <class Args, class Launch>
cudaError_t dispatch(Args args, const Launch& launch) {
  return dispatch_dtype(args.dtype, [&]<class T>() {
    DeviceTraits device;
    if (const cudaError_t status = usable_device_traits(args.options, device); status != cudaSuccess) return status;
    args.options.pdl = args.options.pdl && device.hopper;
    return launch.template operator()<T>(args);
  });
}

/// `threads` for each of `rows`, in blocks that are small enough to spread one row over several SMs.
Grid grid_of_rows(std::int64_t rows, std::int64_t threads, bool pdl) {
  constexpr int kBlockThreads = 128;
  return {
      .blocks = rows, .threads = kBlockThreads, .pdl = pdl, .rows = static_cast<int>(ceil_div(threads, kBlockThreads))};
}

bool is_valid(const GatedDeltaArgs& a) {
  const auto holds = [&](const void* data, std::int64_t stride, std::int64_t cols) {
    return holds_rows(data, stride, cols, static_cast<int>(size_of(a.dtype)));
  };
  return a.k_heads > 0 && a.v_heads % a.k_heads == 0 && a.dim > 0 && a.dim <= kMaxDeltaDim &&
         a.dim * a.v_dim <= kMaxSize && holds(a.q, a.q_stride, a.k_heads * a.dim) &&
         holds(a.k, a.k_stride, a.k_heads * a.dim) && holds(a.v, a.v_stride, a.v_heads * a.v_dim) &&
         holds(a.y, a.y_stride, a.v_heads * a.v_dim) && holds(a.a, a.a_stride, a.v_heads) &&
         holds(a.b, a.b_stride, a.v_heads) && is_array(a.a_log) && is_array(a.dt_bias) && is_array(a.state) &&
         is_array(a.slots);
}

}  // namespace
}  // namespace detail

cudaError_t causal_conv1d_decode(const CausalConv1dArgs& args, cudaStream_t stream) {
  using namespace detail;
  if (!are_sizes({args.batch, args.channels, args.width}) || args.width < 2 || args.channels > kMaxConvChannels)
    return cudaErrorInvalidValue;
  if (args.batch == 0 || args.channels == 0) return cudaSuccess;
  const RowOperands operands(
      args.dtype, args.channels,
      {{args.x, args.x_stride}, {args.y, args.y_stride}, {args.state, args.channels}, {args.weight, args.channels}});
  if (!operands.valid() || !is_array(args.slots)) return cudaErrorInvalidValue;

  return dispatch(args, [&]<class T>(const CausalConv1dArgs& a) {
    if (operands.in_vectors() && a.width == kUsualConvWidth)
      return launch(causal_conv1d_vectors<T>, grid_of_rows(a.batch, a.channels / VectorAccess<T>::kSize, a.options.pdl),
                    a, stream);
    return launch(causal_conv1d_elements<T>, grid_of_rows(a.batch, a.channels, a.options.pdl), a, stream);
  });
}

cudaError_t gated_delta_decode(const GatedDeltaArgs& args, cudaStream_t stream) {
  using namespace detail;
  if (!are_sizes({args.batch, args.k_heads, args.v_heads, args.dim, args.v_dim})) return cudaErrorInvalidValue;
  if (args.batch == 0 || args.v_heads == 0 || args.v_dim == 0) return cudaSuccess;
  if (!is_valid(args)) return cudaErrorInvalidValue;

  const bool in_vectors = RowOperands(DType::kFp32, args.v_dim, {{args.state, args.v_dim}}).in_vectors();
  return dispatch(args, [&]<class T>(const GatedDeltaArgs& a) {
    return dispatch_access<float>(in_vectors, [&]<class Access>() {
      const std::int64_t slabs = ceil_div(a.v_dim, kSlabLanes * Access::kSize);
      const std::int64_t warps = ceil_div(a.dim, kStateRowsPerThread * kWarpSize / kSlabLanes);
      const Grid grid{.blocks = a.batch * a.v_heads * slabs, .threads = warps * kWarpSize, .pdl = a.options.pdl};
      return launch(gated_delta_slabs<T, Access>, grid,
                    {a, Divisor(slabs), Divisor(a.v_heads), Divisor(a.v_heads / a.k_heads)}, stream);
    });
  });
}

cudaError_t gated_norm(const GatedNormArgs& args, cudaStream_t stream) {
  using namespace detail;
  if (!are_sizes({args.tokens, args.heads, args.dim}) || args.heads > kMaxGatedNormHeads) return cudaErrorInvalidValue;
  if (args.tokens == 0 || args.heads == 0 || args.dim == 0) return cudaSuccess;
  const RowOperands operands(
      args.dtype, args.dim,
      {{args.x, args.x_stride}, {args.gate, args.gate_stride}, {args.y, args.y_stride}, {args.weight, args.dim}});
  if (!operands.valid() || std::min({args.x_stride, args.gate_stride, args.y_stride}) < args.heads * args.dim)
    return cudaErrorInvalidValue;

  return dispatch(args, [&]<class T>(const GatedNormArgs& a) {
    return dispatch_access<T>(operands.in_vectors(), [&]<class Access>() {
      return launch(gated_norm_heads<Access>, grid_of_rows(a.tokens, a.heads * kGatedNormLanes, a.options.pdl), a,
                    stream);
    });
  });
}

}  // namespace kernelmark
