#include "bench/model/architecture.h"

#include <algorithm>
#include <array>

namespace kernelmark::bench {
namespace {

constexpr std::string_view kLinearAttention = "it mixes in linear-attention layers";

constexpr auto kArchitectures = std::to_array<Architecture>({
    {.model_type = "llama"},
    {.model_type = "mistral", .kv_heads = 8},
    {.model_type = "mixtral", .kv_heads = 8, .norm_eps = 1e-5, .rope_theta = 1e6},
    {.model_type = "phi3", .norm_eps = 1e-5},
    {.model_type = "qwen2"},
    {.model_type = "qwen2_moe"},
    {.model_type = "qwen3", .qk_norm = true, .head_dim = 128},
    {.model_type = "qwen3_moe", .qk_norm = true},
    {.model_type = "deepseek_v2"},
    {.model_type = "deepseek_v3", .sigmoid_router = true},
    {.model_type = "gpt_oss", .clamped_experts = true, .head_dim = 64, .norm_eps = 1e-5, .rope_theta = 150000},
    {.model_type = "gemma", .head_dim = 256},
    {.model_type = "gemma2", .output_norms = true, .head_dim = 256},
    {.model_type = "gemma3",
     .qk_norm = true,
     .output_norms = true,
     .heads = 8,
     .kv_heads = 4,
     .head_dim = 256,
     .vocab = 262208,
     .rope_theta = 1e6},
    {.model_type = "llama4",
     .weightless_qk_norm = true,
     .interleaved_rope = true,
     .shared_experts = 1,
     .sigmoid_router = true,
     .head_dim = 128,
     .norm_eps = 1e-5,
     .rope_theta = 500000},
    {.model_type = "qwen3_next", .refusal = kLinearAttention},
    {.model_type = "qwen3_5", .refusal = kLinearAttention},
    {.model_type = "qwen3_5_moe", .refusal = kLinearAttention},
    {.model_type = "gemma4", .refusal = "its layers have two head sizes"},
});

}  // namespace

const Architecture* find_architecture(std::string_view model_type) {
  constexpr std::string_view kTextSuffix = "_text";
  if (model_type.ends_with(kTextSuffix)) model_type.remove_suffix(kTextSuffix.size());
  const auto* const found = std::ranges::find(kArchitectures, model_type, &Architecture::model_type);
  return found == kArchitectures.end() ? nullptr : found;
}

}  // namespace kernelmark::bench
