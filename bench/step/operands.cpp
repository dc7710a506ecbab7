#include "bench/step/operands.h"

#include <algorithm>
#include <numbers>
#include <tuple>

#include "bench/harness/random.h"

namespace kernelmark::bench {
namespace {

bool are_alike(const Operand& a, const Operand& b) {
  const auto traits = [](const Operand& o) { return std::tie(o.name, o.dtype, o.rows, o.cols, o.values.high); };
  return traits(a) == traits(b);
}

Operand stacked(Operand operand, std::int64_t layers) {
  const std::int64_t elements = operand.rows * operand.cols;
  operand.rows *= layers;
  if (operand.touched_elements) *operand.touched_elements *= layers;
  if (operand.generator) {
    operand.generator->fill = [=, fill = operand.generator->fill](std::uint64_t key, std::span<float> all) {
      for (std::int64_t i = 0; i < layers; ++i)
        fill(layers > 1 ? random_bits(key, i) : key, all.subspan(i * elements, elements));
    };
  }
  return operand;
}

/// A projection's are padded as cuBLASLt wants them.
std::pair<std::int64_t, std::int64_t> fp8_scales(const StepMatrix& m) {
  if (m.experts > 0) return {scale_blocks(m.n), scale_blocks(m.k)};
  if (m.scaling == Scaling::kBlock) return {scale_blocks(m.n), weight_scale_stride(m.k)};
  return {1, m.scaling == Scaling::kRow ? (m.n + 3) / 4 * 4 : 4};
}

}  // namespace

Values with_rms(float rms) { return {-std::numbers::sqrt3_v<float> * rms, std::numbers::sqrt3_v<float> * rms}; }

void* LayerPart::in(const OperandSet& set, const std::string& suffix) const {
  auto* const first = static_cast<std::byte*>(parts ? set.find(operand + suffix) : nullptr);
  return first != nullptr ? first + index * (set.operand(operand + suffix).bytes() / *parts) : nullptr;
}

W4Tensors StepMatrix::tensors(DType dtype) const {
  W4Tensors tensors = W4Tensors::of_experts(w4_shape(dtype, format, n, k, group), part.operand);
  tensors.matrices = std::max<std::int64_t>(experts, 1);
  tensors.matrices_read = std::max<std::int64_t>(experts_read, 1);
  return tensors;
}

ExpertMatrices StepMatrix::in(const OperandSet& set) const {
  const void* scale = format == WeightFormat::kFp8 ? part.in(set, "_scale") : nullptr;
  return {part.in(set), k, static_cast<const float*>(scale), has_bias ? part.in(set, "_bias") : nullptr, group};
}

StepOperands::Stack& StepOperands::stack_for(const std::vector<Operand>& operands) {
  int namesakes = 0;
  for (Stack& stack : stacks_) {
    if (std::ranges::equal(stack.of_a_layer, operands, are_alike)) return stack;
    if (stack.of_a_layer.front().name == operands.front().name) ++namesakes;
  }
  const std::string number = namesakes > 0 ? "_" + std::to_string(namesakes + 1) : "";
  return stacks_.emplace_back(Stack{operands.front().name + number, operands});
}

LayerPart StepOperands::add(const std::vector<Operand>& operands) {
  const Stack& stack = stack_for(operands);
  return {stack.name, (*stack.layers)++, stack.layers};
}

LayerPart StepOperands::share(const Operand& operand) {
  const Stack& stack = stack_for({operand});
  *stack.layers = 1;
  return {stack.name, 0, stack.layers};
}

StepMatrix StepOperands::add(StepMatrix m, DType dtype, float rms) {
  W4Tensors layer = m.tensors(dtype);
  const float size = with_rms(rms).high;
  std::vector<Operand> operands;
  if (is_4_bits(m.format)) {
    operands = layer.operands(size);
  } else if (m.format == WeightFormat::kFp8) {
    constexpr float kLargest = largest_value(DType::kE4m3);
    const auto [rows, cols] = fp8_scales(m);
    operands = {layer.weights("", DType::kE4m3, m.n, m.k, {-kLargest, kLargest}),
                layer.weights("_scale", DType::kFp32, rows, cols, {0.5F * size / kLargest, 1.5F * size / kLargest})};
  } else {
    operands = {layer.weights("", dtype, m.n, m.k, {-size, size})};
  }
  if (m.has_bias) operands.push_back(layer.weights("_bias", dtype, 1, m.n, with_rms(0.02F)));
  operands.front().name = m.role;
  m.part = add(operands);
  if (is_4_bits(m.format)) stack_for(operands).tensors = m.tensors(dtype);
  return m;
}

std::vector<Operand> StepOperands::all() const {
  std::vector<Operand> operands;
  for (const Stack& stack : stacks_) {
    for (const Operand& own : stack.of_a_layer) {
      const bool is_first = &own == &stack.of_a_layer.front();
      operands.emplace_back(stacked(own, *stack.layers)).name = is_first ? stack.name : stack.name + own.name;
    }
  }
  return operands;
}

std::vector<W4Tensors> StepOperands::in_4_bits() const {
  std::vector<W4Tensors> all;
  for (const Stack& stack : stacks_) {
    if (!stack.tensors) continue;
    W4Tensors& tensors = all.emplace_back(*stack.tensors);
    tensors.matrices *= *stack.layers;
    tensors.matrices_read *= *stack.layers;
  }
  return all;
}

}  // namespace kernelmark::bench
