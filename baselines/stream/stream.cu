#include "baselines/stream/stream.h"

#include <algorithm>
#include <string>

#include "kernels/common/ptx.cuh"

namespace kernelmark::baselines {
namespace {

constexpr std::int64_t kPrefetchGranules = (4 << 20) / kStreamGranule;

enum class Pace {
  kPlain,
  kPrefetch,  ///< A block asks the L2 for the tile of one that starts later.
  kBursts,    ///< And it holds its stores until all its loads are back, so that DRAM turns round less often.
  kSpread,    ///< A thread's granules lie far apart, so that with more reads than writes the mix is even throughout.
};

__device__ std::uint32_t unwanted_find;

// The first transfer shares a line of the constant cache with all that selects it: another miss would show in the
// smallest sizes.
struct Params {
  unsigned second_starts;  ///< The first block of each later transfer.
  unsigned third_starts;
  std::uint32_t needle;
  Transfer transfers[3];
  std::uint32_t* found;
};

__host__ __device__ std::int64_t blocks_for(const Transfer& transfer, std::int64_t tile) {
  return (std::max(transfer.read_bytes, transfer.write_bytes) / kStreamGranule + tile - 1) / tile;
}

__global__ void empty() {}

template <int kThreads, int kGranules, Pace kPace>
__global__ void __launch_bounds__(kThreads) move_bytes(const __grid_constant__ Params p) {
  constexpr int kTile = kThreads * kGranules;
  const int which = (blockIdx.x >= p.second_starts) + (blockIdx.x >= p.third_starts);
  const unsigned block = blockIdx.x - (which == 2 ? p.third_starts : which == 1 ? p.second_starts : 0);
  const Transfer& transfer = p.transfers[which];
  const std::int64_t first = std::int64_t{block} * (kPace == Pace::kSpread ? kThreads : kTile) + threadIdx.x;
  const std::int64_t apart = kPace == Pace::kSpread ? blocks_for(transfer, kTile) * kThreads : kThreads;
  const auto* source = static_cast<const uint4*>(transfer.source) + first;
  auto* target = static_cast<uint4*>(transfer.target) + first;
  const auto reads = [&](std::int64_t offset) { return (first + offset) * kStreamGranule < transfer.read_bytes; };
  const auto writes = [&](std::int64_t offset) { return (first + offset) * kStreamGranule < transfer.write_bytes; };

  uint4 data[kGranules];
#pragma unroll
  for (int i = 0; i < kGranules; ++i) {
    const std::int64_t word = 4 * (first + i * apart);
    data[i] = {filler_word(word), filler_word(word + 1), filler_word(word + 2), filler_word(word + 3)};
    ptx::load_if(reads(i * apart), data[i], source + i * apart);
  }
  if ((kPace == Pace::kPrefetch || kPace == Pace::kBursts) && threadIdx.x == 0 &&
      reads(kPrefetchGranules + kTile - 1)) {
    ptx::bulk_prefetch_to_l2(source + kPrefetchGranules, kTile * kStreamGranule);
  }
  if constexpr (kPace == Pace::kBursts) {
    std::uint32_t arrived = 0;
#pragma unroll
    for (int i = 0; i < kGranules; ++i) arrived |= data[i].x;
    __syncthreads_or(static_cast<int>(arrived));
  }

  bool found = false;
#pragma unroll
  for (int i = 0; i < kGranules; ++i) {
    ptx::store_if(writes(i * apart), target + i * apart, data[i]);
    found |= reads(i * apart) && !writes(i * apart) && (data[i].x ^ data[i].y ^ data[i].z ^ data[i].w) == p.needle;
  }
  if (found) *(p.found != nullptr ? p.found : &unwanted_find) = 1;
}

template <int kThreads, int kGranules, Pace kPace>
cudaError_t launch(const StreamArgs& args, cudaStream_t stream) {
  const auto blocks = [&](int i) { return static_cast<unsigned>(blocks_for(args.transfers[i], kThreads * kGranules)); };
  const Params params{.second_starts = blocks(0),
                      .third_starts = blocks(0) + blocks(1),
                      .needle = args.needle,
                      .transfers = {args.transfers[0], args.transfers[1], args.transfers[2]},
                      .found = args.found};
  const unsigned grid = std::max(1U, params.third_starts + blocks(2));
  move_bytes<kThreads, kGranules, kPace><<<grid, kThreads, 0, stream>>>(params);
  return cudaGetLastError();
}

template <int kThreads, int kGranules, Pace kPace = Pace::kPlain>
Variant<StreamArgs> variant() {
  constexpr std::array kPaces = {"", " + prefetch", " + prefetch + bursts", ", spread"};
  return {std::to_string(kThreads) + " threads x " + std::to_string(kGranules * kStreamGranule) + " B" +
              kPaces[static_cast<int>(kPace)],
          launch<kThreads, kGranules, kPace>};
}

}  // namespace

std::vector<Variant<StreamArgs>> stream_variants() {
  return {variant<256, 1>(),
          variant<512, 1>(),
          variant<1024, 1>(),
          variant<256, 2>(),
          variant<256, 4>(),
          variant<256, 8>(),
          variant<512, 1, Pace::kPrefetch>(),
          variant<256, 2, Pace::kPrefetch>(),
          variant<256, 4, Pace::kPrefetch>(),
          variant<256, 2, Pace::kBursts>(),
          variant<512, 2, Pace::kBursts>(),
          variant<256, 4, Pace::kBursts>(),
          variant<512, 2, Pace::kSpread>(),
          variant<1024, 2, Pace::kSpread>()};
}

cudaError_t stream(const StreamArgs& args, cudaStream_t stream) { return launch<256, 4, Pace::kPlain>(args, stream); }

void stream_on_host(const StreamArgs& args) {
  for (const Transfer& transfer : args.transfers) {
    const auto* source = static_cast<const std::uint32_t*>(transfer.source);
    auto* target = static_cast<std::uint32_t*>(transfer.target);
    const std::int64_t copied = std::min(transfer.read_bytes, transfer.write_bytes) / 4;
    for (std::int64_t i = 0; i < copied; ++i) target[i] = source[i];
    for (std::int64_t i = copied; i < transfer.write_bytes / 4; ++i) target[i] = filler_word(i);

    static volatile std::uint32_t unwanted = 0;
    for (std::int64_t i = copied; i < transfer.read_bytes / 4; i += 4) {
      const bool found = (source[i] ^ source[i + 1] ^ source[i + 2] ^ source[i + 3]) == args.needle;
      if (found) *(args.found != nullptr ? args.found : &unwanted) = 1;
    }
  }
}

cudaError_t launch_empty_kernel(cudaStream_t stream) {
  empty<<<1, 32, 0, stream>>>();
  return cudaGetLastError();
}

}  // namespace kernelmark::baselines
