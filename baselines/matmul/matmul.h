// Y[m, n] = X[m, k] W[n, k]^T, summed in fp32. These also take fp32 operands, which means fp32 and not TF32.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "baselines/common/variant.h"
#include "kernelmark/batched_gemm.h"
#include "kernelmark/fp8.h"
#include "kernelmark/gemm.h"

namespace kernelmark::baselines {

inline constexpr std::int64_t kCublasLtWorkspace = 32 << 20;

/// How `w` is stored: as gemm's, or transposed as sparse_gemv's.
enum class WeightLayout { kNByK, kKByN };

/// The general form: a batch of products, each matrix with a dtype of its own. Strides count elements.
struct Product {
  template <class Data>
  struct Matrix {
    DType dtype;
    Data* data;
    std::int64_t stride;
    std::int64_t batch_stride = 0;
    const float* scale = nullptr;  ///< As GemmFp8Args has them.
  };

  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
  Matrix<const void> x;
  Matrix<const void> w;
  Matrix<void> y;
  LaunchOptions options{};
  WeightLayout w_layout = WeightLayout::kNByK;
  std::optional<Scaling> scaling{};  ///< For FP8 factors.
  std::int32_t batch = 1;
  float factor = 1;               ///< On each result.
  std::uint32_t alignment = 256;  ///< Of every matrix that will be passed, in bytes.
  // As GemmFp8Args has them. Only the loops take these two.
  const void* bias = nullptr;
  std::int64_t w_scale_stride = 0;
};

Product as_product(const GemmArgs& args, std::optional<DType> y_dtype = {},
                   WeightLayout w_layout = WeightLayout::kNByK);
Product as_product(const GemmFp8Args& args);
Product as_product(const BatchedGemmArgs& args);

/// The algorithms that cuBLASLt's heuristic offers for this shape and workspace, its favourite first. Each serves any
/// operands of the shape. Throws if cuBLASLt fails; empty if it has none.
std::vector<Variant<Product>> cublaslt_offers(const Product& shape);

/// The same for other arguments, which `convert` turns into a Product.
template <class Args, class Convert>
std::vector<Variant<Args>> cublaslt_offers(const Args& args, const Convert& convert) {
  return adapted<Args>(cublaslt_offers(convert(args)), convert);
}

/// The same, for operands that are aligned to 256 bytes.
std::vector<Variant<GemmArgs>> cublaslt_variants(const GemmArgs& args, std::optional<DType> y_dtype = {},
                                                 WeightLayout w_layout = WeightLayout::kNByK);

/// Such as "13.1.0". Needs no GPU.
std::string cublaslt_version();

/// Plain loops.
void multiply_on_host(const Product& product);
void matmul_on_host(const GemmArgs& args);

/// cuBLASLt's offers, or the loops.
std::vector<Variant<Product>> product_variants(bool on_gpu, const Product& shape);

}  // namespace kernelmark::baselines
