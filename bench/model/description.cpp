#include "bench/model/description.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>

namespace kernelmark::bench {
namespace {

class Phrases {
 public:
  template <class... Values>
  Phrases& add_if(bool wanted, fmt::format_string<const Values&...> text, const Values&... values) {
    if (wanted) phrases_.push_back(fmt::format(text, values...));
    return *this;
  }

  [[nodiscard]] std::string joined(std::string_view separator) const {
    return fmt::format("{}", fmt::join(phrases_, separator));
  }

 private:
  std::vector<std::string> phrases_;
};

std::string describe_rope(const Model& m, const Layer& layer) {
  const std::int64_t dim = layer.has_rope ? layer.rope_dim.value_or(m.rope.dim) : 0;
  if (dim == 0) return m.alibi ? "ALiBi" : "no RoPE";
  return fmt::format("{} RoPE on {}", m.rope.interleaved ? "interleaved" : "neox", dim);
}

std::string describe_activation(const Model& m) {
  if (!m.gated_mlp) return m.activation + " without a gate";
  return m.activation == "silu" ? "SwiGLU" : m.activation == "gelu" ? "GeGLU" : "gated " + m.activation;
}

}  // namespace

std::string to_string(Mixer mixer) {
  constexpr std::array kNames = {"full attention", "sliding window", "chunked attention", "latent attention",
                                 "gated delta net"};
  return kNames.at(static_cast<std::size_t>(mixer));
}

std::string describe_mixer(const Model& m, const Layer& layer) {
  const std::string name = to_string(layer.mixer) + (layer.window > 0 ? fmt::format(" of {}", layer.window) : "");
  if (layer.mixer == Mixer::kDeltaNet && m.delta_net) {
    const DeltaNet& net = *m.delta_net;
    return fmt::format("{}: {} key heads of {}, {} value heads of {}", name, net.k_heads, net.k_dim, net.v_heads,
                       net.v_dim);
  }
  Phrases phrases;
  if (m.latent) {
    const Indexer indexer = m.indexer.value_or(Indexer{});
    phrases
        .add_if(true, "{} heads of {} + {}, values of {}", m.heads, m.latent->nope_dim, m.latent->rope_dim,
                m.latent->v_dim)
        .add_if(true, "KV rank {}", m.latent->kv_rank)
        .add_if(m.latent->q_rank > 0, "q rank {}", m.latent->q_rank)
        .add_if(layer.has_indexer, "an indexer of {} heads of {}", indexer.heads, indexer.dim);
  } else {
    phrases
        .add_if(true, "{} heads of {}, {} KV heads", m.heads, layer.head_dim.value_or(m.head_dim),
                layer.kv_heads.value_or(m.kv_heads))
        .add_if(layer.shares_kv, "an earlier layer's cache")
        .add_if(layer.k_is_v && !layer.shares_kv, "one projection for k and v")
        .add_if(m.output_gate, "an output gate")
        .add_if(m.sinks, "sinks")
        .add_if(m.softcap > 0, "softcap {}", m.softcap);
  }
  return fmt::format("{}: {}, {}", name, phrases.joined(", "), describe_rope(m, layer));
}

std::string describe_mlp(const Model& m, const Layer& layer) {
  const Experts experts = m.experts.value_or(Experts{});
  const bool sparse = layer.has_experts;
  return Phrases()
      .add_if(layer.has_dense_mlp, "MLP of {}", layer.dense_width.value_or(m.dense_width))
      .add_if(sparse, "top {} of {} experts of {} by {}", experts.per_token, experts.count, experts.width,
              experts.sigmoid ? "sigmoid scoring" : "softmax scoring")
      .add_if(sparse && experts.groups > 1, "from {} of {} groups", experts.kept_groups, experts.groups)
      .add_if(sparse && experts.shared_width > 0, "shared experts of {}", experts.shared_width)
      .add_if(true, "{}{}", sparse && experts.clamped ? "clamped " : "", describe_activation(m))
      .joined(", ");
}

std::string describe_norms(const Model& m) {
  return Phrases()
      .add_if(true, "{}", m.layer_norm ? "LayerNorm" : fmt::format("RMSNorm with eps {}", m.norm_eps))
      .add_if(m.input_norms == 2, "before mixer and MLP")
      .add_if(m.input_norms == 1, "one before both mixer and MLP")
      .add_if(m.output_norms, "after mixer and MLP")
      .add_if(m.qk_norm, "on q and k {}", m.qk_norm_is_wide ? "across heads" : "of each head")
      .add_if(m.v_norm, "on v")
      .joined(", ");
}

std::vector<std::int64_t> numbers_of(const Model& model, const Layer& kind) {
  std::vector<std::int64_t> numbers;
  for (std::int64_t i = 0; i < std::ssize(model.layer_list); ++i) {
    if (model.layer_list[i] == kind) numbers.push_back(i);
  }
  return numbers;
}

std::string describe_numbers(const std::vector<std::int64_t>& numbers) {
  std::vector<std::string> runs;
  for (std::size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
    runs.push_back(first == last ? std::to_string(numbers[first])
                                 : fmt::format("{}-{}", numbers[first], numbers[last]));
  }
  if (runs.size() > 4) runs = {runs[0], runs[1], "...", runs.back()};
  return fmt::format("{}", fmt::join(runs, ", "));
}

}  // namespace kernelmark::bench
