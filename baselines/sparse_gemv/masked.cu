#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "baselines/common/elements.cuh"
#include "baselines/sparse_gemv/sparse_gemv.h"
#include "kernels/common/dispatch.cuh"
#include "kernels/common/operands.h"
#include "kernels/common/ptx.cuh"

namespace kernelmark::baselines {
namespace {

using detail::ceil_div;

constexpr int kThreads = 256;
constexpr int kInFlight = 8;

struct Tile {
  int lanes;  ///< Threads across a block's columns.
  int rows;
};

/// Deja Vu's workspace.
struct Scratch {
  float* sums = nullptr;
  bool* mask = nullptr;
};

__host__ __device__ bool survives(float x, float threshold) { return !(fabsf(x) <= threshold); }

__global__ void make_mask(const SparseGemvArgs a, const Scratch scratch) {
  const std::int64_t i = std::int64_t{blockIdx.x} * kThreads + threadIdx.x;
  if (i < a.k) scratch.mask[i] = survives(load(a.dtype, a.x, i), a.threshold);
  if (i < a.n) scratch.sums[i] = 0;
}

__global__ void round_sums(const SparseGemvArgs a, const Scratch scratch) {
  const std::int64_t i = std::int64_t{blockIdx.x} * kThreads + threadIdx.x;
  if (i < a.n) store(a.dtype, a.y, i, scratch.sums[i]);
}

/// A block is lanes x slots, and takes `rows` rows of its columns.
template <class Access, bool kHasMask>
__global__ void __launch_bounds__(kThreads, 2) masked_tile(const SparseGemvArgs a, const Scratch scratch, int rows) {
  using T = typename Access::Element;
  using Bits = typename Access::Bits;
  __shared__ detail::Floats<Access::kSize> of_threads[kThreads];
  const std::int64_t first_col = std::int64_t{blockIdx.x} * blockDim.x * Access::kSize;
  const std::int64_t col = first_col + threadIdx.x * Access::kSize;
  const int end = col < a.n ? min(static_cast<int>(a.k), static_cast<int>(blockIdx.y + 1) * rows) : 0;

  detail::Floats<Access::kSize> sums{};
  for (int first = blockIdx.y * rows + threadIdx.y; first < end; first += kInFlight * blockDim.y) {
    T x[kInFlight]{};
    bool kept[kInFlight]{};
    Bits weights[kInFlight]{};
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      const int row = first + i * blockDim.y;
      ptx::load_if(row < end, x[i], static_cast<const T*>(a.x) + row);
      if constexpr (kHasMask) ptx::load_if(row < end, kept[i], scratch.mask + row);
    }
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      if constexpr (!kHasMask) kept[i] = survives(x[i], a.threshold);
      const T* w = static_cast<const T*>(a.w) + (first + i * blockDim.y) * a.w_stride + col;
      ptx::load_once_if(kept[i], weights[i], reinterpret_cast<const Bits*>(w));
    }
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      const auto weight = Access::unpack(weights[i]);
#pragma unroll
      for (int j = 0; j < Access::kSize; ++j) sums[j] += static_cast<float>(x[i]) * weight[j];
    }
  }
  const unsigned thread = threadIdx.y * blockDim.x + threadIdx.x;
  of_threads[thread] = sums;
  __syncthreads();

  // Two columns to an atomic where they can be had: a lone 16-bit atomic is a loop of compare-and-swap.
  constexpr int kTogether = Access::kSize == 1 || kHasMask ? 1 : 2;
  const unsigned width = blockDim.x * Access::kSize;
  for (unsigned i = thread * kTogether; i < width && first_col + i < a.n; i += kThreads * kTogether) {
    float total[kTogether] = {};
    for (unsigned slot = 0; slot < blockDim.y; ++slot) {
      for (int j = 0; j < kTogether; ++j) total[j] += reinterpret_cast<const float*>(of_threads)[slot * width + i + j];
    }
    if constexpr (kHasMask) {
      atomicAdd(scratch.sums + first_col + i, total[0]);
    } else if constexpr (kTogether == 1) {
      atomicAdd(static_cast<T*>(a.y) + first_col + i, static_cast<T>(total[0]));
    } else {
      using Pair = std::conditional_t<std::is_same_v<T, __half>, __half2, __nv_bfloat162>;
      atomicAdd(reinterpret_cast<Pair*>(static_cast<T*>(a.y) + first_col + i), Pair(T(total[0]), T(total[1])));
    }
  }
}

