#include "baselines/fused/unfused.h"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "baselines/common/for_each.cuh"
#include "baselines/common/fp8.cuh"
#include "baselines/moe/reference.cuh"
#include "baselines/quantize/thrust.h"
#include "baselines/rmsnorm/cub.h"
#include "baselines/rmsnorm/thrust.h"

namespace kernelmark::baselines {
namespace {

std::int64_t matrix_bytes(std::int64_t rows, std::int64_t cols, DType dtype) {
  return (rows * cols * size_of(dtype) + 255) / 256 * 256;
}

/// The first `bytes` of the workspace, which keeps the rest.
void* take_from(LaunchOptions& options, std::int64_t bytes) {
  options.workspace_bytes -= bytes;
  return std::exchange(options.workspace, static_cast<std::byte*>(options.workspace) + bytes);
}

std::int64_t weight_rows(const FusedGemmArgs& a) { return a.activation ? 2 * a.n : a.n; }

void finish_gemm(const FusedGemmArgs& a, const float* sums, Executor executor) {
  const bool gated = a.activation.has_value();
  const Activation activation = a.activation.value_or(Activation::kSwiglu);
  for_each_element(executor, a.m, a.n, [=] __host__ __device__(std::int64_t row, std::int64_t col) {
    const auto sum = [&](std::int64_t own) {
      return sums[row * (gated ? 2 : 1) * a.n + own] + (a.bias != nullptr ? load(a.dtype, a.bias, own) : 0);
    };
    const float y = gated ? static_cast<float>(activate(activation, sum(col), sum(a.n + col))) : sum(col);
    store(a.dtype, a.y, row * a.y_stride + col,
          y + (a.residual != nullptr ? load(a.dtype, a.residual, row * a.residual_stride + col) : 0));
  });
}

/// A pair to a thread, so that q may be turned in place.
void write_heads(const RopeCacheArgs& a, const RopeCacheHeads& h, std::int64_t rotary, bool is_cached,
                 Executor executor) {
  const Elements in{a.dtype, h.in, h.in_stride};
  float* const scales = static_cast<float*>(a.options.workspace);
  if (h.norm_weight != nullptr) {
    for_each_element(executor, a.tokens, h.heads, [=] __host__ __device__(std::int64_t token, std::int64_t head) {
      float squares = 0;
      for (std::int64_t col = head * h.dim; col < (head + 1) * h.dim; ++col) squares += in(token, col) * in(token, col);
      scales[token * h.heads + head] = 1 / sqrtf(squares / static_cast<float>(h.dim) + a.eps);
    });
  }
  const std::int64_t half = rotary / 2;
  for_each_element(
      executor, a.tokens, h.heads * h.dim / 2, [=] __host__ __device__(std::int64_t token, std::int64_t i) {
        const std::int64_t slot = is_cached ? a.slots[token] : token;
        if (slot < 0) return;
        const std::int64_t head = i / (h.dim / 2);
        const std::int64_t pair = i % (h.dim / 2);
        const bool apart = a.style == RopeStyle::kNeox && pair < half;
        const std::int64_t cols[2] = {apart ? pair : 2 * pair, apart ? pair + half : 2 * pair + 1};
        float x[2];
        for (int j = 0; j < 2; ++j) {
          x[j] = in(token, head * h.dim + cols[j]);
          if (h.norm_weight != nullptr) x[j] *= scales[token * h.heads + head] * load(a.dtype, h.norm_weight, cols[j]);
        }
        if (pair < half) {
          const bool is_known = a.positions[token] >= 0 && a.positions[token] < a.table_rows;
          const float cos = is_known ? a.cos_sin[a.positions[token] * rotary + pair] : NAN;
          const float sin = is_known ? a.cos_sin[a.positions[token] * rotary + half + pair] : NAN;
          const float first = x[0];
          x[0] = first * cos - x[1] * sin;
          x[1] = x[1] * cos + first * sin;
        }
        const std::int64_t page = is_cached ? slot / a.page_size : 0;
        const std::int64_t start =
            page * h.out_strides.page + head * h.out_strides.head + (slot - page * a.page_size) * h.out_strides.slot;
        for (int j = 0; j < 2; ++j) {
          const bool fp8 = h.fp8_scale != nullptr;
          store_any(fp8 ? DType::kE4m3 : a.dtype, h.out, start + cols[j], fp8 ? x[j] / *h.fp8_scale : x[j]);
        }
      });
}

}  // namespace

std::int64_t UnfusedGemm::workspace_bytes(const FusedGemmArgs& a) {
  return matrix_bytes(a.m, a.k, a.dtype) + matrix_bytes(a.m, weight_rows(a), DType::kFp32) +
         std::max(kCublasLtWorkspace, thrust_rmsnorm_workspace(a.m, a.k));
}

cudaError_t UnfusedGemm::operator()(const FusedGemmArgs& a, Executor executor) {
  if (std::cmp_less(a.options.workspace_bytes, workspace_bytes(a))) return cudaErrorInvalidValue;
  LaunchOptions options = a.options;
  const std::int64_t n = weight_rows(a);
  void* const normed = take_from(options, matrix_bytes(a.m, a.k, a.dtype));
  void* const sums = take_from(options, matrix_bytes(a.m, n, DType::kFp32));
  Product product =
      as_product({a.dtype, a.m, n, a.k, a.x, a.x_stride, a.w, a.w_stride, sums, n, options}, DType::kFp32);
  product.alignment = 16;
  cudaError_t status = cudaSuccess;
  if (a.norm_weight != nullptr) {
    const RmsNormArgs norm{a.dtype, a.m, a.k, a.x, a.x_stride, a.norm_weight, normed, a.k, a.eps, options};
    status = executor.on_gpu ? cub_rmsnorm(norm, executor.stream) : thrust_rmsnorm(norm, executor);
    product.x = {a.dtype, normed, a.k};
  }
  if (status == cudaSuccess) status = multiply_(product, executor);
  if (status == cudaSuccess) finish_gemm(a, static_cast<const float*>(sums), executor);
  return status;
}

std::int64_t UnfusedGemm::workspace_bytes(const QkvRopeCacheArgs& a) {
  const FusedGemmArgs gemm = a.projection();
  return matrix_bytes(gemm.m, gemm.n, gemm.dtype) + workspace_bytes(gemm);
}

cudaError_t UnfusedGemm::operator()(const QkvRopeCacheArgs& a, Executor executor) {
  if (std::cmp_less(a.options.workspace_bytes, workspace_bytes(a))) return cudaErrorInvalidValue;
  FusedGemmArgs gemm = a.projection();
  gemm.y = take_from(gemm.options, matrix_bytes(gemm.m, gemm.n, gemm.dtype));
  gemm.y_stride = gemm.n;
  RopeCacheArgs rope = a.heads;
  rope.options = gemm.options;
  const auto* next = static_cast<const std::uint16_t*>(gemm.y);
  for (RopeCacheHeads* h : {&rope.q, &rope.k, &rope.v}) {
    h->in = std::exchange(next, next + h->heads * h->dim);
    h->in_stride = gemm.n;
  }
  const cudaError_t status = (*this)(gemm, executor);
  return status == cudaSuccess ? thrust_rope_cache(rope, executor) : status;
}

std::int64_t thrust_rope_cache_workspace(const RopeCacheArgs& a) {
  return matrix_bytes(a.tokens, std::max({a.q.heads, a.k.heads, a.v.heads}), DType::kFp32);
}

cudaError_t thrust_rope_cache(const RopeCacheArgs& a, Executor executor) {
  if (std::cmp_less(a.options.workspace_bytes, thrust_rope_cache_workspace(a))) return cudaErrorInvalidValue;
  write_heads(a, a.q, a.rotary, /*is_cached=*/false, executor);
  write_heads(a, a.k, a.rotary, /*is_cached=*/true, executor);
  write_heads(a, a.v, 0, /*is_cached=*/true, executor);
  return cudaSuccess;
}

std::int64_t thrust_norm_quantize_workspace(std::int64_t rows, std::int64_t cols) {
  return matrix_bytes(rows, cols, DType::kBf16) +
         std::max(thrust_rmsnorm_workspace(rows, cols), thrust_quantize_workspace(rows, cols));
}

cudaError_t thrust_norm_quantize(const AddRmsNormQuantizeArgs& a, Executor executor) {
  if (std::cmp_less(a.options.workspace_bytes, thrust_norm_quantize_workspace(a.rows, a.cols)))
    return cudaErrorInvalidValue;
  RmsNormArgs norm{a.dtype, a.rows, a.cols, a.x, a.x_stride, a.weight, a.y, a.y_stride, a.eps, a.options};
  if (a.y == nullptr) {
    norm.y = take_from(norm.options, matrix_bytes(a.rows, a.cols, a.dtype));
    norm.y_stride = a.cols;
  }
  if (a.residual != nullptr) {
    for_each_element(executor, a.rows, a.cols, [=] __host__ __device__(std::int64_t row, std::int64_t col) {
      const std::int64_t at = row * a.residual_stride + col;
      store(a.dtype, a.residual, at, load(a.dtype, a.residual, at) + load(a.dtype, a.x, row * a.x_stride + col));
    });
    norm.x = a.residual;
    norm.x_stride = a.residual_stride;
  }
  if (const cudaError_t status = thrust_rmsnorm(norm, executor); status != cudaSuccess) return status;
  return thrust_quantize({a.dtype, DType::kE4m3, a.scaling, a.rows, a.cols, norm.y, norm.y_stride, a.q, a.q_stride,
                          a.scale, nullptr, norm.options},
                         executor);
}

}  // namespace kernelmark::baselines
