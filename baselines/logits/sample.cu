// The GPU and the host sort and scan in their own ways, and share the searches that follow.
#include <algorithm>
#include <bit>
#include <cub/block/block_scan.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <utility>
#include <vector>

#include "baselines/common/elements.cuh"
#include "baselines/logits/filters.cuh"
#include "baselines/logits/logits.h"
#include "kernels/common/sizes.h"

namespace kernelmark::baselines {
namespace {

/// The row above its rank_key(), so that one stable sort ranks every row.
__host__ __device__ std::uint64_t sort_key(const SampleArgs& a, std::int64_t row, std::int64_t col) {
  return static_cast<std::uint64_t>(row) << 32 | rank_key(load(a.dtype, a.logits, row * a.logits_stride + col));
}

/// The first of [0, end) that `is_past`, which holds from there on; or else `end`.
template <class Predicate>
__host__ __device__ std::int64_t first_past(std::int64_t end, const Predicate& is_past) {
  std::int64_t first = 0;
  while (first < end) {
    const std::int64_t middle = (first + end) / 2;
    if (is_past(middle)) {
      end = middle;
    } else {
      first = middle + 1;
    }
  }
  return first;
}

struct SortedRow {
  const std::uint64_t* keys;
  Filters filters;

  __host__ __device__ float weight(std::int64_t rank) const {
    return expf(filters.exponent(logit_of_key(keys[rank]), logit_of_key(keys[0])));
  }

  /// The rank that `uniform` falls on. `sums` are the running sums of the first top_k weights.
  __host__ __device__ std::int64_t draw(const float* sums, float uniform) const {
    const double nucleus = filters.top_p < 1 ? filters.top_p * sums[filters.top_k - 1] : HUGE_VAL;
    const std::int64_t last = first_past(filters.top_k - 1, [&](std::int64_t rank) {
      const float next = weight(rank + 1);
      return sums[rank] >= nucleus || next < filters.min_p || next == 0;
    });
    return first_past(last, [&](std::int64_t rank) { return sums[rank] > uniform * sums[last]; });
  }
};

constexpr int kSampleThreads = 1024;

__global__ void make_sort_keys(const SampleArgs a, std::uint64_t* keys, std::int32_t* ids) {
  const std::int64_t i = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i >= a.rows * a.cols) return;
  ids[i] = static_cast<std::int32_t>(i % a.cols);
  keys[i] = sort_key(a, i / a.cols, i % a.cols);
}

__global__ void __launch_bounds__(kSampleThreads)
    scan_and_draw(const SampleArgs a, const std::uint64_t* keys, const std::int32_t* ids, float* all_sums) {
  using Scan = cub::BlockScan<float, kSampleThreads>;
  constexpr int kPerThread = 4;
  __shared__ Scan::TempStorage storage;
  const std::int64_t start = blockIdx.x * a.cols;
  const SortedRow row{keys + start, filters_of(a, blockIdx.x)};
  float* const sums = all_sums + start;

  float before = 0;
  for (std::int64_t tile = 0; tile < row.filters.top_k; tile += kSampleThreads * kPerThread) {
    const std::int64_t first = tile + threadIdx.x * kPerThread;
    float weights[kPerThread];
    for (int i = 0; i < kPerThread; ++i) weights[i] = first + i < row.filters.top_k ? row.weight(first + i) : 0;
    float total = 0;
    Scan(storage).InclusiveSum(weights, weights, total);
    for (int i = 0; i < kPerThread; ++i) {
      if (first + i < row.filters.top_k) sums[first + i] = before + weights[i];
    }
    before += total;
    __syncthreads();
  }
  if (threadIdx.x == 0) a.token_ids[blockIdx.x] = ids[start + row.draw(sums, a.uniform[blockIdx.x])];
}

/// CUB cannot say this without a GPU. It needs a few histograms, and 1 KB for each tile of some thousand keys.
std::int64_t sort_scratch_bytes(std::int64_t count) { return (1 << 20) + count; }

/// So that each array of the workspace is aligned.
std::int64_t padded_count(std::int64_t rows, std::int64_t cols) { return detail::ceil_div(rows * cols, 64) * 64; }

}  // namespace

