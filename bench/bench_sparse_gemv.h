#pragma once

#include "bench/harness/op.h"
#include "kernelmark/sparse_gemv.h"

namespace kernelmark::bench {

/// Of either sign. Exactly `small` elements, anywhere, have a magnitude of `low` or less, and the rest one up to
/// `high`.
Generator split_magnitudes(std::int64_t small, float low, float high);

OpSpec sparse_gemv_spec();

std::vector<OpSpec> sparse_gemv_family();
Ops sparse_gemv_ops();

/// For KERNELMARK_REGISTER.
Op<SparseGemvArgs>& sparse_gemv_op();

}  // namespace kernelmark::bench
