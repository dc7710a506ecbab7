#include <cublasLt.h>
#include <fmt/format.h>

#include <array>
#include <memory>
#include <span>
#include <stdexcept>

#include "baselines/matmul/matmul.h"

namespace kernelmark::baselines {
namespace {

void check(cublasStatus_t status, const char* call) {
  if (status != CUBLAS_STATUS_SUCCESS) {
    throw std::runtime_error(fmt::format("{}: {}", call, cublasLtGetStatusString(status)));
  }
}

/// Makes a cuBLASLt object with `create`, and owns it.
template <class Object, class... Arguments>
std::shared_ptr<Object> make(cublasStatus_t (*create)(Object**, Arguments...), cublasStatus_t (*destroy)(Object*),
                             std::type_identity_t<Arguments>... arguments) {
  Object* object = nullptr;
  check(create(&object, arguments...), "creating a cuBLASLt object");
  return {object, destroy};
}

cudaDataType data_type(DType dtype) {
  if (dtype == DType::kFp32) return CUDA_R_32F;
  return dtype == DType::kFp16 ? CUDA_R_16F : CUDA_R_16BF;
}

/// Never destroyed: by then the CUDA runtime may be gone.
cublasLtHandle_t handle() {
  static auto* const handle = [] {
    cublasLtHandle_t created = nullptr;
    check(cublasLtCreate(&created), "cublasLtCreate");
    return created;
  }();
  return handle;
}

/// cuBLASLt is column-major, where our product reads Y^T = W X^T.
class Product {
 public:
  Product(const GemmArgs& a, DType y_dtype, WeightLayout w_layout)
      : operation_(make(cublasLtMatmulDescCreate, cublasLtMatmulDescDestroy, CUBLAS_COMPUTE_32F, CUDA_R_32F)),
        w_(w_layout == WeightLayout::kNByK ? layout(a.dtype, a.k, a.n, a.w_stride)
                                           : layout(a.dtype, a.n, a.k, a.w_stride)),
        x_(layout(a.dtype, a.k, a.m, a.x_stride)),
        y_(layout(y_dtype, a.n, a.m, a.y_stride)) {
    const cublasOperation_t transposed = w_layout == WeightLayout::kNByK ? CUBLAS_OP_T : CUBLAS_OP_N;
    check(
        cublasLtMatmulDescSetAttribute(operation_.get(), CUBLASLT_MATMUL_DESC_TRANSA, &transposed, sizeof(transposed)),
        "cublasLtMatmulDescSetAttribute");
  }

  [[nodiscard]] std::vector<cublasLtMatmulAlgo_t> algorithms(std::uint64_t workspace_bytes) const {
    const auto preference = make(cublasLtMatmulPreferenceCreate, cublasLtMatmulPreferenceDestroy);
    const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
      check(cublasLtMatmulPreferenceSetAttribute(preference.get(), attribute, &value, sizeof(value)),
            "cublasLtMatmulPreferenceSetAttribute");
    };
    prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, workspace_bytes);
    prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, std::uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});

    std::array<cublasLtMatmulHeuristicResult_t, 16> offers{};
    int count = 0;
    const cublasStatus_t status =
        cublasLtMatmulAlgoGetHeuristic(handle(), operation_.get(), w_.get(), x_.get(), y_.get(), y_.get(),
                                       preference.get(), static_cast<int>(offers.size()), offers.data(), &count);
    if (status == CUBLAS_STATUS_NOT_SUPPORTED) return {};
    check(status, "cublasLtMatmulAlgoGetHeuristic");
    std::vector<cublasLtMatmulAlgo_t> out;
    for (const auto& offer : std::span(offers).first(count)) {
      if (offer.state == CUBLAS_STATUS_SUCCESS) out.push_back(offer.algo);
    }
    return out;
  }

  void launch(const GemmArgs& a, const cublasLtMatmulAlgo_t& algorithm, cudaStream_t stream) const {
    const float one = 1;
    const float zero = 0;
    check(cublasLtMatmul(handle(), operation_.get(), &one, a.w, w_.get(), a.x, x_.get(), &zero, a.y, y_.get(), a.y,
                         y_.get(), &algorithm, a.options.workspace, a.options.workspace_bytes, stream),
          "cublasLtMatmul");
  }

 private:
  using Layout = std::shared_ptr<cublasLtMatrixLayoutOpaque_t>;

  static Layout layout(DType dtype, std::int64_t rows, std::int64_t cols, std::int64_t stride) {
    return make(cublasLtMatrixLayoutCreate, cublasLtMatrixLayoutDestroy, data_type(dtype), rows, cols, stride);
  }

  std::shared_ptr<cublasLtMatmulDescOpaque_t> operation_;
  Layout w_;
  Layout x_;
  Layout y_;
};

std::string describe(const cublasLtMatmulAlgo_t& algorithm) {
  const auto attribute = [&](cublasLtMatmulAlgoConfigAttributes_t which) {
    std::int32_t value = 0;
    check(cublasLtMatmulAlgoConfigGetAttribute(&algorithm, which, &value, sizeof(value), nullptr),
          "cublasLtMatmulAlgoConfigGetAttribute");
    return value;
  };
  return fmt::format("algo {} tile {} split {}", attribute(CUBLASLT_ALGO_CONFIG_ID),
                     attribute(CUBLASLT_ALGO_CONFIG_TILE_ID), attribute(CUBLASLT_ALGO_CONFIG_SPLITK_NUM));
}

}  // namespace

std::vector<Variant<GemmArgs>> cublaslt_variants(const GemmArgs& args, std::optional<DType> y_dtype,
                                                 WeightLayout w_layout) {
  const Product product(args, y_dtype.value_or(args.dtype), w_layout);
  std::vector<Variant<GemmArgs>> variants;
  for (const cublasLtMatmulAlgo_t& algorithm : product.algorithms(args.options.workspace_bytes)) {
    variants.push_back({describe(algorithm), [product, algorithm](const GemmArgs& a, cudaStream_t stream) {
                          product.launch(a, algorithm, stream);
                          return cudaSuccess;
                        }});
  }
  return variants;
}

std::string cublaslt_version() {
  const std::size_t version = cublasLtGetVersion();
  return fmt::format("{}.{}.{}", version / 10000, version / 100 % 100, version % 100);
}

}  // namespace kernelmark::baselines
