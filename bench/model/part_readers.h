// The parts of read_model(), in the order in which it calls them. Each adds to what the earlier ones have read.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "bench/model/model.h"
#include "bench/model/model_config.h"

namespace kernelmark::bench {

inline constexpr std::int64_t kMaxLayers = 10000;
inline constexpr std::size_t kMaxLayerKinds = 256;

/// `rope`, `alibi` and `max_context`.
void read_positions(ModelConfig& config, Model& model);

/// How much of a head RoPE turns in one of a config's layer_types.
std::int64_t read_rope_dim(ModelConfig& config, std::string_view layer_type, std::int64_t head_dim);

/// `layer_list` with each layer's mixer, `delta_net` and `indexer`.
void read_mixers(ModelConfig& config, Model& model, std::vector<std::string>& warnings);

/// Each layer's MLP, `dense_width` and `experts`.
void read_mlps(ModelConfig& config, Model& model, std::vector<std::string>& warnings);

/// `dtype`, `quantization`, and what each layer exempts from it.
void read_quantization(ModelConfig& config, Model& model);

}  // namespace kernelmark::bench
