// Y[m, n] = X[m, k] W[n, k]^T, summed in fp32. These also take fp32 operands, which means fp32 and not TF32.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "baselines/common/variant.h"
#include "kernelmark/gemm.h"

namespace kernelmark::baselines {

inline constexpr std::int64_t kCublasLtWorkspace = 32 << 20;

/// How `w` is stored: as gemm's, or transposed as sparse_gemv's.
enum class WeightLayout { kNByK, kKByN };

/// The algorithms that cuBLASLt's heuristic offers for this shape and workspace, its favourite first. Each serves any
/// operands of the shape that are aligned to 256 bytes. Throws if cuBLASLt fails; empty if it has none.
std::vector<Variant<GemmArgs>> cublaslt_variants(const GemmArgs& args, std::optional<DType> y_dtype = {},
                                                 WeightLayout w_layout = WeightLayout::kNByK);

/// Such as "13.1.0". Needs no GPU.
std::string cublaslt_version();

/// Three plain loops.
void matmul_on_host(const GemmArgs& args);

}  // namespace kernelmark::baselines
