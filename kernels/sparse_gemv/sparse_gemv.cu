// The host side of the sparse GEMV: check the arguments, and launch the chosen kernel.
#include "kernelmark/sparse_gemv.h"

#include <bit>

#include "kernels/common/dispatch.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/common/operands.h"
#include "kernels/sparse_gemv/sm80_sparse_gemv.cuh"

namespace kernelmark {
namespace detail {
namespace {

/// The bits of the largest element that is not above `threshold`, which -0 may be.
std::uint32_t largest_dropped(DType dtype, float threshold) {
  return 0x7fff & (dtype == DType::kFp16 ? __half_as_ushort(__float2half_rz(threshold))
                                         : __bfloat16_as_ushort(__float2bfloat16_rz(threshold)));
}

/// About what DRAM delivers while the blocks compact x. Blocks of a second wave would find the rows gone.
unsigned rows_to_scout(std::int64_t row_bytes, std::int64_t blocks, const DeviceTraits& device) {
  constexpr std::int64_t kBytesPerSm = 24 << 10;
  return device.hopper && blocks <= 2 * device.sm_count ? kBytesPerSm * device.sm_count / row_bytes : 0;
}

bool serves_sizes_and_dtype(const SparseGemvArgs& a) {
  return are_sizes({a.n, a.k}) && a.w_stride <= kMaxSize && is_16_bits(a.dtype);
}

}  // namespace

cudaError_t launch_sparse_gemv(const SparseGemvArgs& a, const SparseConfig& config, const DeviceTraits& device,
                               cudaStream_t stream) {
  return dispatch_16_bits(a.dtype, [&]<class T>() {
    return dispatch_index<kSparseTiles.size()>(config.tile, [&]<int kIndex>() {
      constexpr SparseTile kTile = kSparseTiles[kIndex];
      using Access = std::conditional_t<kTile.aligned, VectorAccess<T>, ScalarAccess<T>>;
      const std::int64_t tiles = ceil_div(a.n, kTile.columns());
      const SparseGemvParams p{
          .x = static_cast<const std::uint16_t*>(a.x),
          .k = static_cast<unsigned>(a.k),
          .threshold = largest_dropped(a.dtype, a.threshold),
          .w = a.w,
          .y = a.y,
          .w_stride = static_cast<unsigned>(a.w_stride / Access::kSize),
          .width = static_cast<unsigned>(a.n / Access::kSize),
          .split_log2 = static_cast<unsigned>(std::countr_zero(static_cast<unsigned>(config.split))),
          .stages = static_cast<unsigned>(config.stages),
          .scouted_rows = kTile.aligned ? rows_to_scout(a.n * sizeof(T), tiles * config.split, device) : 0,
          .pdl = a.options.pdl && device.hopper};
      const Grid grid{.blocks = tiles,
                      .threads = kSparseThreads + (p.scouted_rows > 0 ? kWarpSize : 0),
                      .split = config.split,
                      .shared_bytes = sparse_shared_bytes(config, a.k),
                      .pdl = p.pdl};
      return launch(sparse_gemv_compacted<Access, kTile.lanes, kTile.x_vectors, kTile.may_split>, grid, p, stream);
    });
  });
}

}  // namespace detail

cudaError_t sparse_gemv(const SparseGemvArgs& a, cudaStream_t stream) {
  using namespace detail;
  if (!serves_sizes_and_dtype(a) || !(a.threshold >= 0.0F)) return cudaErrorInvalidValue;
  if (a.n == 0) return cudaSuccess;
  const RowOperands w(a.dtype, a.n, {{a.w, a.w_stride}});
  const auto is_vector = [&](const void* data) { return RowOperands(a.dtype, 1, {{data, 1}}).valid(); };
  if (!is_vector(a.y) || (a.k > 0 && !(is_vector(a.x) && w.valid()))) return cudaErrorInvalidValue;

  DeviceTraits device;
  if (const cudaError_t status = usable_device_traits(a.options, device); status != cudaSuccess) return status;
  const auto config = a.options.config != nullptr ? find_sparse_config(*a.options.config, a.k, w.in_vectors(), device)
                                                  : choose_sparse_config(a.n, a.k, w.in_vectors(), device);
  return config ? launch_sparse_gemv(a, *config, device, stream) : cudaErrorInvalidConfiguration;
}

std::vector<LaunchConfig> sparse_gemv_configs(const SparseGemvArgs& a) {
  using namespace detail;
  DeviceTraits device;
  if (!serves_sizes_and_dtype(a) || a.n == 0 || usable_device_traits(a.options, device) != cudaSuccess) return {};
  return list_sparse_configs(a.n, a.k, RowOperands(a.dtype, a.n, {{a.w, a.w_stride}}).in_vectors(), device);
}

}  // namespace kernelmark
