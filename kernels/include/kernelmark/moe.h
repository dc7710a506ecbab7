// Mixture of experts (MoE): routing, the grouped GEMM, and the whole layer.
//
// Nothing that changes from step to step is read on the host, so one captured graph serves every routing. All sums are
// in fp32 and in a fixed order: the same arguments give the same bits on the same card. Strides count elements.
//
// The GEMMs take fp16 and bf16, and need every row of x, y and the weights to start and end on a multiple of 16 bytes.
// They give cudaErrorInvalidValue otherwise, as all three do for a null pointer, a short stride, a size over 2^30 or
// more than kMaxExperts. With no rows nothing is launched.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

#include "kernelmark/dtype.h"
#include "kernelmark/fp8.h"
#include "kernelmark/launch_options.h"
#include "kernelmark/w4a16.h"

namespace kernelmark {

inline constexpr std::int64_t kMaxExperts = 1024;
inline constexpr std::int64_t kMaxTop = 32;
inline constexpr std::int64_t kMaxExpertGroups = 32;

enum class Scoring : std::int32_t { kSoftmax, kSigmoid };

/// Picks each token's `top` experts by score + bias, best first, and weighs them by score alone.
///
/// Among equals the lower id wins, for experts and for groups. A NaN logit counts as -inf, whose score is 0, so even a
/// padding row of NaN gets distinct ids and finite weights.
struct MoeRouteArgs {
  DType dtype = DType::kBf16;  ///< Of the logits: fp16, bf16 or fp32.
  Scoring scoring = Scoring::kSoftmax;
  std::int64_t tokens = 0;
  std::int64_t experts = 0;
  std::int64_t top = 0;          ///< Up to kMaxTop.
  const void* logits = nullptr;  ///< [tokens, experts]
  std::int64_t logits_stride = 0;
  const float* bias = nullptr;  ///< [experts], or none.
  /// Group-limited routing: the experts form `groups` equal runs, and only the best `keep` of them are picked from.
  std::int64_t groups = 1;
  std::int64_t keep = 1;
  /// A group's score is the sum of its best 2, as in DeepSeek-V3, or its best 1, as in DeepSeek-V2.
  std::int64_t group_best = 2;
  bool renormalize = true;      ///< The weights are divided by their sum + 1e-20,
  float scale = 1;              ///< and then multiplied by this.
  std::int32_t* ids = nullptr;  ///< [tokens, top], dense.
  float* weights = nullptr;     ///< Likewise.
  LaunchOptions options{};
};

cudaError_t moe_route(const MoeRouteArgs& args, cudaStream_t stream);

/// How the experts' weights are stored.
enum class WeightFormat : std::int32_t {
  kPlain,  ///< In the op's dtype.
  kFp8,    ///< e4m3, with an fp32 scale for each block of 128 x 128.
  // In 4 bits: each expert's matrix as repack_w4() leaves it, packed_w4_bytes() after the last. See w4a16.h.
  kGptq,  ///< With either convention of zeros.
  kAwq,
  kMxfp4,
};

constexpr bool is_4_bits(WeightFormat format) {
  return format >= WeightFormat::kGptq && format <= WeightFormat::kMxfp4;
}

/// One [n, k] matrix for each expert, one after another.
struct ExpertMatrices {
  const void* data = nullptr;
  std::int64_t stride = 0;       ///< Between rows. Not for 4 bits.
  const float* scale = nullptr;  ///< kFp8: [experts, scale_blocks(n), scale_blocks(k)], dense.
  const void* bias = nullptr;    ///< [experts, n] of the op's dtype, or none.
  std::int64_t group = 128;      ///< kGptq and kAwq: as in W4Shape.
};

/// Of one expert's matrix in a format of 4 bits.
constexpr W4Shape w4_shape(DType dtype, WeightFormat format, std::int64_t n, std::int64_t k, std::int64_t group) {
  if (format == WeightFormat::kMxfp4) return {dtype, W4Format::kMxfp4, n, k, kMxfp4Group};
  return {dtype, format == WeightFormat::kAwq ? W4Format::kAwq : W4Format::kGptq, n, k, group};
}

/// y = x w[e]^T + bias[e] on the rows of each expert e, in one launch. Rows that no expert has are left as they are.
struct GroupedGemmArgs {
  DType dtype = DType::kBf16;
  WeightFormat format = WeightFormat::kPlain;
  std::int64_t experts = 0;
  std::int64_t m = 0;  ///< Rows of x and y, in use or not.
  std::int64_t n = 0;
  std::int64_t k = 0;
  /// [experts], on the device. Each expert's rows follow the last one's, or with a `capacity` start at e * capacity. A
  /// count is cut to what there is room for, and a negative one is 0.
  const std::int32_t* counts = nullptr;
  std::int64_t capacity = 0;
  const void* x = nullptr;  ///< [m, k], and for kFp8 in e4m3.
  std::int64_t x_stride = 0;
  const float* x_scale = nullptr;  ///< kFp8: [scale_blocks(k), m], as quantize leaves it.
  ExpertMatrices w{};
  void* y = nullptr;  ///< [m, n]
  std::int64_t y_stride = 0;
  LaunchOptions options{};
};

cudaError_t grouped_gemm(const GroupedGemmArgs& args, cudaStream_t stream);

enum class Activation : std::int32_t {
  kSwiglu,   ///< gate sigmoid(gate) up
  kGeglu,    ///< gelu(gate) up, with the tanh approximation.
  kClamped,  ///< gpt-oss: g sigmoid(1.702 g) (u + 1), with g = min(gate, 7) and u = clamp(up, -7, 7).
};

/// y[t] = the sum over slots j of weights[t, j] down[e](activation(gate_up[e](x[t]))), where e = ids[t, j].
///
/// The activation's result, and each expert's weighted result, may be rounded to `dtype`. With kFp8, x and the
/// activation's result are quantized in blocks of 1 x 128 as quantize does it, and `hidden` and `inter` must be
/// multiples of 128. In 4 bits, `inter` must be a multiple of 16. The workspace needs moe_workspace_bytes(), an
/// alignment of 256, and no particular contents.
struct MoeArgs {
  DType dtype = DType::kBf16;
  WeightFormat format = WeightFormat::kPlain;
  Activation activation = Activation::kSwiglu;
  std::int64_t tokens = 0;
  std::int64_t experts = 0;  ///< Those whose weights are here.
  std::int64_t top = 0;
  std::int64_t hidden = 0;
  std::int64_t inter = 0;
  const void* x = nullptr;  ///< [tokens, hidden]
  std::int64_t x_stride = 0;
  /// [tokens, top], dense. A slot adds nothing unless its id is from `first_expert` to `first_expert` + `experts` - 1:
  /// under expert parallelism, other ranks' ids are skipped.
  const std::int32_t* ids = nullptr;
  const float* weights = nullptr;  ///< [tokens, top], dense.
  std::int64_t first_expert = 0;
  ExpertMatrices gate_up{};  ///< [2 inter, hidden] each: the gate's rows, and then up's.
  ExpertMatrices down{};     ///< [hidden, inter] each.
  void* y = nullptr;         ///< [tokens, hidden]
  std::int64_t y_stride = 0;
  LaunchOptions options{};
  /// All experts that the ids choose from, if more than `experts`. It only guides the choice of tiles.
  std::int64_t all_experts = 0;
};

/// Depends on the sizes and the format alone.
std::size_t moe_workspace_bytes(const MoeArgs& args);

cudaError_t moe(const MoeArgs& args, cudaStream_t stream);

}  // namespace kernelmark
