#include "bench/attention/model_shapes.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "bench/model/layers.h"

namespace kernelmark::bench {
namespace {

constexpr std::int64_t kUsualPage = 16;

/// The page of the public MLA kernels.
constexpr std::int64_t kUsualLatentPage = 64;

Shape shape_of(const Model& model, const AttentionShape& a, std::int64_t batch, std::int64_t context) {
  Shape shape = {
      {"batch", batch}, {"context", context}, {"q_heads", a.q_heads}, {"kv_heads", a.kv_heads}, {"dim", a.dim}};
  if (a.v_dim != a.dim) shape.emplace_back("v_dim", a.v_dim);
  if (a.window > 0) shape.emplace_back("window", a.window);
  if (model.sinks) shape.emplace_back("sinks", 1);
  if (model.softcap > 0) shape.emplace_back("softcap", std::llround(std::ceil(model.softcap)));
  return shape;
}

Shape latent_shape_of(const LatentAttention& latent, const AttentionShape& a, std::int64_t batch,
                      std::int64_t context) {
  return {{"batch", batch},
          {"context", context},
          {"q_heads", a.q_heads},
          {"latent", latent.kv_rank},
          {"rope", latent.rope_dim}};
}

std::vector<LayerShape> layer_shapes(AttentionForm form, const Model& model, std::int64_t batch, std::int64_t context) {
  std::vector<LayerShape> shapes;
  if (form == (model.latent ? AttentionForm::kDecode : AttentionForm::kLatentDecode)) return shapes;
  for (const auto& [op, a] : ops_with<AttentionShape>(step(model, context))) {
    if (model.latent && form == AttentionForm::kLatentDecode) {
      shapes.push_back({op.role, latent_shape_of(*model.latent, a, batch, context), op.calls});
    } else if (a.chunk == 0) {
      shapes.push_back({op.role, shape_of(model, a, batch, context), op.calls});
    } else if (form == AttentionForm::kDecode) {
      AttentionShape last_chunk = a;
      last_chunk.window = (context - 1) % a.chunk + 1;
      shapes.push_back({op.role, shape_of(model, last_chunk, batch, context), op.calls});
    } else {
      // Engines run each chunk as a sequence of its own.
      shapes.push_back({op.role, shape_of(model, a, batch * (context / a.chunk), a.chunk), op.calls});
      if (context % a.chunk > 0)
        shapes.push_back({op.role + ".rest", shape_of(model, a, batch, context % a.chunk), op.calls});
    }
  }
  return shapes;
}

}  // namespace

std::vector<LayerShape> attention_shapes(AttentionForm form, const Model& model, std::int64_t tokens) {
  const bool prefill = form == AttentionForm::kPrefill;
  if (is_decode(model, tokens) == prefill) return {};
  return layer_shapes(form, model, prefill ? 1 : tokens, context_of(model, tokens));
}

std::vector<LayerShape> usual_attention_shapes(AttentionForm form, const Model& model) {
  using Sizes = std::vector<std::pair<std::int64_t, std::int64_t>>;
  const Sizes sizes = form == AttentionForm::kPrefill ? Sizes{{1, 2048}, {1, 4096}, {4, 1024}, {8, 512}}
                                                      : Sizes{{1, 4096}, {1, 32768}, {8, 4096}, {32, 2048}, {64, 1024}};
  std::vector<LayerShape> shapes;
  for (const auto& [batch, context] : sizes) {
    for (const LayerShape& layer : layer_shapes(form, model, batch, context)) {
      // To keep a contiguous window cold takes context / window times the usual memory.
      const bool is_mostly_expired = form == AttentionForm::kDecode && context > kDecodeContext &&
                                     std::ranges::count(layer.shape, "window", &AxisValue::axis) > 0;
      if (!is_mostly_expired) shapes.push_back(layer);
      shapes.emplace_back(layer).shape.emplace_back(
          "page", form == AttentionForm::kLatentDecode ? kUsualLatentPage : kUsualPage);
    }
  }
  return shapes;
}

std::vector<LayerShape> batched_gemm_shapes(const Model& model, std::int64_t tokens) {
  std::vector<LayerShape> shapes;
  if (!is_decode(model, tokens)) return shapes;
  for (const auto& [op, gemm] : ops_with<BatchedGemmShape>(step(model)))
    shapes.push_back({op.role, {{"heads", gemm.heads}, {"m", tokens}, {"n", gemm.n}, {"k", gemm.k}}, op.calls});
  return shapes;
}

}  // namespace kernelmark::bench
