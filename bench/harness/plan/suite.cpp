#include "bench/harness/plan/suite.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "bench/model/builtin.h"
#include "bench/model/layers.h"
#include "bench/model/text.h"

namespace kernelmark::bench {
namespace {

namespace fs = std::filesystem;

/// A Range, or "1024..context:doubling".
TokenRange parse_token_range(const std::string& text) {
  const std::size_t context = lowercase(text).find("..context");
  const std::string rest = context == std::string::npos ? "" : lowercase(text.substr(context));
  if (rest == "..context")
    throw InputError(fmt::format("a range up to the context doubles: write {}", quote(text + ":doubling")));
  if (rest != "..context:doubling") return {Range::parse(text, 1, kMaxSize)};
  return {{.first = parse_size(text.substr(0, context)), .last = kMaxSize, .doubling = true}, /*to_context=*/true};
}

std::int64_t count_of(const std::vector<TokenRange>& ranges) {
  std::int64_t count = 0;
  for (const TokenRange& range : ranges) count += range.count();
  return count;
}

std::vector<TokenRange> parse_token_ranges(const std::string& text, std::int64_t limit, std::string_view of_what) {
  std::vector<TokenRange> ranges;
  for (const std::string& item : split_numbers(text)) ranges.push_back(parse_token_range(item));
  if (count_of(ranges) > limit) throw InputError(fmt::format("more than the limit of {} {}", limit, of_what));
  return ranges;
}

std::vector<std::string> with_swept_axes(std::vector<std::string> keys, const Catalog& catalog) {
  for (const Axis& axis : swept_axes(catalog)) keys.push_back(axis.name);
  return keys;
}

std::vector<const Node*> some_items(const Node& list) {
  if (list.items().empty()) list.fail("the list is empty");
  return list.items();
}

/// A YAML list, or one value, as a flag would spell it.
std::string as_flag(const Node& list) {
  std::vector<std::string> items;
  for (const Node* item : some_items(list)) items.push_back(item->scalar());
  return fmt::format("{}", fmt::join(items, ","));
}

class SuiteReader {
 public:
  SuiteReader(fs::path folder, const Catalog& catalog) : folder_(std::move(folder)), catalog_(catalog) {
    for (const CatalogEntry& entry : catalog) {
      if (std::ranges::count(ops_, entry.op) == 0) ops_.push_back(entry.op);
      for (const std::string& role : entry.roles) {
        if (std::ranges::count(roles_, role) == 0) roles_.push_back(role);
      }
    }
  }

  [[nodiscard]] Sweep read_sweep(const Node& map, Sweep sweep) const {
    located(map.place(), [&] { require_one_kind_of_step([&](const char* key) { return map.find(key) != nullptr; }); });
    for (const std::string& key : with_swept_axes({"tokens", "batch", "context", "tp", "dtype"}, catalog_)) {
      if (const Node* node = map.find(key)) sweep.set(key, as_flag(*node), node->place(), catalog_);
    }
    if (const Node* models = map.find("models")) sweep.models = read_models(*models);
    if (const Node* ops = map.find("ops")) sweep.ops = read_names(*ops, "op", ops_);
    if (const Node* roles = map.find("roles")) sweep.roles = read_names(*roles, "role", roles_);
    if (const Node* brief = map.find("brief")) sweep.brief = read_names(*brief, "model", builtin_names("models"));
    return sweep;
  }

  /// A shape, or a map that gives shapes their own ops, dtype, calls and swept axes.
  [[nodiscard]] std::vector<ExplicitCase> read_cases(const Node& entry, const Sweep& defaults) const {
    if (entry.kind != Node::Kind::kMap) return {make_case(entry.scalar(), entry, defaults)};
    entry.allow_only(with_swept_axes({"shapes", "ops", "dtype", "calls"}, catalog_));
    const Sweep own = read_sweep(entry, defaults);
    if (entry.find("shapes") == nullptr && entry.find("ops") != nullptr) return {make_case("case", entry, own)};
    std::vector<ExplicitCase> cases;
    for (const Node* shape : some_items(entry.require("shapes")))
      cases.push_back(make_case(shape->scalar(), *shape, own));
    if (const Node* calls = entry.find("calls")) {
      const std::int64_t count = calls->parse(parse_count);
      for (ExplicitCase& c : cases) c.calls = count;
    }
    return cases;
  }

 private:
  static std::vector<std::string> read_names(const Node& list, std::string_view what,
                                             const std::vector<std::string>& valid) {
    std::vector<std::string> names;
    for (const Node* item : some_items(list)) {
      names.push_back(valid[item->parse([&](const std::string& text) { return parse_word(what, text, valid); })]);
    }
    return names;
  }

  [[nodiscard]] std::vector<ModelSource> read_models(const Node& list) const {
    std::vector<ModelSource> models;
    for (const Node* item : some_items(list)) models.push_back({item->scalar(), item->place(), folder_});
    if (models.size() == 1 && lowercase(models.front().name_or_path) == "all") models.clear();
    return models;
  }

  [[nodiscard]] ExplicitCase make_case(const std::string& text, const Node& node, const Sweep& scope) const {
    ExplicitCase c = parse_explicit_case(text, node.place());
    c.dtypes = scope.dtypes;
    c.ops = scope.ops;
    c.axes = scope.axes;
    located(c.place, [&] { require_known_axes(c.shape, candidates(catalog_, c.ops)); });
    return c;
  }

