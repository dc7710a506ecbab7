#include "bench/harness/plan/overrides.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "bench/harness/plan/row_name.h"
#include "bench/model/builtin.h"
#include "bench/model/layers.h"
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
  return models;
}

/// Makes a suite's cases from --case.
class CaseFlags {
 public:
  CaseFlags(Suite& suite, std::vector<ModelSource> models, const Ops& ops, std::vector<std::string>& warnings)
      : suite_(suite),
        models_(std::move(models)),
        own_ops_(catalog_of(ops)),
        all_ops_(full_catalog(ops)),
        warnings_(warnings) {}

  void add(const std::string& text) {
    const std::string place = "--case=" + quote(text);
    const std::optional<RowName> row = located(place, [&] { return RowName::parse(text); });
    ExplicitCase c = parse_explicit_case(row ? row->shape : text, place);
    c.dtypes = row ? std::vector{row->dtype} : suite_.defaults.dtypes;
    if (row) {
      c.ops = {row->op};
      located(place, [&] { require_own_op(row->op); });
      located(place, [&] { take_settings(*row); });
      c.model = model_of(*row, place);
    } else {
      c.axes = suite_.defaults.axes;
    }
    located(place, [&] { require_own_shape(c); });
    suite_.cases.push_back(std::move(c));
  }

  /// Those of --model that are not merely where a row's model is.
  [[nodiscard]] std::vector<ModelSource> models_to_sweep() const {
    std::vector<ModelSource> models = models_;
    std::erase_if(
        models, [&](const ModelSource& source) { return std::ranges::count(used_by_rows_, source.name_or_path) > 0; });
    return models;
  }

 private:
  void require_own_op(const std::string& op) const {
    if (std::ranges::count(own_ops_, op, &CatalogEntry::op) > 0) return;
    const auto other = std::ranges::find(all_ops_, op, &CatalogEntry::op);
    if (other != all_ops_.end()) throw InputError(fmt::format("{} is an op of {}", op, other->program));
    std::vector<std::string> valid;
    for (const CatalogEntry& entry : own_ops_) valid.push_back(entry.op);
    throw InputError(unknown_name("op", op, valid));
  }

  void require_own_shape(const ExplicitCase& c) const {
    try {
      require_known_axes(c.shape, candidates(own_ops_, c.ops));
    } catch (const InputError& error) {
      const std::string others = programs_that_take(c.shape, candidates(all_ops_, c.ops));
      throw InputError(error.what() + (others.empty() ? "" : "; it is a shape for " + others));
    }
  }

  void take_settings(const RowName& row) {
    if (settings_ && *settings_ != row.settings)
      throw InputError("its settings differ from an earlier --case's, and settings hold for a whole run");
    settings_ = row.settings;
    for (const auto& [key, value] : row.settings) suite_.settings.set(key, value);
  }

  std::shared_ptr<const Model> model_of(const RowName& row, const std::string& place) {
    if (row.model == Case().model_name()) return nullptr;
    std::vector<ModelSource> sources = models_;
    if (builtin_document("models", row.model)) sources.push_back({row.model, place});
    for (const ModelSource& source : sources) {
      if (source.name_or_path == "all") continue;
      std::vector<std::string> warnings;
      const Model model = load_model(source, warnings);
      if (model.name != row.model) continue;
      warnings_.insert(warnings_.end(), warnings.begin(), warnings.end());
      used_by_rows_.push_back(source.name_or_path);
      return std::make_shared<const Model>(located(place, [&] { return with_tensor_parallelism(model, row.tp); }));
    }
    warnings_.push_back(
        fmt::format("{}: it runs as an explicit shape, since no --model is called {}", place, quote(row.model)));
    return nullptr;
  }

  Suite& suite_;
  std::vector<ModelSource> models_;
  Catalog own_ops_;
  Catalog all_ops_;
  std::vector<std::string>& warnings_;
  std::vector<std::string> used_by_rows_;
  std::optional<std::map<std::string, std::string>> settings_;
};

