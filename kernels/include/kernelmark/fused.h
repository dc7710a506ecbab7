// Ops that each do the work of several kernels of a decode step, in fp16 and bf16.
//
// They work in fp32, and give the same bits for the same arguments on the same card. They allocate nothing, never
// synchronise, need no workspace and can be captured in a graph. `options.constant_weights` covers the norms' weights,
// the bias and the table of angles too.
//
// Strides count elements, and every pointer is on the device. Every row that is read, and every head, starts and ends
// on a multiple of 8 elements and 16 bytes. With no outputs nothing is launched. Anything else, any other dtype, a size
// out of range, a short stride and a null pointer give cudaErrorInvalidValue.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <optional>

#include "kernelmark/attention.h"
#include "kernelmark/dtype.h"
#include "kernelmark/fp8.h"
#include "kernelmark/launch_options.h"
#include "kernelmark/moe.h"
#include "kernelmark/rope.h"

namespace kernelmark {

inline constexpr std::int64_t kMaxFusedGemmTokens = 1 << 15;
inline constexpr std::int64_t kMaxFusedNormCols = 16384;

/// w is read once for every so many tokens. With more, gemm() is faster.
inline constexpr std::int64_t kFusedGemmTileTokens = 16;

/// For a norm, a block must hold all of its tokens' x. Where that is not all `m` of them, w is read again and again,
/// and a separate rmsnorm() is faster.
constexpr bool fused_norm_pays(std::int64_t m, std::int64_t k) {
  return m <= 4 && (m == 3 ? 4 : m) * k <= kMaxFusedNormCols;
}

/// y = activation(rmsnorm(x) w^T + bias) + residual, where each part but the GEMM is optional. The norm's result is
/// rounded to `dtype`, as between two kernels, and after that only y is.
struct FusedGemmArgs {
  DType dtype = DType::kBf16;
  std::int64_t m = 0;
  std::int64_t n = 0;
  std::int64_t k = 0;
  const void* x = nullptr;  ///< [m, k]
  std::int64_t x_stride = 0;
  const void* norm_weight = nullptr;  ///< [k], for a k of up to kMaxFusedNormCols.
  float eps = 1e-6F;
  const void* w = nullptr;  ///< [n, k], or with an activation [2 n, k]: the gate's rows, and then up's.
  std::int64_t w_stride = 0;
  const void* bias = nullptr;  ///< One for each row of w.
  std::optional<Activation> activation{};
  const void* residual = nullptr;  ///< [m, n], at any alignment. May be `y` itself, with the same stride.
  std::int64_t residual_stride = 0;
  void* y = nullptr;  ///< [m, n], at any alignment. Shares no element with `x`.
  std::int64_t y_stride = 0;
  LaunchOptions options{};

