// The two published ways to skip rows, each in a range of tiles: time them and keep the best. Both walk all of K, and
// neither gives the same bits on every run.
#pragma once

#include <cstdint>
#include <vector>

#include "baselines/common/variant.h"
#include "kernelmark/sparse_gemv.h"

namespace kernelmark::baselines {

/// The most blocks that add to one output.
inline constexpr int kMaxSplits = 128;

/// The method of TEAL (arXiv 2408.14690): zero y, then a grid over N and K whose blocks mask their loads and add their
/// sums to y atomically, in y's own dtype.
std::vector<Variant<SparseGemvArgs>> splitk_atomic_variants(const SparseGemvArgs& args);

/// The method of Deja Vu (arXiv 2310.17157): a launch that makes the mask, the same grid with atomics in fp32, and a
/// launch that rounds.
std::vector<Variant<SparseGemvArgs>> gather_variants(const SparseGemvArgs& args);

std::int64_t gather_workspace(std::int64_t n, std::int64_t k);

/// Two plain loops. A negative threshold makes it the dense product.
void sparse_gemv_on_host(const SparseGemvArgs& args);

}  // namespace kernelmark::baselines
