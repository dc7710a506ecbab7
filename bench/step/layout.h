// One rank's model for a decode step: each layer's sizes, and where its weights and its state lie among the operands.
#pragma once

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "bench/harness/op_spec.h"
#include "bench/step/operands.h"

namespace kernelmark::bench {

/// [batch, heads, keys, dim]. A step writes its token to each sequence's last slot, and attends to all. A window is a
/// ring, so that it has no more slots than live keys.
struct StepCache {
  std::int64_t heads = 0;
  std::int64_t keys = 0;
  std::int64_t dim = 0;
  LayerPart part{};
};

struct StepRope {
  std::int64_t rotary = 0;
  LayerPart cos_sin{};  ///< [context, rotary]
};

struct AttentionLayer {
  std::int64_t heads = 0;
  StepMatrix qkv{};  ///< Its rows are q, k, v, and the output's gate if the model has one.
  LayerPart q_norm{};
  LayerPart k_norm{};
  LayerPart v_norm{};
  StepRope rope{};
  StepCache k{};
  StepCache v{};
  LayerPart sinks{};
  StepMatrix o{};
};

/// MLA in its absorbed form.
struct LatentLayer {
  std::int64_t heads = 0;
  StepMatrix
      kv_a{};  ///< Its rows are the queries' latent if there is one, the cache's latent, and the key's rope part.
  LayerPart q_norm{};
  StepMatrix
      q{};  ///< Of the queries' latent, or else of the layer's input: all heads' nope parts, then their rope parts.
  LayerPart kv_norm{};
  StepRope rope{};
  StepCache cache{};
  StepMatrix q_absorb{};  ///< [heads * latent, nope]
  StepMatrix v_absorb{};  ///< [heads * v_dim, latent]
  StepMatrix o{};
};

struct DeltaLayer {
  DeltaNet net{};
  StepMatrix qkvz{};
  StepMatrix ba{};
  LayerPart conv_weight{};
  LayerPart conv_state{};
  LayerPart a_log{};
  LayerPart dt_bias{};
  LayerPart state{};
  LayerPart norm{};
  StepMatrix o{};

  [[nodiscard]] constexpr std::int64_t key_cols() const { return net.k_heads * net.k_dim; }
  [[nodiscard]] constexpr std::int64_t value_cols() const { return net.v_heads * net.v_dim; }
  [[nodiscard]] constexpr std::int64_t channels() const { return 2 * key_cols() + value_cols(); }
};

struct DenseMlp {
  Activation activation = Activation::kSwiglu;
  StepMatrix gate_up{};
  StepMatrix down{};
};

/// The router runs, and its weights are used. But the experts that run are `ids`, which are given, so that the step's
/// bytes are those of even routing whatever the random router picks.
struct ExpertsMlp {
  MoeRouteArgs route{};  ///< The sizes alone, as of `moe`.
  MoeArgs moe{};
  StepMatrix router{};
  LayerPart router_bias{};
  LayerPart picks{};
  LayerPart ids{};
  StepMatrix gate_up{};
  StepMatrix down{};
  std::optional<DenseMlp> shared{};
  std::optional<StepMatrix> shared_gate{};
};

struct BlockNorms {
  LayerPart input{};
  LayerPart output{};
};

struct StepLayer {
  BlockNorms mixer_norms;
  std::variant<AttentionLayer, LatentLayer, DeltaLayer> mixer;
  BlockNorms mlp_norms;
  std::variant<DenseMlp, ExpertsMlp> mlp;
};

/// Beside the operands that it names, there are "tokens", "positions", "sequences" (0, 1, 2 and so on), "embedding",
/// the sampler's "uniform", "top_k" and "top_p", and the outputs "logits" and "token_ids".
struct StepLayout {
  Model model;  ///< With the case's weights.
  DType dtype = DType::kBf16;
  std::int64_t batch = 0;
  std::int64_t context = 0;
  std::vector<StepLayer> layers{};
  LayerPart final_norm{};
  StepMatrix lm_head{};
  LayerPart kv_scale{};  ///< If the caches are in FP8.
  LayerPart x_scale{};   ///< If activations are quantized with one static scale.
  StepOperands operands{};
  double flops = 0;
  Refusal refusal{};  ///< If there is one, the rest is not whole.
};

StepLayout step_layout(const Case& c);

}  // namespace kernelmark::bench
