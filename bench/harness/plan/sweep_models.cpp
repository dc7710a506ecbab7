#include "bench/harness/plan/sweep_models.h"

#include <fmt/format.h>

#include <algorithm>

#include "bench/model/builtin.h"
#include "bench/model/layers.h"
#include "bench/model/weights.h"

namespace kernelmark::bench {
namespace {

/// --weights overrides a quantization_config, unless the model's own format is among those that it lists.
Model as_swept(const Model& model, const Sweep& sweep) {
  const auto given = sweep.axes.find("weights");
  if (given == sweep.axes.end()) return model;
  const bool lists_own =
      std::ranges::any_of(given->second, [&](const std::string& format) { return is_stored_as(model, format); });
  return lists_own ? model : with_weights(model, given->second.front());
}

}  // namespace

const ModelReading& SweepModels::load(const ModelSource& source) {
  const std::string key = source.folder.string() + '\n' + source.name_or_path;
  if (const auto known = loaded_.find(key); known != loaded_.end()) return known->second;
  ModelReading reading = load_model_in_full(source, warnings_);
  for (const auto& [other_key, other] : loaded_) {
    if (other.model.name == reading.model.name && other.model != reading.model) {
      throw InputError(
          fmt::format("{}: two different models are both called '{}'; rename a file or folder, or give "
                      "one YAML file a 'name' key",
                      source.place, reading.model.name));
    }
  }
  return loaded_.emplace(key, std::move(reading)).first->second;
}

std::vector<ModelReading> SweepModels::of(const Sweep& sweep) {
  const bool all = sweep.models.empty();
  std::vector<ModelSource> sources = sweep.models;
  if (all) {
    for (const std::string& name : builtin_names("models")) sources.push_back({name, "--model"});
  }
  std::vector<ModelReading> readings;
  for (const ModelSource& source : sources) {
    ModelReading reading = load(source);
    try {
      reading.model = with_tensor_parallelism(as_swept(reading.model, sweep), sweep.tp);
    } catch (const InputError& error) {
      if (!all) throw InputError(sweep.tp_place + ": " + error.what());
      if (std::ranges::count(skipped_, error.what(), &Skip::reason) == 0)
        skipped_.push_back({reading.model.name, error.what()});
      continue;
    }
    const auto ranks = sweep.axes.find("ep");
    const bool splits_experts = ranks == sweep.axes.end() || std::ranges::count(ranks->second, "1") > 0;
    const auto warning = cut_blocks(reading.model, splits_experts);
    if (warning && std::ranges::count(warnings_, *warning) == 0) warnings_.push_back(*warning);
    readings.push_back(std::move(reading));
  }
  if (readings.empty())
    throw InputError(fmt::format("{}: no built-in model can run at tp {}", sweep.tp_place, sweep.tp));
  return readings;
}

std::vector<ModelReading> SweepModels::of(const Suite& suite) {
  std::vector<ModelReading> readings;
  for (const Sweep& sweep : suite.sweeps) {
    for (ModelReading& reading : of(sweep)) {
      if (std::ranges::count(readings, reading.model, &ModelReading::model) == 0)
        readings.push_back(std::move(reading));
    }
  }
  return readings;
}

}  // namespace kernelmark::bench
