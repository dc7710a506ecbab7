#include "bench/step/linear_chain.h"

#include <algorithm>
#include <utility>

namespace kernelmark::bench {
namespace {

std::int64_t round_up(std::int64_t size, std::int64_t step) { return (size + step - 1) / step * step; }

}  // namespace

LinearChain::LinearChain(const StepLayout& layout, const OperandSet& set, ChainStyle style)
    : layout_(layout),
      set_(set),
      style_(style),
      dtype_(layout.dtype),
      batch_(layout.batch),
      eps_(static_cast<float>(layout.model.norm_eps)),
      residual_(rows("residual", layout.model.hidden)) {}

void* LinearChain::buffer(const std::string& name, std::int64_t bytes) {
  const auto [entry, is_new] = offsets_.try_emplace({name, bytes}, chain_.activation_bytes);
  if (is_new) chain_.activation_bytes += round_up(bytes, 256);
  return static_cast<std::byte*>(set_.options.workspace) + entry->second;
}

StepRows LinearChain::rows(const std::string& name, std::int64_t cols) {
  const std::int64_t stride = round_up(cols, 8);
  return {buffer(name, round_up(batch_, 4) * stride * size_of(dtype_)), stride};
}

bool LinearChain::fuses(const StepMatrix& w) const {
  // With more than two tokens, fusion pays only where the weights load early.
  const std::int64_t most_tokens = set_.options.pdl ? kFusedGemmTileTokens : 2;
  return style_.fused && w.format == WeightFormat::kPlain && batch_ <= most_tokens;
}

const StepMatrix* LinearChain::fp8_reader(std::initializer_list<const StepMatrix*> readers, std::int64_t cols) const {
  if (!style_.fused || cols > kMaxNormQuantizeCols) return nullptr;
  const auto* const found = std::ranges::find_if(readers, [](const StepMatrix* w) {
    return w != nullptr && w->format == WeightFormat::kFp8 && w->scaling != Scaling::kTensor;
  });
  return found != readers.end() ? *found : nullptr;
}

StepInput LinearChain::normalize_residual(const LayerPart& weight, std::initializer_list<const StepMatrix*> readers,
                                          bool needs_rows) {
  const std::int64_t cols = layout_.model.hidden;
  const StepRows x = std::exchange(unadded_, {});
  if (x.data == nullptr) return normalize(residual_, cols, weight, readers, needs_rows);
  if (const StepMatrix* reader = fp8_reader(readers, cols))
    return normalize_and_quantize(x, residual_, weight, *reader);
  add(AddRmsNormArgs{dtype_, batch_, cols, x.data, x.stride, residual_.data, residual_.stride, weight.in(set_), eps_});
  return {x};
}

StepInput LinearChain::normalize(StepRows x, std::int64_t cols, const LayerPart& weight,
                                 std::initializer_list<const StepMatrix*> readers, bool needs_rows) {
  const auto takes_norm = [&](const StepMatrix* w) { return w == nullptr || fuses(*w); };
  if (!needs_rows && fused_norm_pays(batch_, cols) && std::ranges::all_of(readers, takes_norm))
    return {x, weight.in(set_)};
  if (const StepMatrix* reader = fp8_reader(readers, cols)) return normalize_and_quantize(x, {}, weight, *reader);
  const StepRows y = rows("normed " + weight.operand, cols);
  add(RmsNormArgs{dtype_, batch_, cols, x.data, x.stride, weight.in(set_), y.data, y.stride, eps_});
  return {y};
}

StepInput LinearChain::normalize_and_quantize(StepRows x, StepRows residual, const LayerPart& weight,
                                              const StepMatrix& reader) {
  const StepInput y = with_fp8_buffers(rows("normed " + weight.operand, reader.k), reader);
  add(AddRmsNormQuantizeArgs{dtype_, reader.scaling, batch_, reader.k, x.data, x.stride, residual.data, residual.stride,
                             weight.in(set_), eps_, y.rows.data, y.rows.stride, y.fp8, reader.k, y.fp8_scale});
  return y;
}

std::int64_t LinearChain::fp8_rows(const StepMatrix& w) const {
  return style_.for_baselines && !style_.fused && w.scaling == Scaling::kBlock ? round_up(batch_, 4) : batch_;
}

StepInput LinearChain::with_fp8_buffers(StepRows x, const StepMatrix& w) {
  const std::int64_t m = fp8_rows(w);
  return {x, nullptr, buffer("fp8 " + w.role, m * w.k),
          static_cast<float*>(buffer("scales " + w.role, m * scale_blocks(w.k) * size_of(DType::kFp32)))};
}

void LinearChain::project_in_fp8(const StepMatrix& w, StepInput x, StepRows y) {
  const std::int64_t m = fp8_rows(w);
  if (x.fp8 == nullptr) {
    x = with_fp8_buffers(x.rows, w);
    float* const amax = w.scaling == Scaling::kTensor
                            ? std::exchange(x.fp8_scale, static_cast<float*>(layout_.x_scale.in(set_)))
                            : nullptr;
    add(QuantizeArgs{dtype_, DType::kE4m3, w.scaling, m, w.k, x.rows.data, x.rows.stride, x.fp8, w.k, x.fp8_scale,
                     amax});
  }
  const ExpertMatrices own = w.in(set_);
  add(GemmFp8Args{dtype_, w.scaling, m, w.n, w.k, x.fp8, w.k, x.fp8_scale, own.data, w.k, own.scale, y.data, y.stride});
}

FusedGemmArgs LinearChain::fused_args(const StepMatrix& w, const StepInput& x, StepRows y) const {
  return {.dtype = dtype_,
          .m = batch_,
          .n = w.n,
          .k = w.k,
          .x = x.rows.data,
          .x_stride = x.rows.stride,
          .norm_weight = x.pending_norm,
          .eps = eps_,
          .w = w.part.in(set_),
          .w_stride = w.k,
          .y = y.data,
          .y_stride = y.stride};
}

StepRows LinearChain::project(const StepMatrix& w, const StepInput& x) {
  const StepRows y = rows(w.role, w.n);
  project_into(w, x, y);
  return y;
}

void LinearChain::project_into(const StepMatrix& w, const StepInput& x, StepRows y) {
  constexpr std::int64_t kLeastWeightsToLoadEarly = 1 << 21;  // Without a norm, that is all that fusion gains here.
  if (w.format == WeightFormat::kFp8) {
    project_in_fp8(w, x, y);
  } else if (is_4_bits(w.format) && !style_.for_baselines) {
    add(GemmW4a16Args{w.tensors(dtype_).shape, batch_, x.rows.data, x.rows.stride, w.part.in(set_), y.data, y.stride});
  } else if (fuses(w) && (x.pending_norm != nullptr || w.n * w.k >= kLeastWeightsToLoadEarly)) {
    add(fused_args(w, x, y));
  } else {
    add(GemmArgs{dtype_, batch_, w.n, w.k, x.rows.data, x.rows.stride, w.part.in(set_), w.k, y.data, y.stride});
  }
}

StepRows LinearChain::project_gated(const DenseMlp& mlp, const StepInput& x) {
  const std::int64_t width = mlp.down.k;
  const StepRows y = rows("activation", width);
  if (fuses(mlp.gate_up)) {
    FusedGemmArgs args = fused_args(mlp.gate_up, x, y);
    args.n = width;
    args.activation = mlp.activation;
    add(args);
  } else if (const StepRows both = project(mlp.gate_up, x); mlp.activation == Activation::kGeglu) {
    add(baselines::GegluArgs{dtype_, batch_, width, both.data, y.data});
  } else {
    add(SwigluArgs{dtype_, batch_, width, both.data, both.stride, y.data, y.stride});
  }
  return y;
}

void LinearChain::project_onto_residual(const StepMatrix& w, StepRows x, const LayerPart& norm) {
  if (norm || !fuses(w)) {
    add_to_residual(project(w, {x}), norm);
    return;
  }
  FusedGemmArgs args = fused_args(w, {x}, residual_);
  args.residual = residual_.data;
  args.residual_stride = residual_.stride;
  add(args);
}

void LinearChain::add_to_residual(StepRows y, const LayerPart& norm) {
  if (norm)
    add(RmsNormArgs{dtype_, batch_, layout_.model.hidden, y.data, y.stride, norm.in(set_), y.data, y.stride, eps_});
  unadded_ = y;
}

}  // namespace kernelmark::bench
