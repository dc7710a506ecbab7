// The part of a step's chain that fusion and quantization change: norms, projections and residual adds.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <string>

#include "bench/step/chain.h"

namespace kernelmark::bench {

/// A row of 16-bit activations for each sequence.
struct StepRows {
  void* data = nullptr;
  std::int64_t stride = 0;

  [[nodiscard]] StepRows from(std::int64_t col) const { return {static_cast<std::uint16_t*>(data) + col, stride}; }
};

/// What projections take.
struct StepInput {
  StepRows rows;
  const void* pending_norm = nullptr;  ///< The weight of a norm that is left to each projection's prologue.
  void* fp8 = nullptr;                 ///< The same rows, if they are quantized already,
  float* fp8_scale = nullptr;          ///< and their scales.
};

class LinearChain {
 public:
  LinearChain(const StepLayout& layout, const OperandSet& set, ChainStyle style);

  void add(const KernelCall& call) { chain_.calls.push_back(call); }

  /// In the workspace. All layers share those of one name and size.
  void* buffer(const std::string& name, std::int64_t bytes);
  StepRows rows(const std::string& name, std::int64_t cols);

  [[nodiscard]] StepRows residual() const { return residual_; }

  /// Whether fused_gemm() runs it.
  [[nodiscard]] bool fuses(const StepMatrix& w) const;

  /// `readers` are all that will project the result. With `needs_rows`, something else reads it too.
  StepInput normalize_residual(const LayerPart& weight, std::initializer_list<const StepMatrix*> readers,
                               bool needs_rows = false);
  StepInput normalize(StepRows x, std::int64_t cols, const LayerPart& weight,
                      std::initializer_list<const StepMatrix*> readers, bool needs_rows = false);

  StepRows project(const StepMatrix& w, const StepInput& x);
  void project_into(const StepMatrix& w, const StepInput& x, StepRows y);

  /// The activation of the gate and up projections.
  StepRows project_gated(const DenseMlp& mlp, const StepInput& x);

  /// The end of a block. `norm` is that of its output, if it has one.
  void project_onto_residual(const StepMatrix& w, StepRows x, const LayerPart& norm);
  void add_to_residual(StepRows y, const LayerPart& norm);

  Chain finish() && { return std::move(chain_); }

 private:
  [[nodiscard]] const StepMatrix* fp8_reader(std::initializer_list<const StepMatrix*> readers, std::int64_t cols) const;
  [[nodiscard]] FusedGemmArgs fused_args(const StepMatrix& w, const StepInput& x, StepRows y) const;
  [[nodiscard]] std::int64_t fp8_rows(const StepMatrix& w) const;
  StepInput with_fp8_buffers(StepRows x, const StepMatrix& w);
  StepInput normalize_and_quantize(StepRows x, StepRows residual, const LayerPart& weight, const StepMatrix& reader);
  void project_in_fp8(const StepMatrix& w, StepInput x, StepRows y);

  const StepLayout& layout_;
  const OperandSet& set_;
  ChainStyle style_;
  DType dtype_;
  std::int64_t batch_;
  float eps_;
  Chain chain_;
  std::map<std::pair<std::string, std::int64_t>, std::int64_t> offsets_;
  StepRows residual_;
  StepRows unadded_;  ///< The last block's output, which the next norm adds to the residual.
};

}  // namespace kernelmark::bench
