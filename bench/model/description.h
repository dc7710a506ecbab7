// A model in words.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "bench/model/model.h"

namespace kernelmark::bench {

/// Such as "sliding window".
std::string to_string(Mixer mixer);

// Of the whole model's sizes, whatever its tensor parallelism.
std::string describe_mixer(const Model& model, const Layer& layer);
std::string describe_mlp(const Model& model, const Layer& layer);
std::string describe_norms(const Model& model);

/// The numbers of the layers of one kind, from 0.
std::vector<std::int64_t> numbers_of(const Model& model, const Layer& kind);

/// Such as "0-2" or "3, 7, ..., 47".
std::string describe_numbers(const std::vector<std::int64_t>& numbers);

}  // namespace kernelmark::bench
