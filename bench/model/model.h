#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "kernelmark/dtype.h"

namespace kernelmark::bench {

/// Multi-head latent attention, as in DeepSeek-V2 and V3.
struct LatentAttention {
  std::int64_t q_rank = 0;  ///< 0 where queries are projected directly.
  std::int64_t kv_rank = 0;
  std::int64_t nope_dim = 0;
  std::int64_t rope_dim = 0;
  std::int64_t v_dim = 0;

  bool operator==(const LatentAttention&) const = default;
};

struct Experts {
  std::int64_t layers = 0;
  std::int64_t count = 0;
  std::int64_t per_token = 0;
  std::int64_t width = 0;
  std::int64_t shared_width = 0;  ///< Of all shared experts together; 0 where there are none.
  bool sigmoid = false;           ///< The router's scoring, with a bias that selects. Otherwise softmax.
  std::int64_t groups = 1;        ///< Of group-limited routing,
  std::int64_t kept_groups = 1;   ///< which picks from so many.
  bool clamped = false;           ///< gpt-oss's clamped SwiGLU, with biases.

  bool operator==(const Experts&) const = default;
};

struct Rope {
  double theta = 0;
  std::int64_t dim = 0;  ///< Dimensions of a head that are rotated.
  bool interleaved = false;

  bool operator==(const Rope&) const = default;
};

/// A decoder-only transformer, as far as the shapes of its kernels go. Sizes are the whole model's; layers.h gives one
/// rank's.
struct Model {
  std::string name;
  DType dtype = DType::kBf16;
  std::int64_t layers = 0;
  std::int64_t hidden = 0;
  std::int64_t heads = 0;
  std::int64_t kv_heads = 0;     ///< Under latent attention, `heads`.
  std::int64_t head_dim = 0;     ///< Of queries and keys.
  std::int64_t dense_width = 0;  ///< Of the layers without experts; 0 where every layer has them.
  std::int64_t vocab = 0;
  std::optional<std::int64_t> max_context;
  double norm_eps = 0;
  bool qk_norm = false;       ///< Each head's q and k are normalised.
  bool output_norms = false;  ///< The outputs of attention and MLP are normalised too, as in Gemma 2 and 3.
  Rope rope;
  std::optional<LatentAttention> latent;
  std::optional<Experts> experts;
  std::int64_t tp = 1;  ///< Ranks of tensor parallelism.

  bool operator==(const Model&) const = default;
};

}  // namespace kernelmark::bench