  fs::path folder_;
  const Catalog& catalog_;
  std::vector<std::string> ops_;
  std::vector<std::string> roles_;
};

}  // namespace

void Sweep::set(std::string_view key, const std::string& text, const std::string& place, const Catalog& catalog) {
  located(place, [&] {
    if (key == "tp") {
      tp = parse_size(text);
      tp_place = place;
    } else if (key == "dtype") {
      dtypes.clear();
      for (const std::string& item : split(text, ',')) dtypes.push_back(parse_dtype(item));
    } else if (key == "tokens" || key == "batch") {
      names_tokens = true;
      tokens = parse_token_ranges(text, kMaxCases, "cases");
      contexts = key == "batch" ? std::optional(contexts.value_or(std::vector<TokenRange>())) : std::nullopt;
    } else if (key == "context") {
      constexpr std::int64_t kMostContexts = 1000;
      if (!contexts) tokens = {{{1, 1}}, {{16, 16}}, {{128, 128}}};
      names_tokens = true;
      contexts = parse_token_ranges(text, kMostContexts, "contexts");
    } else {
      for (const Axis& axis : swept_axes(catalog)) {
        if (axis.name == key) axes[axis.name] = parse_values(axis, text);
      }
    }
  });
}

bool Sweep::is_brief(const Model& model) const { return !names_tokens && std::ranges::count(brief, model.name) > 0; }

std::int64_t Sweep::token_count() const { return count_of(tokens); }

std::vector<Model> Sweep::at_each_context(const Model& model) const {
  if (!contexts) return {model};
  std::vector<Model> models;
  if (contexts->empty()) models.emplace_back(model).step_context = decode_context(model);
  for (const TokenRange& range : *contexts) {
    for (std::int64_t context = range.first; context <= range.last_for(model); context = range.after(context))
      models.emplace_back(model).step_context = context;
  }
  return models;
}

void require_one_kind_of_step(const std::function<bool(const char* key)>& is_given) {
  if (is_given("tokens") && (is_given("batch") || is_given("context")))
    throw InputError("tokens cannot stand beside batch or context: in a decode step, batch is the token count");
}

void Suite::add_input_files(const std::vector<ModelSource>& models) {
  for (const ModelSource& model : models) {
    if (const auto file = model_file(model)) input_files.push_back({model.place, *file});
  }
}

ExplicitCase parse_explicit_case(std::string_view text, const std::string& place) {
  ExplicitCase c{.place = place, .text = std::string(text)};
  const std::vector<std::string> parts = split(text, '/');
  located(place, [&] {
    for (const std::string& part : parts) {
      const std::size_t colon = part.find(':');
      if (colon == std::string::npos && &part == &parts.front() && !part.empty()) {
        c.label = name_part(part);
        continue;
      }
      if (colon == std::string::npos) throw InputError(fmt::format("expected axis:value, not {}", quote(part)));
      const std::string axis = lowercase(trim(part.substr(0, colon)));
      if (std::ranges::count(c.shape, axis, &AxisValue::axis) > 0) {
        throw InputError(fmt::format("the axis {} appears twice", quote(axis)));
      }
      c.shape.emplace_back(axis, part.substr(colon + 1));
    }
  });
  return c;
}

Suite read_suite(const Node& root, const fs::path& folder, const Catalog& catalog) {
  const std::vector<std::string> sweep_keys =
      with_swept_axes({"models", "tokens", "batch", "context", "tp", "dtype", "ops", "roles", "brief"}, catalog);
  const std::vector<std::string> setting_keys = {"cache", "timer", "power", "pdl", "seed", "check"};
  std::vector<std::string> keys = {"version", "description", "sweeps", "cases"};
  keys.insert(keys.end(), sweep_keys.begin(), sweep_keys.end());
  keys.insert(keys.end(), setting_keys.begin(), setting_keys.end());
  check_format_version(root);
  root.allow_only(keys);

  Suite suite;
  for (const std::string& key : setting_keys) {
    if (const Node* node = root.find(key)) node->parse([&](const std::string& text) { suite.settings.set(key, text); });
  }
  const SuiteReader reader(folder, catalog);
  suite.defaults = reader.read_sweep(root, {});
  suite.add_input_files(suite.defaults.models);
  const Node* cases = root.find("cases");
  if (const Node* sweeps = root.find("sweeps")) {
    for (const Node* sweep : sweeps->items()) {
      sweep->allow_only(sweep_keys);
      suite.sweeps.push_back(reader.read_sweep(*sweep, suite.defaults));
      if (sweep->find("models") != nullptr) suite.add_input_files(suite.sweeps.back().models);
    }
  } else if (cases == nullptr || root.find("models") != nullptr || suite.defaults.names_tokens) {
    suite.sweeps.push_back(suite.defaults);
  }
  if (cases != nullptr) {
    for (const Node* entry : cases->items()) {
      std::ranges::move(reader.read_cases(*entry, suite.defaults), std::back_inserter(suite.cases));
    }
  }
  return suite;
}

Suite load_suite(const std::string& name_or_path, const Catalog& catalog) {
  const fs::path path = user_path(name_or_path);
  const auto builtin = builtin_document("suites", name_or_path);
  std::error_code ignored;
  if (!builtin && !fs::exists(path, ignored)) {
    throw InputError("--suite: no such file, and an " + unknown_name("suite", name_or_path, builtin_names("suites")));
  }
  Suite suite = read_suite(builtin ? *builtin : read_document(path), path.parent_path(), catalog);
  suite.name = name_or_path;
  if (!builtin) suite.input_files.push_back({"--suite", path});
  return suite;
}

}  // namespace kernelmark::bench
