#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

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
  bool shared_gate = false;       ///< A sigmoid of one projection scales the shared experts.

  bool operator==(const Experts&) const = default;
};

struct Rope {
  double theta = 0;
  std::int64_t dim = 0;  ///< Dimensions of a head that are rotated.
  bool interleaved = false;

  bool operator==(const Rope&) const = default;
};

inline constexpr std::int64_t kMaxConvWidth = 64;

/// The linear attention of Qwen3-Next and Qwen3.5.
struct DeltaNet {
  std::int64_t k_heads = 0;
  std::int64_t v_heads = 0;
  std::int64_t k_dim = 0;
  std::int64_t v_dim = 0;
  std::int64_t conv_width = 4;  ///< Tokens that the causal convolution of q, k and v spans.

  bool operator==(const DeltaNet&) const = default;
};

/// Picks the keys that each query of a sparse attention sees, as in DeepSeek-V3.2.
struct Indexer {
  std::int64_t heads = 0;
  std::int64_t dim = 0;

  bool operator==(const Indexer&) const = default;
};

/// Gemma 4's second embedding, of which each layer mixes in a part.
struct PerLayerInputs {
  std::int64_t dim = 0;
  std::int64_t vocab = 0;

  bool operator==(const PerLayerInputs&) const = default;
};

/// How a checkpoint stores its weights.
struct Quantization {
  std::string format;      ///< fp8, gptq, awq, mxfp4 or int4; for any other, the checkpoint's own words.
  std::string scaling{};   ///< Of fp8: tensor, row or block.
  std::int64_t group = 0;  ///< The 4-bit weights that share a scale; 0 for a whole row.
  bool lm_head = false;
  bool act_order = false;  ///< GPTQ's g_idx assigns the weights of a row to groups out of order.

  /// Such as "FP8 scaling:block" or "awq group:128".
  [[nodiscard]] std::string name() const;

  /// The layout that ops take its 4-bit weights in: gptq, awq or mxfp4. Empty for other weights, and with `act_order`.
  [[nodiscard]] std::string w4_layout() const;

  /// Of the forward pass that runs its weights, such as "W4A16 weights:awq".
  [[nodiscard]] std::string pass_name() const;

  bool operator==(const Quantization&) const = default;
};

enum class Mixer { kFullAttention, kSlidingWindow, kChunkedAttention, kLatentAttention, kDeltaNet };

/// A mixer and an MLP. Their sizes are the model's, unless the layer has its own.
struct Layer {
  Mixer mixer = Mixer::kFullAttention;
  std::int64_t window = 0;  ///< The keys of a sliding window, or of a chunk.
  bool has_rope = true;
  bool has_indexer = false;
  bool shares_kv = false;  ///< It projects only queries, and reads an earlier layer's cache.
  bool k_is_v = false;     ///< One projection gives both.
  bool has_dense_mlp = true;
  bool has_experts = false;  ///< Instead of a dense MLP or, as in Gemma 4, beside it.

  std::optional<std::int64_t> kv_heads{};
  std::optional<std::int64_t> head_dim{};
  std::optional<std::int64_t> rope_dim{};
  std::optional<std::int64_t> dense_width{};

  std::vector<std::string> unquantized{};  ///< The roles that the checkpoint exempts from its Quantization.

  bool operator==(const Layer&) const = default;
};

/// A decoder-only transformer, as far as the shapes of its kernels go. Sizes are the whole model's; step.h gives one
/// rank's.
struct Model {
  std::string name;
  DType dtype = DType::kBf16;
  std::int64_t layers = 0;
  std::int64_t hidden = 0;
  std::int64_t heads = 0;
  std::int64_t kv_heads = 0;     ///< Under latent attention, `heads`.
  std::int64_t head_dim = 0;     ///< Of queries and keys.
  std::int64_t dense_width = 0;  ///< Of the dense MLPs; 0 where there is none.
  std::int64_t vocab = 0;
  std::optional<std::int64_t> max_context;
  double norm_eps = 0;
  bool qk_norm = false;       ///< q and k are normalised.
  bool output_norms = false;  ///< The outputs of attention and MLP are normalised too, as in Gemma 2 and 3.
  Rope rope;
  std::optional<LatentAttention> latent;
  std::optional<Experts> experts;
  std::int64_t tp = 1;  ///< Ranks of tensor parallelism.

  /// One for each of `layers`. Without them, the layers differ only in whether they have experts.
  std::vector<Layer> layer_list{};

  bool layer_norm = false;       ///< Its norms are LayerNorms, not RMSNorms.
  int input_norms = 2;           ///< Of a layer: 1 where mixer and MLP share theirs, and 0 with only output norms.
  bool qk_norm_is_wide = false;  ///< It spans all heads, not each by itself.
  bool qk_norm_only_with_rope = false;
  bool v_norm = false;
  bool output_gate = false;  ///< q is projected together with a gate on the attention's output.
  bool sinks = false;
  bool alibi = false;
  double softcap = 0;  ///< Of the attention's scores; 0 for none.
  bool gated_mlp = true;
  std::string activation = "silu";  ///< Or "gelu", or else as the config names it.
  bool tied_embeddings = false;
  std::optional<DeltaNet> delta_net{};
  std::optional<Indexer> indexer{};
  std::optional<PerLayerInputs> per_layer_inputs{};
  std::optional<Quantization> quantization{};

  /// Set where a sweep asks for decode steps. Any token count is then a batch of sequences of this many keys.
  std::optional<std::int64_t> step_context{};

  double logit_softcap = 0;  ///< Of lm_head's output; 0 for none.

  bool operator==(const Model&) const = default;
};

}  // namespace kernelmark::bench
