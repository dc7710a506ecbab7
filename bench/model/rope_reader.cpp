#include <algorithm>

#include "bench/model/part_readers.h"
#include "bench/model/text.h"

namespace kernelmark::bench {
namespace {

constexpr std::string_view kFullAttention = "full_attention";

/// A key of rope_parameters, which may hold a map for each of the layer_types.
const Node* parameter(const ModelConfig& config, std::string_view layer_type, std::string_view key) {
  const Node* parameters = config.stated("rope_parameters");
  if (parameters == nullptr) return nullptr;
  const Node* own = parameters->find(layer_type);
  return (own != nullptr ? own : parameters)->find(key);
}

/// For a key that older configs have outside rope_parameters.
const Node* inside_or_outside(ModelConfig& config, std::string_view layer_type, std::string_view key) {
  const Node* inside = parameter(config, layer_type, key);
  return inside != nullptr && config.stated(key) == nullptr ? inside : config.find(key);
}

std::string rope_type(const ModelConfig& config, std::string_view layer_type) {
  const Node* type = parameter(config, layer_type, "rope_type");
  return word_of(type != nullptr ? type : parameter(config, layer_type, "type"));
}

/// As vLLM has it. With llama3 and LongRoPE, max_position_embeddings is the extended context already.
std::optional<std::int64_t> read_context(ModelConfig& config) {
  const Node* stated = config.find("max_position_embeddings");
  const std::optional<std::int64_t> context =
      stated != nullptr ? std::optional(stated->parse(parse_size)) : std::nullopt;
  const std::string type = rope_type(config, kFullAttention);
  const Node* factor = parameter(config, kFullAttention, "factor");
  if (factor == nullptr || type == "llama3" || type == "longrope" || type == "su") return context;
  if (!config.flag("rope_scaling_extends_context", true)) return context;

  const Node* original =
      type == "yarn" ? parameter(config, kFullAttention, "original_max_position_embeddings") : nullptr;
  if (original == nullptr && !context) return context;
  const auto trained = static_cast<double>(original != nullptr ? original->parse(parse_size) : context.value_or(0));
  const double extended = std::min(trained * factor->parse(parse_positive), static_cast<double>(kMaxSize));
  return std::max(context.value_or(1), static_cast<std::int64_t>(extended));
}

}  // namespace

std::int64_t read_rope_dim(ModelConfig& config, std::string_view layer_type, std::int64_t head_dim) {
  // Proportional RoPE pairs the halves of the whole head, and gives some pairs a frequency of 0.
  if (rope_type(config, layer_type) == "proportional") return head_dim;
  if (const Node* dim = config.stated("rotary_dim"))
    return dim->parse([&](const std::string& text) { return parse_integer(text, 0, head_dim); });
  const Node* partial = inside_or_outside(config, layer_type, "partial_rotary_factor");
  if (partial == nullptr) return head_dim;
  const double fraction = partial->parse(parse_positive);
  if (fraction > 1) partial->fail("must be at most 1");
  return static_cast<std::int64_t>(static_cast<double>(head_dim) * fraction);
}

void read_positions(ModelConfig& config, Model& model) {
  model.max_context = read_context(config);
  const std::string kind = config.word("position_embedding_type");
  model.alibi = kind == "alibi" || config.flag("alibi");
  if (model.alibi || kind == "absolute" || kind == "learned" || kind == "nope") return;
  if (!kind.empty() && !kind.starts_with("rop") && kind != "rotary")
    config.require("position_embedding_type").fail("expected rope, absolute, alibi or nope");

  model.rope = {.theta = inside_or_outside(config, kFullAttention, "rope_theta")->parse(parse_positive),
                .dim = model.latent ? model.latent->rope_dim : read_rope_dim(config, kFullAttention, model.head_dim),
                .interleaved = config.flag("rope_interleave", model.latent || kind == "rope_gptj")};
  if (config.stated("rope_interleave") == nullptr)
    config.assume("rope_interleave", model.rope.interleaved ? "true" : "false");
}

}  // namespace kernelmark::bench
