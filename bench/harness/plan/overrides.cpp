#include "bench/harness/plan/overrides.h"

#include "bench/model/text.h"

namespace kernelmark::bench {
namespace {

std::vector<ModelSource> models_from_flags(const Flags& flags) {
  std::vector<ModelSource> models;
  for (const std::string& text : flags.models) {
    std::error_code ignored;
    const bool is_path = std::filesystem::exists(user_path(text), ignored);
    for (const std::string& name : is_path ? std::vector{text} : split(text, ',')) models.push_back({name, "--model"});
  }
  if (models.size() == 1 && models.front().name_or_path == "all") models.clear();
  return models;
}

void replace_cases(Suite& suite, const Flags& flags, const Ops& ops) {
  Catalog catalog = catalog_of(ops);
  std::erase_if(catalog, [](const CatalogEntry& entry) { return entry.axes.empty(); });
  suite.cases.clear();
  for (const std::string& text : flags.cases) {
    ExplicitCase c = parse_explicit_case(text, "--case=" + quote(text));
    c.dtypes = suite.defaults.dtypes;
    c.axes = suite.defaults.axes;
    located(c.place, [&] { require_known_axes(c.shape, catalog); });
    suite.cases.push_back(std::move(c));
  }
  if (flags.models.empty()) suite.sweeps.clear();
}

}  // namespace

Suite suite_from_flags(const Flags& flags, const Ops& ops, std::vector<std::string>& warnings) {
  Suite suite = load_suite(flags.suite, full_catalog(ops));
  for (const auto& setting : flags.settings) {
    located("--" + setting.first, [&] { suite.settings.set(setting.first, setting.second); });
  }
  if (!flags.cases.empty()) replace_cases(suite, flags, ops);
  if (!flags.models.empty()) {
    if (suite.sweeps.empty()) suite.sweeps.push_back(suite.defaults);
    for (Sweep& sweep : suite.sweeps) sweep.models = models_from_flags(flags);
  }
  for (const auto& [key, text] : flags.sweep) {
    suite.defaults.set(key, text, "--" + key);
    for (Sweep& sweep : suite.sweeps) sweep.set(key, text, "--" + key);
    if (key == "dtype") {
      for (ExplicitCase& c : suite.cases) c.dtypes = suite.defaults.dtypes;
    } else if (find_swept_axis(key) != nullptr) {
      for (ExplicitCase& c : suite.cases) c.axes[key] = suite.defaults.axes[key];
    } else if (suite.sweeps.empty()) {
      warnings.push_back("--" + key + " has no effect: this run holds only explicit shapes");
    }
  }
  return suite;
}

}  // namespace kernelmark::bench
