#pragma once

#include "kernelmark/rmsnorm.h"

namespace kernelmark::baselines {

/// The plain norm that is left of add_rmsnorm once the residual holds the sum.
inline RmsNormArgs norm_after_add(const AddRmsNormArgs& a) {
  return {.dtype = a.dtype,
          .rows = a.rows,
          .cols = a.cols,
          .x = a.residual,
          .x_stride = a.residual_stride,
          .weight = a.weight,
          .y = a.x,
          .y_stride = a.x_stride,
          .eps = a.eps,
          .options = a.options};
}

}  // namespace kernelmark::baselines