  [[nodiscard]] constexpr std::int64_t rows_of_w() const { return activation ? 2 * n : n; }
};

cudaError_t fused_gemm(const FusedGemmArgs& args, cudaStream_t stream);

inline constexpr std::int64_t kMaxRopeCacheDim = 512;
inline constexpr std::int64_t kMaxRopeCacheHeads = 1 << 15;

/// A neox head is turned in two halves of whole vectors.
constexpr bool rope_cache_turns(RopeStyle style, std::int64_t rotary) {
  return rotary >= 0 && rotary <= 256 && rotary % (style == RopeStyle::kNeox ? 16 : 8) == 0;
}

/// The queries, the keys or the values.
struct RopeCacheHeads {
  std::int64_t heads = 0;  ///< With 0, the rest is not looked at.
  std::int64_t dim = 0;
  const void* in = nullptr;  ///< [tokens, heads * dim]
  std::int64_t in_stride = 0;
  const void* norm_weight = nullptr;  ///< [dim], for an RMSNorm of each head; or none.
  /// [page, head, slot, dim]. Of q, token i goes to slot i of page 0, and that may be where it came from.
  void* out = nullptr;
  CacheStrides out_strides{};
  const float* fp8_scale = nullptr;  ///< With this one number, `out` holds e4m3: the result over it, saturated.
};

/// What lies between the qkv projection and attention: norms q, k and v, turns q and k as rope() does, and writes k and
/// v to the cache. Each result is rounded once. For MLA, q and k are the rope parts, and v is the latent.
struct RopeCacheArgs {
  DType dtype = DType::kBf16;
  std::int64_t tokens = 0;
  RopeCacheHeads q{};
  RopeCacheHeads k{};
  RopeCacheHeads v{};
  float eps = 1e-6F;
  RopeStyle style = RopeStyle::kNeox;
  std::int64_t rotary = 0;                  ///< The first dimensions, which are turned. With 0 none is.
  const std::int32_t* positions = nullptr;  ///< [tokens]. One outside the table turns those dimensions into NaN.
  const float* cos_sin = nullptr;           ///< [table_rows, rotary], as in rope.h.
  std::int64_t table_rows = 0;
  /// [tokens]: each one's page * page_size + slot, as in vLLM's slot mapping. With a negative one it is not cached.
  const std::int32_t* slots = nullptr;
  std::int64_t page_size = 0;
  LaunchOptions options{};
};

cudaError_t rope_cache(const RopeCacheArgs& args, cudaStream_t stream);

/// rope_cache() of rmsnorm(x) w^T + bias, whose columns are the heads of q, then k, then v. That is never rounded.
/// It has fused_gemm()'s limits.
struct QkvRopeCacheArgs {
  /// Its `eps` is that of x's norm. There are heads of all three, of one size, without an `in` or a `norm_weight`.
  RopeCacheArgs heads{};
  std::int64_t hidden = 0;
  const void* x = nullptr;  ///< [tokens, hidden]
  std::int64_t x_stride = 0;
  const void* norm_weight = nullptr;  ///< [hidden], or none.
  const void* w = nullptr;            ///< [all heads * dim, hidden]
  std::int64_t w_stride = 0;
  const void* bias = nullptr;  ///< One for each row of w, or none.
  LaunchOptions options{};     ///< In place of those in `heads`.

  /// The GEMM alone, without a `y`.
  [[nodiscard]] constexpr FusedGemmArgs projection() const {
    return {.dtype = heads.dtype,
            .m = heads.tokens,
            .n = (heads.q.heads + heads.k.heads + heads.v.heads) * heads.q.dim,
            .k = hidden,
            .x = x,
            .x_stride = x_stride,
            .norm_weight = norm_weight,
            .eps = heads.eps,
            .w = w,
            .w_stride = w_stride,
            .bias = bias,
            .options = options};
  }
};

cudaError_t qkv_rope_cache(const QkvRopeCacheArgs& args, cudaStream_t stream);

inline constexpr std::int64_t kMaxNormQuantizeCols = 32768;

/// residual += x, then y = rmsnorm(residual), then q and scale = quantize(y) to e4m3. Each is rounded as by
/// add_rmsnorm() and quantize().
struct AddRmsNormQuantizeArgs {
  DType dtype = DType::kBf16;
  Scaling scaling = Scaling::kBlock;  ///< Or kRow.
  std::int64_t rows = 0;
  std::int64_t cols = 0;
  const void* x = nullptr;
  std::int64_t x_stride = 0;
  void* residual = nullptr;  ///< Without one, x itself is normalised.
  std::int64_t residual_stride = 0;
  const void* weight = nullptr;  ///< [cols]
  float eps = 1e-6F;
  void* y = nullptr;  ///< Or none. May be `x` itself, with the same stride.
  std::int64_t y_stride = 0;
  void* q = nullptr;  ///< Its rows start on multiples of 8 bytes.
  std::int64_t q_stride = 0;
  float* scale = nullptr;  ///< As in QuantizeArgs.
  LaunchOptions options{};
};

cudaError_t add_rmsnorm_quantize(const AddRmsNormQuantizeArgs& args, cudaStream_t stream);

}  // namespace kernelmark
