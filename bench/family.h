// What several families have in common.
#pragma once

#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "baselines/common/executor.h"
#include "bench/harness/op.h"
#include "bench/model/layers.h"

namespace kernelmark::bench {

using Workspace = std::function<std::int64_t(const Case&)>;

inline constexpr std::int64_t kMaxSoftcap = 10'000;

/// Left out of names at 0.
inline Axis off_at_0(const char* name, std::int64_t max) {
  return {.name = name, .min = 0, .optional = true, .max = max, .unnamed = "0"};
}

inline Axis kv_axis() {
  return {
      .name = "kv", .words = {"plain", "fp8"}, .sweep = {0}, .unnamed = "plain", .help = "How a KV cache is stored"};
}

/// A baseline that is written once for the GPU and the host.
template <class Args>
Implementation<Args> thrust_implementation(cudaError_t (*run)(const Args&, baselines::Executor),
                                           const Workspace& workspace = {}) {
  return {
      .name = "thrust",
      .launch = [run](const Args& args, cudaStream_t stream) { return run(args, baselines::Executor::gpu(stream)); },
      .run_on_host = [run](const Args& args) { run(args, baselines::Executor::host()); },
      .workspace = workspace};
}

inline Refusal only_16_bits(const Case& c) {
  return c.dtype == DType::kFp32 ? Refusal("it takes fp16 and bf16") : Refusal();
}

inline std::function<Refusal(const Case&)> at_most(const std::string& axis, std::int64_t most) {
  return [=](const Case& c) {
    return c.size(axis) > most ? Refusal("its " + axis + " must be at most " + std::to_string(most)) : Refusal();
  };
}

/// For a baseline that --device=cpu runs on one core.
inline std::function<Refusal(const Case&)> too_slow_for_a_loop(const std::function<Problem(const Case&)>& problem) {
  return
      [problem](const Case& c) { return problem(c).flops > 1e9 ? Refusal("too large for a plain loop") : Refusal(); };
}

// For ops whose axes are rows and cols.

template <class Bytes>
Workspace by_rows_and_cols(Bytes (*bytes)(std::int64_t rows, std::int64_t cols)) {
  return [bytes](const Case& c) { return static_cast<std::int64_t>(bytes(c.size("rows"), c.size("cols"))); };
}

inline double elements(const Case& c) {
  return static_cast<double>(c.size("rows")) * static_cast<double>(c.size("cols"));
}

inline Operand matrix(const Case& c, std::string name, OperandKind kind, Values values = {}) {
  return {std::move(name), kind, c.dtype, c.size("rows"), c.size("cols"), values};
}

/// The ops of a model's step that have this kind of shape, but that no op does.
template <class OpShape>
std::vector<LayerGap> gaps_with(const Model& model) {
  std::vector<LayerGap> gaps;
  for (const auto& [op, shape] : ops_with<OpShape>(step(model))) {
    if (!op.missing_op.empty()) gaps.push_back({op.role, op.missing_op + " is not covered"});
  }
  return gaps;
}

inline std::vector<LayerShape> shapes_of(const std::vector<RowOp>& layers) {
  std::vector<LayerShape> shapes;
  shapes.reserve(layers.size());
  for (const RowOp& layer : layers)
    shapes.push_back({layer.role, {{"rows", layer.rows}, {"cols", layer.cols}}, layer.calls});
  return shapes;
}

}  // namespace kernelmark::bench