std::int64_t cub_sample_workspace(std::int64_t rows, std::int64_t cols) {
  const std::int64_t count = padded_count(rows, cols);
  return 2 * count * std::int64_t{sizeof(std::uint64_t) + sizeof(std::int32_t)} + sort_scratch_bytes(count);
}

cudaError_t cub_sample(const SampleArgs& a, cudaStream_t stream) {
  if (a.rows == 0) return cudaSuccess;
  if (a.cols < 1 || a.rows * a.cols > kMostSortedLogits ||
      std::cmp_less(a.options.workspace_bytes, cub_sample_workspace(a.rows, a.cols)))
    return cudaErrorInvalidValue;
  const std::int64_t count = padded_count(a.rows, a.cols);
  auto* const key_memory = static_cast<std::uint64_t*>(a.options.workspace);
  auto* const id_memory = reinterpret_cast<std::int32_t*>(key_memory + 2 * count);
  cub::DoubleBuffer<std::uint64_t> keys(key_memory, key_memory + count);
  cub::DoubleBuffer<std::int32_t> ids(id_memory, id_memory + count);

  make_sort_keys<<<detail::ceil_div(count, kSampleThreads), kSampleThreads, 0, stream>>>(a, keys.Current(),
                                                                                         ids.Current());
  // Below these bits, the keys of 16-bit logits follow from their sign.
  const int begin_bit = a.dtype == DType::kBf16 ? 16 : a.dtype == DType::kFp16 ? 13 : 0;
  const int end_bit = 32 + static_cast<int>(std::bit_width(static_cast<std::uint64_t>(a.rows - 1)));
  std::size_t scratch_bytes = sort_scratch_bytes(count);
  const cudaError_t status = cub::DeviceRadixSort::SortPairs(
      id_memory + 2 * count, scratch_bytes, keys, ids, static_cast<int>(a.rows * a.cols), begin_bit, end_bit, stream);
  if (status != cudaSuccess) return status;
  scan_and_draw<<<a.rows, kSampleThreads, 0, stream>>>(a, keys.Current(), ids.Current(),
                                                       reinterpret_cast<float*>(keys.Alternate()));
  return cudaGetLastError();
}

void sample_on_host(const SampleArgs& a) {
  std::vector<std::pair<std::uint64_t, std::int32_t>> ranked;
  ranked.reserve(a.cols);
  for (std::int64_t row = 0; row < a.rows; ++row) {
    // Masked tokens are never drawn beside others, and need no sort.
    ranked.clear();
    for (std::int32_t col = 0; col < a.cols; ++col) ranked.emplace_back(sort_key(a, row, col), col);
    const auto is_masked = [](const auto& each) { return logit_of_key(each.first) == -HUGE_VALF; };
    if (!std::ranges::all_of(ranked, is_masked)) std::erase_if(ranked, is_masked);

    Filters filters = filters_of(a, row);
    const std::int64_t top_k = filters.top_k = std::min(filters.top_k, std::ssize(ranked));
    std::nth_element(ranked.begin(), ranked.begin() + top_k, ranked.end());
    std::sort(ranked.begin(), ranked.begin() + top_k);
    std::vector<std::uint64_t> keys(top_k);
    std::vector<float> sums(top_k);
    const SortedRow sorted{keys.data(), filters};
    double sum = 0;
    for (std::int64_t rank = 0; rank < top_k; ++rank) {
      keys[rank] = ranked[rank].first;
      sums[rank] = static_cast<float>(sum += sorted.weight(rank));
    }
    a.token_ids[row] = ranked[sorted.draw(sums.data(), a.uniform[row])].second;
  }
}

}  // namespace kernelmark::baselines
