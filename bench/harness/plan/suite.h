// What to run, for all programs: sweeps over models, explicit cases, and settings. docs/configs.md gives the format.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "bench/harness/case.h"
#include "bench/harness/plan/axis_values.h"
#include "bench/harness/plan/catalog.h"
#include "bench/harness/plan/swept_axes.h"
#include "bench/harness/settings.h"
#include "bench/model/document.h"
#include "bench/model/model_source.h"

namespace kernelmark::bench {

/// Token counts.
struct TokenRange : Range {
  /// What a model whose config gives no context is taken to have.
  static constexpr std::int64_t kUsualContext = 1 << 17;

  bool to_context = false;  ///< It ends with the model's context. Only with `doubling`.

  [[nodiscard]] std::int64_t last_for(const Model& model) const {
    return to_context ? model.max_context.value_or(kUsualContext) : last;
  }
};

struct Sweep {
  std::vector<ModelSource> models{};  ///< Empty: every built-in model that can run at `tp`.
  std::vector<TokenRange> tokens = {{{1, 1}}, {{16, 16}}, {{128, 128}}, {{1024, 1024}}, {{4096, 4096}}};
  std::int64_t tp = 1;
  std::string tp_place{};
  std::vector<DType> dtypes{};       ///< Empty: each model's own.
  std::vector<std::string> ops{};    ///< Empty: all.
  std::vector<std::string> roles{};  ///< Empty: all.
  AxisSweeps axes{};
  bool names_tokens = false;
  std::vector<std::string> brief{};  ///< Built-in models that run at one token only, unless `tokens` are named.
  /// If set, `tokens` are the batches of decode steps at these contexts, or if there are none at each model's usual
  /// one.
  std::optional<std::vector<TokenRange>> contexts{};

  [[nodiscard]] bool is_brief(const Model& model) const;

  /// Sets tokens, batch, context, tp, dtype or a swept axis, from a flag or a file at `place`. Lists are separated by
  /// commas.
  void set(std::string_view key, const std::string& text, const std::string& place, const Catalog& catalog);

  /// At most, for any model.
  [[nodiscard]] std::int64_t token_count() const;

  /// The model as each of the sweep's contexts has it; without any, itself.
  [[nodiscard]] std::vector<Model> at_each_context(const Model& model) const;
};

/// Of one command line, or one map of a suite. Throws an InputError if `tokens` stand beside `batch` or `context`.
void require_one_kind_of_step(const std::function<bool(const char* key)>& is_given);

struct ExplicitCase {
  std::string place;
  std::string label = "case";
  Shape shape{};                   ///< As written, with lists and ranges; each op checks the values.
  std::vector<DType> dtypes{};     ///< Empty: bf16.
  std::vector<std::string> ops{};  ///< Empty: all that have these axes.
  AxisSweeps axes{};
  std::string text{};
  std::shared_ptr<const Model> model{};  ///< Of a row's name. The cases that the model really has are named for it.
  std::int64_t calls = 0;
};

/// "[LABEL/]rows:1,16/cols:769"
ExplicitCase parse_explicit_case(std::string_view text, const std::string& place);

struct InputFile {
  std::string place;  ///< What names it.
  std::filesystem::path path;
};

struct Suite {
  std::string name;
  Settings settings;
  Sweep defaults;  ///< The top-level keys, which every sweep starts from.
  std::vector<Sweep> sweeps;
  std::vector<ExplicitCase> cases;
  std::vector<InputFile> input_files;  ///< Its own, and of every model that it or a flag names.

  void add_input_files(const std::vector<ModelSource>& models);
};

/// Relative paths of models start from `folder`.
Suite read_suite(const Node& root, const std::filesystem::path& folder, const Catalog& catalog);

/// A built-in suite or a file.
Suite load_suite(const std::string& name_or_path, const Catalog& catalog);

}  // namespace kernelmark::bench
