// A decode step's operands. Each holds one role of all layers that have it in the same shape, one layer after another.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "bench/harness/problem.h"
#include "bench/w4a16/tensors.h"
#include "kernelmark/moe.h"

namespace kernelmark::bench {

/// One layer's part of an operand. It is false for what the layer lacks.
struct LayerPart {
  std::string operand{};
  std::int64_t index = 0;
  std::shared_ptr<const std::int64_t> parts{};

  explicit operator bool() const { return parts != nullptr; }

  /// Of the operand itself, or of one that goes with it, such as "_scale". Null if there is none.
  [[nodiscard]] void* in(const OperandSet& set, const std::string& suffix = "") const;
};

/// The weights of a projection, or of a layer's experts.
struct StepMatrix {
  std::string role;
  std::int64_t n = 0;
  std::int64_t k = 0;
  WeightFormat format = WeightFormat::kPlain;
  Scaling scaling = Scaling::kBlock;  ///< Of kFp8.
  std::int64_t group = 0;             ///< Of 4 bits.
  std::int64_t experts = 0;           ///< 0 for a projection.
  std::int64_t experts_read = 0;
  bool has_bias = false;
  LayerPart part{};

  /// Of one layer, if it is in 4 bits.
  [[nodiscard]] W4Tensors tensors(DType dtype) const;

  /// With dense rows, as every implementation finds them unless they are in 4 bits.
  [[nodiscard]] ExpertMatrices in(const OperandSet& set) const;
};

class StepOperands {
 public:
  /// Adds a layer's operands. The first names them all: the others' names are suffixes.
  LayerPart add(const std::vector<Operand>& operands);

  /// With random weights whose root mean square is about `rms`.
  StepMatrix add(StepMatrix matrix, DType dtype, float rms);

  /// For what all layers share. Only the first of a name counts.
  LayerPart share(const Operand& operand);

  [[nodiscard]] std::vector<Operand> all() const;

  /// Those of `all()` that are in 4 bits.
  [[nodiscard]] std::vector<W4Tensors> in_4_bits() const;

 private:
  struct Stack {
    std::string name;
    std::vector<Operand> of_a_layer;
    std::shared_ptr<std::int64_t> layers = std::make_shared<std::int64_t>(0);
    std::optional<W4Tensors> tensors{};
  };

  Stack& stack_for(const std::vector<Operand>& operands);

  std::vector<Stack> stacks_;
};

/// Uniform values round zero.
Values with_rms(float rms);

}  // namespace kernelmark::bench
