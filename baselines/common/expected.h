#pragma once

#include <cuda_runtime_api.h>

#include <cmath>

namespace kernelmark::baselines {

/// One element of a reference.
struct Expected {
  double value;
  double terms;  ///< The sum of the magnitudes of the terms that make `value`: what rounding errors scale with.

  __host__ __device__ void add(double term) {
    value += term;
    terms += std::fabs(term);
  }
};

}  // namespace kernelmark::baselines
