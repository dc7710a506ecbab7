// How many weights a model has, how they are stored, and what it keeps of each token.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "bench/model/model.h"

namespace kernelmark::bench {

/// Elements of the whole model's matrices, with lm_head unpadded. As doubles, since sizes may be absurd.
struct WeightCounts {
  double total = 0;
  double active = 0;     ///< Those that one token meets.
  double embedding = 0;  ///< Beside `total`: the tables that lm_head does not share.
};

WeightCounts count_weights(Model model);

/// Of one rank.
struct CacheBytes {
  double per_token = 0;     ///< In 16 bits.
  double in_windows = 0;    ///< The part of that which is dropped once it leaves a window.
  double per_sequence = 0;  ///< A delta net's fp32 state.
};

CacheBytes cache_bytes(const Model& model);

bool is_in_fp8_blocks(const Model& model);

/// Empty unless ops take its weights in 4 bits.
std::string w4_layout_of(const Model& model);

/// The passes of such weights are "W4A16 weights:gptq" and so on.
inline constexpr const char* kW4Pass = "W4A16";

/// Whether its checkpoint is "plain", "fp8", or in that layout of 4 bits.
bool is_stored_as(const Model& model, const std::string& format);

/// Of "gptq", "awq" or "mxfp4".
inline std::int64_t usual_group(const std::string& layout) { return layout == "mxfp4" ? 32 : 128; }

/// `model` as if it were stored in such a format. One that is not so already gets DeepSeek's FP8
/// blocks, or the usual group.
Model with_weights(Model model, const std::string& format);

/// Says which shards cut the blocks that share an FP8 scale. Nothing if none does. Expert parallelism does not
/// split experts.
std::optional<std::string> cut_blocks(const Model& model, bool splits_experts);

}  // namespace kernelmark::bench
