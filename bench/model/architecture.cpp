#include "bench/model/architecture.h"

#include <map>
#include <mutex>

#include "bench/model/model_type.h"
#include "bench/model/text.h"

namespace kernelmark::bench {
namespace {

Architecture summarize(const ModelType& type) {
  const auto implied = [&](std::string_view key) {
    const Node* value = type.find("implies", key);
    return value != nullptr ? value->text : "0";
  };
  const auto count = [&](std::string_view key) { return parse_integer(implied(key), 0, kMaxSize); };
  const bool weightless_qk_norm = implied("qk_norm_only_with_rope") == "true";
  return {.model_type = type.name(),
          .qk_norm = implied("use_qk_norm") == "true" && !weightless_qk_norm,
          .weightless_qk_norm = weightless_qk_norm,
          .output_norms = implied("norm_placement") != "pre",
          .interleaved_rope = implied("rope_interleave") == "true",
          .shared_experts = count("n_shared_experts"),
          .heads = count("num_attention_heads"),
          .kv_heads = count("num_key_value_heads"),
          .head_dim = count("head_dim"),
          .vocab = count("vocab_size"),
          .norm_eps = parse_positive(implied("rms_norm_eps")),
          .rope_theta = parse_positive(implied("rope_theta")),
          .refusal = type.refusal() != nullptr ? type.refusal()->text : std::string_view()};
}

}  // namespace

const Architecture* find_architecture(std::string_view model_type) {
  static std::mutex mutex;
  static std::map<std::string_view, Architecture> summaries;
  const ModelType type(model_type);
  if (!type.is_known()) return nullptr;
  const std::scoped_lock lock(mutex);
  return &summaries.try_emplace(type.name(), summarize(type)).first->second;
}

}  // namespace kernelmark::bench
