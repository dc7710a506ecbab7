// A decode step as the kernels that it launches, in order.
#pragma once

#include <cstdint>
#include <variant>
#include <vector>

#include "baselines/step/glue.h"
#include "bench/step/layout.h"
#include "kernelmark/batched_gemm.h"
#include "kernelmark/delta_net.h"
#include "kernelmark/fused.h"
#include "kernelmark/gemm.h"
#include "kernelmark/logits.h"
#include "kernelmark/rmsnorm.h"
#include "kernelmark/swiglu.h"

namespace kernelmark::bench {

/// Without its `options`.
using KernelCall =
    std::variant<baselines::EmbedArgs, baselines::GateAddArgs, baselines::GegluArgs, RmsNormArgs, AddRmsNormArgs,
                 AddRmsNormQuantizeArgs, QuantizeArgs, GemmArgs, GemmFp8Args, GemmW4a16Args, FusedGemmArgs,
                 BatchedGemmArgs, SwigluArgs, RopeCacheArgs, QkvRopeCacheArgs, AttentionArgs, MoeRouteArgs, MoeArgs,
                 CausalConv1dArgs, GatedDeltaArgs, GatedNormArgs, SampleArgs>;

struct ChainStyle {
  /// Otherwise there is a kernel for each role of a forward pass, with rope_cache in the place of rope.
  bool fused = false;
  /// The operands hold 4-bit weights in 16 bits, and block-scaled FP8 has a multiple of 4 rows, as cuBLASLt needs.
  bool for_baselines = false;
};

struct Chain {
  std::vector<KernelCall> calls;
  std::int64_t activation_bytes = 0;  ///< At the start of the set's workspace.
};

Chain chain_of(const StepLayout& layout, const OperandSet& set, ChainStyle style);

SampleArgs sampler_of(const StepLayout& layout, const OperandSet& set);

}  // namespace kernelmark::bench
