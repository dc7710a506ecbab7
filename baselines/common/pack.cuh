#pragma once

namespace kernelmark::baselines {

/// Elements that are read and written in one access.
template <class T, int kSize>
struct alignas(sizeof(T) * kSize) Pack {
  T values[kSize];
};

}  // namespace kernelmark::baselines
