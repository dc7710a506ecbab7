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
  if (is_fp8(dtype)) return dtype == DType::kE4m3 ? CUDA_R_8F_E4M3 : CUDA_R_8F_E5M2;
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

/// Scales by row and by block came with cuBLAS 12.9.
bool knows(std::optional<Scaling> scaling) {
  return CUBLAS_VERSION >= 120900 || !scaling || scaling == Scaling::kTensor;
}

/// cuBLASLt is column-major, where our product reads Y^T = W X^T: its A is our W, and its B our X.
class Description {
 public:
  explicit Description(const Product& p)
      : operation_(make(cublasLtMatmulDescCreate, cublasLtMatmulDescDestroy, CUBLAS_COMPUTE_32F, CUDA_R_32F)),
        w_(p.w_layout == WeightLayout::kNByK ? layout(p.w, p.k, p.n, p.batch) : layout(p.w, p.n, p.k, p.batch)),
        x_(layout(p.x, p.k, p.m, p.batch)),
        y_(layout(p.y, p.n, p.m, p.batch)) {
    set(CUBLASLT_MATMUL_DESC_TRANSA, p.w_layout == WeightLayout::kNByK ? CUBLAS_OP_T : CUBLAS_OP_N);
    if (p.scaling) describe_scaling(*p.scaling);
  }

  [[nodiscard]] std::vector<cublasLtMatmulAlgo_t> algorithms(const Product& p) const {
    const auto preference = make(cublasLtMatmulPreferenceCreate, cublasLtMatmulPreferenceDestroy);
    const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
      check(cublasLtMatmulPreferenceSetAttribute(preference.get(), attribute, &value, sizeof(value)),
            "cublasLtMatmulPreferenceSetAttribute");
    };
    prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, std::uint64_t{p.options.workspace_bytes});
    for (const auto matrix : {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
                              CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES})
      prefer(matrix, p.alignment);
    prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, std::uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});

    std::array<cublasLtMatmulHeuristicResult_t, 16> offers{};
    int count = 0;
    const cublasStatus_t status =
        cublasLtMatmulAlgoGetHeuristic(handle(), operation_.get(), w_.get(), x_.get(), y_.get(), y_.get(),
                                       preference.get(), static_cast<int>(offers.size()), offers.data(), &count);
    if (status == CUBLAS_STATUS_NOT_SUPPORTED) return {};
    // What it may say instead of an FP8 shape or scaling that the card lacks.
    if (p.scaling && (status == CUBLAS_STATUS_INVALID_VALUE || status == CUBLAS_STATUS_ARCH_MISMATCH)) return {};
    check(status, "cublasLtMatmulAlgoGetHeuristic");
    std::vector<cublasLtMatmulAlgo_t> out;
    for (const auto& offer : std::span(offers).first(count)) {
      if (offer.state == CUBLAS_STATUS_SUCCESS) out.push_back(offer.algo);
    }
    return out;
  }

  void launch(const Product& p, const cublasLtMatmulAlgo_t& algorithm, cudaStream_t stream) const {
    const float zero = 0;
    if (p.scaling) set_scales(p.w.scale, p.x.scale);
    check(cublasLtMatmul(handle(), operation_.get(), &p.factor, p.w.data, w_.get(), p.x.data, x_.get(), &zero, p.y.data,
                         y_.get(), p.y.data, y_.get(), &algorithm, p.options.workspace, p.options.workspace_bytes,
                         stream),
          "cublasLtMatmul");
  }

 private:
  using Layout = std::shared_ptr<cublasLtMatrixLayoutOpaque_t>;

  template <class Data>
  static Layout layout(const Product::Matrix<Data>& matrix, std::int64_t rows, std::int64_t cols, std::int32_t batch) {
    Layout made = make(cublasLtMatrixLayoutCreate, cublasLtMatrixLayoutDestroy, data_type(matrix.dtype), rows, cols,
                       matrix.stride);
    const auto add = [&](cublasLtMatrixLayoutAttribute_t attribute, auto value) {
      check(cublasLtMatrixLayoutSetAttribute(made.get(), attribute, &value, sizeof(value)),
            "cublasLtMatrixLayoutSetAttribute");
    };
    if (batch > 1) {
      add(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, batch);
      add(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, matrix.batch_stride);
    }
    return made;
  }

  template <class Value>
  void set(cublasLtMatmulDescAttributes_t attribute, Value value) const {
    check(cublasLtMatmulDescSetAttribute(operation_.get(), attribute, static_cast<const void*>(&value), sizeof(Value)),
          "cublasLtMatmulDescSetAttribute");
  }

  void set_scales(const float* w, const float* x) const {
    set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, w);
    set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, x);
  }

  void describe_scaling([[maybe_unused]] Scaling scaling) const {
    set(CUBLASLT_MATMUL_DESC_FAST_ACCUM, std::int8_t{0});
    // The heuristic looks at whether there are scales, and at their alignment. A launch gives the real ones.
    alignas(256) static constexpr float kSomeScale = 1;
    set_scales(&kSomeScale, &kSomeScale);
#if CUBLAS_VERSION >= 120900
    if (scaling == Scaling::kTensor) return;
    const bool by_row = scaling == Scaling::kRow;
    set(CUBLASLT_MATMUL_DESC_A_SCALE_MODE,
        by_row ? CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F : CUBLASLT_MATMUL_MATRIX_SCALE_BLK128x128_32F);
    set(CUBLASLT_MATMUL_DESC_B_SCALE_MODE,
        by_row ? CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F : CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F);
#endif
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

std::vector<Variant<Product>> cublaslt_offers(const Product& shape) {
  if (!knows(shape.scaling)) return {};
  const Description description(shape);
  std::vector<Variant<Product>> variants;
  for (const cublasLtMatmulAlgo_t& algorithm : description.algorithms(shape)) {
    variants.push_back({describe(algorithm), [description, algorithm](const Product& p, cudaStream_t stream) {
                          description.launch(p, algorithm, stream);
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
