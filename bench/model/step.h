// A model's forward pass as the kernels that one rank runs, by the rules of vLLM and SGLang. It is the one source of
// the shapes and the `calls` of a model's cases.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "bench/model/model.h"

namespace kernelmark::bench {

/// Norms are replicated, not split.
struct NormShape {
  std::int64_t rows_per_token;
  std::int64_t cols;
  bool adds_residual = false;
  bool is_gated = false;  ///< Its result is multiplied by the SiLU of a gate.

  bool operator==(const NormShape&) const = default;
};

/// The weights of Y[M, n] = X[M, k] W[n, k]^T. For routed experts, those of one.
struct GemmShape {
  std::int64_t n;
  std::int64_t k;

  bool operator==(const GemmShape&) const = default;
};

/// Between an MLP's projections.
struct ActivationShape {
  std::int64_t cols;

  bool operator==(const ActivationShape&) const = default;
};

/// What RoPE turns in a layer. Under latent attention that is the positional part of each query, and one shared key.
struct Rotation {
  std::int64_t q_heads;
  std::int64_t kv_heads;
  std::int64_t dim;
  std::int64_t rotary;  ///< Even, and 0 for a model without RoPE.

  bool operator==(const Rotation&) const = default;
};

struct AttentionShape {
  std::int64_t q_heads;
  std::int64_t kv_heads;
  std::int64_t dim;  ///< Of queries and keys. Under latent attention, as a prefill has them, after kv_b.
  std::int64_t v_dim;
  std::int64_t window = 0;  ///< This and `chunk` are 0 where they hide no key of the context.
  std::int64_t chunk = 0;

  bool operator==(const AttentionShape&) const = default;
};

/// A GEMM for each head, with weights [n, k] of its own. A decode step absorbs kv_b into latent attention with two of
/// these, and a prefill has neither.
struct BatchedGemmShape {
  std::int64_t heads;
  std::int64_t n;
  std::int64_t k;

  bool operator==(const BatchedGemmShape&) const = default;
};

/// A layer's routed experts together. Their sizes are the model's.
struct ExpertsShape {
  bool operator==(const ExpertsShape&) const = default;
};

/// A delta net's causal convolution, in a decode step.
struct ConvShape {
  std::int64_t channels;
  std::int64_t width;

  bool operator==(const ConvShape&) const = default;
};

/// Of work that no family has.
struct OtherShape {
  bool operator==(const OtherShape&) const = default;
};

struct StepOp {
  std::variant<NormShape, GemmShape, ActivationShape, Rotation, AttentionShape, BatchedGemmShape, ExpertsShape,
               ConvShape, DeltaNet, OtherShape>
      shape;
  /// Where layers give one role several shapes, the later ones end in ".2", ".3" and so on.
  std::string role;
  std::string missing_op;  ///< Such as "layernorm", where no op does this work. It is then never timed.
  std::int64_t calls = 0;
  std::int64_t quantized_calls = 0;  ///< Those whose weights are quantized, if the model's are.
  bool is_in_decode = true;          ///< False for a `missing_op` that only a prefill needs.

  /// What a forward pass calls work that has a `missing_op`.
  [[nodiscard]] std::string missing_part() const { return missing_op + "/" + role; }
};

/// In the order of their first calls, for sequences of `context` keys. Equal calls of all layers are one entry.
std::vector<StepOp> step(const Model& model, std::int64_t context = 1);

/// Those of `ops` that have one kind of shape.
template <class Shape>
std::vector<std::pair<StepOp, Shape>> ops_with(const std::vector<StepOp>& ops) {
  std::vector<std::pair<StepOp, Shape>> found;
  for (const StepOp& op : ops) {
    if (const auto* shape = std::get_if<Shape>(&op.shape)) found.emplace_back(op, *shape);
  }
  return found;
}

/// Without its ".2".
inline std::string_view base_role(std::string_view role) { return role.substr(0, role.find('.')); }

/// Each different layer and how many there are of it, in the order of their first.
std::vector<std::pair<Layer, std::int64_t>> layer_kinds(const Model& model);

std::int64_t local_heads(const Model& model);

/// KV heads are replicated once there are more ranks than heads.
std::int64_t local_kv_heads(const Model& model);
std::int64_t local_kv_heads_in(const Model& model, const Layer& layer);

/// The rows of lm_head, over all ranks.
std::int64_t padded_vocab(const Model& model);

Rotation rotation_in(const Model& m, const Layer& layer);

/// Of a layer that has no sizes of its own.
Rotation rotation(const Model& model);

}  // namespace kernelmark::bench