template <bool kHasMask>
cudaError_t launch_tiles(const SparseGemvArgs& a, const Scratch& scratch, Tile tile, cudaStream_t stream) {
  const bool in_vectors = detail::RowOperands(a.dtype, a.n, {{a.w, a.w_stride}, {a.y, a.n}}).in_vectors();
  return detail::dispatch_16_bits(a.dtype, [&]<class T>() {
    return detail::dispatch_access<T>(in_vectors, [&]<class Access>() {
      const dim3 blocks(ceil_div(a.n, tile.lanes * Access::kSize), std::max<std::int64_t>(1, ceil_div(a.k, tile.rows)));
      masked_tile<Access, kHasMask>
          <<<blocks, dim3(tile.lanes, kThreads / tile.lanes), 0, stream>>>(a, scratch, tile.rows);
      return cudaGetLastError();
    });
  });
}

__global__ void zero_output(const SparseGemvArgs a) {
  const std::int64_t i = std::int64_t{blockIdx.x} * kThreads + threadIdx.x;
  if (i < a.n) store(a.dtype, a.y, i, 0);
}

cudaError_t splitk_atomic(const SparseGemvArgs& a, Tile tile, cudaStream_t stream) {
  zero_output<<<ceil_div(a.n, kThreads), kThreads, 0, stream>>>(a);
  return launch_tiles<false>(a, {}, tile, stream);
}

cudaError_t gather(const SparseGemvArgs& a, Tile tile, cudaStream_t stream) {
  if (std::cmp_less(a.options.workspace_bytes, gather_workspace(a.n, a.k))) return cudaErrorInvalidValue;
  auto* const sums = static_cast<float*>(a.options.workspace);
  const Scratch scratch{sums, reinterpret_cast<bool*>(sums + a.n)};
  make_mask<<<ceil_div(std::max(a.n, a.k), kThreads), kThreads, 0, stream>>>(a, scratch);
  if (const cudaError_t status = launch_tiles<true>(a, scratch, tile, stream); status != cudaSuccess) return status;
  round_sums<<<ceil_div(a.n, kThreads), kThreads, 0, stream>>>(a, scratch);
  return cudaGetLastError();
}

std::vector<Variant<SparseGemvArgs>> variants_of(cudaError_t (*method)(const SparseGemvArgs&, Tile, cudaStream_t),
                                                 std::int64_t k) {
  std::vector<Variant<SparseGemvArgs>> variants;
  for (const int lanes : {8, 32, 128}) {
    // From one trip to memory for each thread, to eight.
    const int one_trip = kInFlight * kThreads / lanes;
    const auto least = static_cast<int>(ceil_div(std::max<std::int64_t>(k, 1), std::int64_t{kMaxSplits} * one_trip));
    for (const int trips : {1, 2, 4, 8}) {
      const Tile tile{lanes, one_trip * least * trips};
      variants.push_back({std::to_string(lanes) + " lanes x " + std::to_string(tile.rows) + " rows",
                          [=](const SparseGemvArgs& a, cudaStream_t stream) { return method(a, tile, stream); }});
    }
  }
  return variants;
}

}  // namespace

std::vector<Variant<SparseGemvArgs>> splitk_atomic_variants(const SparseGemvArgs& args) {
  return variants_of(splitk_atomic, args.k);
}

std::vector<Variant<SparseGemvArgs>> gather_variants(const SparseGemvArgs& args) { return variants_of(gather, args.k); }

std::int64_t gather_workspace(std::int64_t n, std::int64_t k) { return n * std::int64_t{sizeof(float)} + k; }

void sparse_gemv_on_host(const SparseGemvArgs& a) {
  std::vector<float> sums(a.n);
  for (std::int64_t i = 0; i < a.k; ++i) {
    const float x = load(a.dtype, a.x, i);
    if (!survives(x, a.threshold)) continue;
    for (std::int64_t col = 0; col < a.n; ++col) sums[col] += x * load(a.dtype, a.w, i * a.w_stride + col);
  }
  for (std::int64_t col = 0; col < a.n; ++col) store(a.dtype, a.y, col, sums[col]);
}

}  // namespace kernelmark::baselines
