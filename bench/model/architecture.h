// The main things that a model_type implies, for programs outside the tree. ModelType has them all.
#pragma once

#include <cstdint>
#include <string_view>

namespace kernelmark::bench {

struct Architecture {
  std::string_view model_type;
  bool qk_norm = false;
  bool weightless_qk_norm = false;  ///< Its use_qk_norm is a plain L2 scaling, not an RMSNorm with weights.
  bool output_norms = false;
  bool interleaved_rope = false;
  std::int64_t shared_experts = 0;

  // Transformers leaves a key out of a nested config when it equals the default of the model's class. 0: no default.
  std::int64_t heads = 0;
  std::int64_t kv_heads = 0;
  std::int64_t head_dim = 0;
  std::int64_t vocab = 0;
  double norm_eps = 1e-6;
  double rope_theta = 10000;

  std::string_view refusal{};  ///< Why its shapes would come out wrong.
};

/// Null for a model_type that is not known.
const Architecture* find_architecture(std::string_view model_type);

}  // namespace kernelmark::bench
