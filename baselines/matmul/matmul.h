#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "baselines/common/variant.h"
#include "kernelmark/dtype.h"
#include "kernelmark/launch_options.h"

namespace kernelmark::baselines {

/// Y[m, n] = X[m, k] W[n, k]^T on dense row-major matrices, summed in fp32. fp32 means fp32, not TF32.
struct MatmulArgs {
  DType dtype = DType::kBf16;
  DType y_dtype = DType::kBf16;  ///< `dtype` or fp32.
  std::int64_t m = 0;
  std::int64_t n = 0;
  std::int64_t k = 0;
  const void* x = nullptr;
  const void* w = nullptr;
  void* y = nullptr;
  LaunchOptions options{};
};

inline constexpr std::int64_t kCublasLtWorkspace = 32 << 20;

/// The algorithms that cuBLASLt's heuristic offers for this shape and workspace, its favourite first. Each serves any
/// operands of the shape that are aligned to 256 bytes. Throws if cuBLASLt fails; empty if it has none.
std::vector<Variant<MatmulArgs>> cublaslt_variants(const MatmulArgs& args);

/// Such as "13.1.0". Needs no GPU.
std::string cublaslt_version();

/// Three plain loops.
void matmul_on_host(const MatmulArgs& args);

}  // namespace kernelmark::baselines
