// A block's list of the 16-bit activations that pass a threshold. Their order is fixed by x, but is not that of x.
#pragma once

#include <cstdint>

#include "kernels/common/access.cuh"
#include "kernels/common/summary.cuh"

namespace kernelmark::detail {

/// An element of x in the upper half, and its index in the lower.
struct Survivor {
  std::uint32_t bits;

  [[nodiscard]] __device__ unsigned index() const { return bits & 0xffff; }

  template <class T>
  [[nodiscard]] __device__ float value() const {
    float halves[2];
    Word<T>::unpack(bits, halves);
    return halves[1];
  }
};

/// Each of `kThreads` looks at `kVectors` vectors of x.
template <int kThreads, int kVectors>
class Survivors {
  static constexpr int kPerVector = kVectorBytes / sizeof(std::uint16_t);
  static constexpr int kPerThread = kVectors * kPerVector;
  static_assert(kPerThread <= 32, "one bit of a mask to each");
  static constexpr int kWarps = kThreads / kWarpSize;

 public:
  /// The elements that one call looks at.
  static constexpr unsigned kSpan = kThreads * kPerThread;
  static_assert(kSpan <= 1 << 16, "an index has 16 bits");

  struct Listed {
    const Survivor* list;
    unsigned count;
  };

  /// Cuts the survivors among the first kSpan of x's `length` elements into 2^`shares_log2` equal shares, and lists one
  /// of them in `room`. `threshold` has the bits of an element that is not negative. A thread lists all its survivors
  /// or none, so `room` needs space for kPerThread more on either side. The first `kThreads` of the block call this.
  static __device__ Listed compact(const std::uint16_t* x, unsigned length, std::uint32_t threshold, unsigned share,
                                   unsigned shares_log2, Survivor* room) {
    __shared__ unsigned of_warps[kWarps];
    const auto first_of = [](int v) { return (threadIdx.x + v * kThreads) * kPerVector; };
    const auto shift_of = [](int v, int word) { return 4 * v + word; };

    // Load.
    uint4 bits[kVectors]{};
    if ((reinterpret_cast<std::uintptr_t>(x) | length * sizeof(*x)) % kVectorBytes == 0) {
#pragma unroll
      for (int v = 0; v < kVectors; ++v)
        ptx::load_if(first_of(v) < length, bits[v], reinterpret_cast<const uint4*>(x + first_of(v)));
    } else {
#pragma unroll
      for (int v = 0; v < kVectors; ++v) bits[v] = load_by_elements(x, first_of(v), length);
    }

    // Mark, two at a time. Magnitudes order as their bits do, with NaN on top, so a sum's carry says which are larger.
    const std::uint32_t bias = (0x7fff - threshold) * 0x10001;
    std::uint32_t marks = 0;
#pragma unroll
    for (int v = 0; v < kVectors; ++v) {
      const std::uint32_t words[] = {bits[v].x, bits[v].y, bits[v].z, bits[v].w};
#pragma unroll
      for (int i = 0; i < 4; ++i) marks |= (((words[i] & 0x7fff7fff) + bias) & 0x80008000) >> shift_of(v, i);
    }
    const unsigned own = __popc(marks);

    // Count those of the threads before this one: in its warp a bit at a time, which needs no chain of shuffles.
    const unsigned lane = threadIdx.x % kWarpSize;
    const unsigned warp = threadIdx.x / kWarpSize;
    const unsigned in_warp = __reduce_add_sync(kWholeWarp, own);
    if (lane == 0) of_warps[warp] = in_warp;
    unsigned place = 0;
#pragma unroll
    for (unsigned bit = 1; bit <= kPerThread; bit *= 2)
      place += bit * __popc(__ballot_sync(kWholeWarp, (own & bit) != 0) & ((1U << lane) - 1));
    ptx::bar_sync(ptx::kFirstFreeBarrier, kThreads);
    const unsigned of_warp = of_warps[lane % kWarps];
    const unsigned total = __reduce_add_sync(kWholeWarp, lane < kWarps ? of_warp : 0);
    place += __reduce_add_sync(kWholeWarp, lane < warp ? of_warp : 0);

    // List.
    const unsigned begin = total * share >> shares_log2;
    const unsigned end = total * (share + 1) >> shares_log2;
    if (place < end && place + own > begin) {
      Survivor* next = room + (place + kPerThread - begin);
#pragma unroll
      for (int v = 0; v < kVectors; ++v) {
        const std::uint32_t words[] = {bits[v].x, bits[v].y, bits[v].z, bits[v].w};
#pragma unroll
        for (int i = 0; i < kPerVector; ++i) {
          const bool upper = i % 2 == 1;
          if ((marks & (upper ? 0x80000000 : 0x8000) >> shift_of(v, i / 2)) != 0)
            *next++ = {__byte_perm(first_of(v) + i, words[i / 2], upper ? 0x7610 : 0x5410)};
        }
      }
    }
    ptx::bar_sync(ptx::kFirstFreeBarrier, kThreads);
    return {room + kPerThread, end - begin};
  }

 private:
  static __device__ __noinline__ uint4 load_by_elements(const std::uint16_t* x, unsigned first, unsigned length) {
    std::uint16_t elements[kPerVector]{};
#pragma unroll
    for (int i = 0; i < kPerVector; ++i) ptx::load_if(first + i < length, elements[i], x + first + i);
    return bit_cast<uint4>(elements);
  }
};

}  // namespace kernelmark::detail
