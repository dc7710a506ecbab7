// The unit in which a kernel reads and writes memory: 16 bytes where alignment allows, else one element. Either way the
// data travels as raw `Bits` and is unpacked to fp32 for arithmetic.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>
#include <cstring>

namespace kernelmark::detail {

template <int kSize>
struct alignas(kSize < 4 ? kSize * sizeof(float) : 16) Floats {
  float values[kSize];

  __device__ float& operator[](int i) { return values[i]; }
  __device__ float operator[](int i) const { return values[i]; }

  __device__ void operator+=(const Floats& other) {
#pragma unroll
    for (int i = 0; i < kSize; ++i) values[i] += other[i];
  }
};

template <class To, class From>
__device__ __forceinline__ To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(static_cast<void*>(&to), &from, sizeof(To));
  return to;
}

/// The elements of type T in one 32-bit register.
template <class T>
struct Word;

template <>
struct Word<float> {
  static __device__ void unpack(std::uint32_t bits, float* out) { out[0] = __uint_as_float(bits); }
  static __device__ std::uint32_t pack(const float* in) { return __float_as_uint(in[0]); }
  static __device__ std::uint32_t add(std::uint32_t a, std::uint32_t b) {
    return __float_as_uint(__uint_as_float(a) + __uint_as_float(b));
  }
  static __device__ std::uint32_t max(std::uint32_t a, std::uint32_t b) {
    return __float_as_uint(fmaxf(__uint_as_float(a), __uint_as_float(b)));
  }
};

template <>
struct Word<__half> {
  static __device__ void unpack(std::uint32_t bits, float* out) {
    out[0] = __low2float(bit_cast<__half2>(bits));
    out[1] = __high2float(bit_cast<__half2>(bits));
  }
  static __device__ std::uint32_t pack(const float* in) {
    return bit_cast<std::uint32_t>(__floats2half2_rn(in[0], in[1]));
  }
  static __device__ std::uint32_t add(std::uint32_t a, std::uint32_t b) {
    return bit_cast<std::uint32_t>(__hadd2(bit_cast<__half2>(a), bit_cast<__half2>(b)));
  }
  static __device__ std::uint32_t max(std::uint32_t a, std::uint32_t b) {
    return bit_cast<std::uint32_t>(__hmax2(bit_cast<__half2>(a), bit_cast<__half2>(b)));
  }
};

template <>
struct Word<__nv_bfloat16> {
  // A bf16 is the top half of an fp32.
  static __device__ void unpack(std::uint32_t bits, float* out) {
    out[0] = __uint_as_float(bits << 16);
    out[1] = __uint_as_float(bits & 0xffff0000U);
  }
  static __device__ std::uint32_t pack(const float* in) {
    return bit_cast<std::uint32_t>(__floats2bfloat162_rn(in[0], in[1]));
  }
  static __device__ std::uint32_t add(std::uint32_t a, std::uint32_t b) {
    return bit_cast<std::uint32_t>(__hadd2(bit_cast<__nv_bfloat162>(a), bit_cast<__nv_bfloat162>(b)));
  }
  static __device__ std::uint32_t max(std::uint32_t a, std::uint32_t b) {
    return bit_cast<std::uint32_t>(__hmax2(bit_cast<__nv_bfloat162>(a), bit_cast<__nv_bfloat162>(b)));
  }
};

template <class T>
struct VectorAccess {
  using Element = T;
  using Bits = uint4;
  static constexpr int kSize = sizeof(Bits) / sizeof(T);
  static constexpr int kPerWord = kSize / 4;

  static __device__ Floats<kSize> unpack(Bits bits) {
    Floats<kSize> out;
    Word<T>::unpack(bits.x, out.values);
    Word<T>::unpack(bits.y, out.values + kPerWord);
    Word<T>::unpack(bits.z, out.values + 2 * kPerWord);
    Word<T>::unpack(bits.w, out.values + 3 * kPerWord);
    return out;
  }
  static __device__ Bits pack(const Floats<kSize>& in) {
    return {Word<T>::pack(in.values), Word<T>::pack(in.values + kPerWord), Word<T>::pack(in.values + 2 * kPerWord),
            Word<T>::pack(in.values + 3 * kPerWord)};
  }
  static __device__ Bits filled_with(float value) {
    const float both[2] = {value, value};
    const std::uint32_t word = Word<T>::pack(both);
    return {word, word, word, word};
  }
  static __device__ Bits add(Bits a, Bits b) {
    return {Word<T>::add(a.x, b.x), Word<T>::add(a.y, b.y), Word<T>::add(a.z, b.z), Word<T>::add(a.w, b.w)};
  }
  // Both pass NaN over.
  static __device__ Bits max(Bits a, Bits b) {
    return {Word<T>::max(a.x, b.x), Word<T>::max(a.y, b.y), Word<T>::max(a.z, b.z), Word<T>::max(a.w, b.w)};
  }
  static __device__ float largest(Bits bits) {
    float last[kPerWord];
    Word<T>::unpack(Word<T>::max(Word<T>::max(bits.x, bits.y), Word<T>::max(bits.z, bits.w)), last);
    return fmaxf(last[0], last[kPerWord - 1]);
  }
};

template <class T>
struct ScalarAccess {
  using Element = T;
  using Bits = T;
  static constexpr int kSize = 1;

  static __device__ Floats<1> unpack(Bits bits) { return {{static_cast<float>(bits)}}; }
  static __device__ Bits pack(const Floats<1>& in) { return static_cast<T>(in[0]); }
  static __device__ Bits filled_with(float value) { return static_cast<T>(value); }
  static __device__ Bits add(Bits a, Bits b) { return a + b; }
  static __device__ Bits max(Bits a, Bits b) { return static_cast<T>(fmaxf(largest(a), largest(b))); }
  static __device__ float largest(Bits bits) { return static_cast<float>(bits); }
};

}  // namespace kernelmark::detail