void apply_sweep_flags(Suite& suite, const Flags& flags, const Catalog& catalog, std::vector<std::string>& warnings) {
  located("--tokens", [&] { require_one_kind_of_step([&](const char* key) { return flags.sweep.contains(key); }); });
  for (const auto& [key, text] : flags.sweep) {
    suite.defaults.set(key, text, "--" + key, catalog);
    for (Sweep& sweep : suite.sweeps) sweep.set(key, text, "--" + key, catalog);
    if (key == "dtype") {
      for (ExplicitCase& c : suite.cases) c.dtypes = suite.defaults.dtypes;
    } else if (suite.defaults.axes.contains(key)) {
      for (ExplicitCase& c : suite.cases) c.axes[key] = suite.defaults.axes[key];
    } else if (suite.sweeps.empty()) {
      warnings.push_back("--" + key + " has no effect: this run holds only explicit shapes");
    }
  }
}

/// A suite is shared, so most of it may be other programs'. These entries look meant for this one, and give it nothing.
void warn_of_idle_entries(const Suite& suite, const Ops& ops, std::vector<std::string>& warnings) {
  constexpr int kMostNamed = 5;
  const Catalog own = catalog_of(ops);
  const Catalog all = full_catalog(ops);
  int idle = 0;
  for (const ExplicitCase& c : suite.cases) {
    const Catalog here = candidates(own, c.ops);
    const auto takes_it = [&](const CatalogEntry& entry) { return has_axes(c.shape, entry.axes); };
    if (here.empty() || std::ranges::any_of(here, takes_it) || ++idle > kMostNamed) continue;
    warnings.push_back(fmt::format("{}: no op of this program takes {}; it is a shape for {}", c.place, quote(c.text),
                                   programs_that_take(c.shape, candidates(all, c.ops))));
  }
  if (idle > kMostNamed)
    warnings.push_back(
        fmt::format("nor {} more of the suite's shapes; `ops` says whose a shape is", idle - kMostNamed));

  for (const Sweep& sweep : suite.sweeps) {
    const auto has_a_role = [&](const CatalogEntry& entry) {
      return std::ranges::find_first_of(entry.roles, sweep.roles) != entry.roles.end();
    };
    if (sweep.roles.empty() || candidates(own, sweep.ops).empty() ||
        std::ranges::any_of(candidates(all, sweep.ops), has_a_role))
      continue;
    warnings.push_back(fmt::format("the suite {} has an empty sweep: no role of {} is among {}", quote(suite.name),
                                   fmt::join(sweep.ops, ", "), fmt::join(sweep.roles, ", ")));
  }
}

}  // namespace

Suite suite_from_flags(const Flags& flags, const Ops& ops, std::vector<std::string>& warnings) {
  const Catalog catalog = full_catalog(ops);
  Suite suite = load_suite(flags.suite, catalog);
  std::vector<ModelSource> models = models_from_flags(flags);
  suite.add_input_files(models);
  if (!flags.cases.empty()) {
    suite.cases.clear();
    CaseFlags cases(suite, models, ops, warnings);
    for (const std::string& text : flags.cases) cases.add(text);
    models = cases.models_to_sweep();
    if (models.empty()) suite.sweeps.clear();
  }
  if (!models.empty()) {
    if (models.size() == 1 && models.front().name_or_path == "all") models.clear();
    if (suite.sweeps.empty()) suite.sweeps.push_back(suite.defaults);
    for (Sweep& sweep : suite.sweeps) {
      sweep.models = models;
      sweep.brief.clear();
    }
  }
  for (const auto& setting : flags.settings) {
    located("--" + setting.first, [&] { suite.settings.set(setting.first, setting.second); });
  }
  apply_sweep_flags(suite, flags, catalog, warnings);
  warn_of_idle_entries(suite, ops, warnings);
  return suite;
}

}  // namespace kernelmark::bench
