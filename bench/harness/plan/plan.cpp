#include "bench/harness/plan/plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "bench/harness/plan/name_filter.h"
#include "bench/harness/plan/sweep_models.h"
#include "bench/model/layers.h"
#include "bench/model/text.h"

namespace kernelmark::bench {
namespace {

using Models = std::vector<std::shared_ptr<const Model>>;

bool selects(const std::vector<std::string>& names, std::string_view name) {
  return names.empty() || std::ranges::count(names, name) > 0;
}

std::vector<DType> or_default(const std::vector<DType>& dtypes, DType fallback) {
  return dtypes.empty() ? std::vector{fallback} : dtypes;
}

std::vector<LayerShape> in_selected_roles(const Sweep& sweep, std::vector<LayerShape> shapes) {
  std::erase_if(shapes, [&](const LayerShape& layer) { return !selects(sweep.roles, base_role(layer.role)); });
  return shapes;
}

std::vector<LayerShape> selected_shapes(const Sweep& sweep, const AnyOp& op, const Model& model, std::int64_t tokens) {
  if (!op.model_shapes || !selects(sweep.ops, op.name)) return {};
  if (op.one_token && std::ranges::count(sweep.tokens, 1, &TokenRange::first) == 0) return {};
  return in_selected_roles(sweep, op.model_shapes(model, op.one_token ? 1 : tokens));
}

/// An op may give shapes for only a decode step, or only a prefill.
std::int64_t most_shapes(const Sweep& sweep, const AnyOp& op, const Model& model) {
  std::int64_t most = 0;
  for (const std::int64_t tokens : {sweep.tokens.front().first, kMaxDecodeTokens, kMaxDecodeTokens + 1})
    most = std::max(most, std::ssize(selected_shapes(sweep, op, model, tokens)));
  return most;
}

std::vector<LayerShape> usual_shapes(const Sweep& sweep, const AnyOp& op, const Model& model) {
  if (!op.usual_shapes || sweep.names_tokens || !selects(sweep.ops, op.name)) return {};
  return in_selected_roles(sweep, op.usual_shapes(model));
}

using ListedValues = std::vector<std::pair<std::string, std::vector<std::string>>>;

/// The values of each axis that `given` names, checked, in the op's order of axes. An op without an axis "tokens" takes
/// it all the same, as a label.
ListedValues listed_values(const ExplicitCase& given, const AnyOp& op) {
  std::vector<Axis> axes = op.axes;
  if (std::ranges::count(axes, "tokens", &Axis::name) == 0) axes.push_back({.name = "tokens"});
  ListedValues listed;
  for (const Axis& axis : axes) {
    const auto found = std::ranges::find(given.shape, axis.name, &AxisValue::axis);
    if (found == given.shape.end()) continue;
    listed.emplace_back(axis.name,
                        located(given.place + ": " + axis.name, [&] { return parse_values(axis, found->value); }));
  }
  return listed;
}

/// How often `model` runs the case; nothing if it is none of the model's.
std::optional<std::int64_t> calls_in(const std::shared_ptr<const Model>& shared, const AnyOp& op, const Case& c) {
  const Model& model = *shared;
  std::vector<LayerShape> layers;
  if (op.model_shapes && (op.one_token ? !c.tokens : c.tokens && *c.tokens <= kMaxSize))
    layers = op.model_shapes(model, c.tokens.value_or(1));
  if (op.usual_shapes && !c.tokens) layers = op.usual_shapes(model);
  const auto agrees = [&](const AxisValue& own) {
    return c.find(own.axis) != nullptr && c.word(own.axis) == own.value;
  };
  for (const LayerShape& layer : layers) {
    Case own{.model = shared, .role = layer.role, .shape = layer.shape};
    if (op.fit_to_model) {
      for (const AxisValue& given : c.shape) {
        if (own.find(given.axis) == nullptr) own.shape.push_back(given);
      }
      op.fit_to_model(own);
    }
    if (layer.role == c.role && std::ranges::all_of(own.shape, agrees)) return layer.calls;
  }
  return std::nullopt;
}

/// Names it for the model if that runs it: as its token count implies, or else in a decode step of that batch. A name
/// does not say which of its sizes is the step's context, so each is tried.
void adopt(Case& c, const std::shared_ptr<const Model>& model, const AnyOp& op) {
  const auto adopts = [&](const std::shared_ptr<const Model>& candidate) {
    const auto calls = calls_in(candidate, op, c);
    if (calls) std::tie(c.model, c.calls) = std::pair(candidate, *calls);
    return calls.has_value();
  };
  if (adopts(model) || !c.tokens) return;
  std::set<std::int64_t> contexts = {decode_context(*model)};
  for (const Axis& axis : op.axes) {
    if (axis.words.empty() && c.size_or(axis.name, 0) > 0) contexts.insert(c.size(axis.name));
  }
  for (const std::int64_t context : contexts) {
    const auto in_step = std::make_shared<Model>(*model);
    in_step->step_context = context;
    if (adopts(in_step)) return;
  }
}

std::vector<Case> cases_for(const ExplicitCase& given, const AnyOp& op) {
  std::vector<Shape> shapes = {{}};
  for (const auto& [axis, values] : listed_values(given, op)) shapes = crossed(shapes, axis, values);
  std::vector<Case> cases;
  for (Shape& shape : shapes) {
    Case& c = cases.emplace_back(Case{.role = given.label, .shape = std::move(shape), .calls = given.calls});
    if (c.find("tokens") != nullptr) {
      c.tokens = c.size("tokens");
      if (std::ranges::count(op.axes, "tokens", &Axis::name) == 0) c.shape.pop_back();
    }
    if (given.model) adopt(c, given.model, op);
  }
  return cases;
}

/// A sweep up to a context of millions ends before sizes that would be an error if they were asked for by name.
bool any_machine_holds(const AnyOp& op, Case c, const AxisSweeps& sweeps) {
  c.dtype = DType::kFp32;
  return std::ranges::all_of(swept(c.shape, op.axes, sweeps), [&](const Shape& shape) {
    c.shape = shape;
    try {
      return op.problem(c).memory_bytes() >= 0;
    } catch (const InputError&) {
      return false;
    }
  });
}

class Planner {
 public:
  Planner(const Suite& suite, const Ops& ops, const std::string& filter, std::vector<std::string>& warnings,
          bool with_tuned)
      : suite_(suite), ops_(ops), filter_text_(filter), filter_(filter), warnings_(warnings), with_tuned_(with_tuned) {}

  Plan run() && {
    std::vector<Models> models;
    SweepModels loader(warnings_, plan_.skipped);
    for (const Sweep& sweep : suite_.sweeps) {
      models.emplace_back();
      for (const ModelReading& each : loader.of(sweep)) {
        for (Model& model : sweep.at_each_context(each.model))
          models.back().push_back(std::make_shared<const Model>(std::move(model)));
      }
      count(sweep, models.back());
    }
    for (const ExplicitCase& given : suite_.cases) {
      for (const AnyOp* op : ops_for(given)) count(given, *op);
    }

    for (std::size_t i = 0; i < models.size(); ++i) add_sweep(suite_.sweeps[i], models[i]);
    for (const ExplicitCase& given : suite_.cases) {
      for (const AnyOp* op : ops_for(given)) {
        for (const Case& c : cases_for(given, *op)) add(*op, c, given.dtypes, given.axes, given.place);
      }
    }
    if (!matched_ && !example_.empty()) {
      throw InputError(fmt::format("--benchmark_filter: {} matches no case. Names look like {}; --plan lists them",
                                   quote(filter_text_), example_));
    }
    return std::move(plan_);
  }

 private:
  [[nodiscard]] Ops ops_for(const ExplicitCase& given) const {
    Ops ops = ops_;
    std::erase_if(ops,
                  [&](const AnyOp* op) { return !selects(given.ops, op->name) || !has_axes(given.shape, op->axes); });
    return ops;
  }

  // Counting comes before any expansion, so that a sweep too large is refused at once.
  void count(const Sweep& sweep, const Models& models) {
    for (const AnyOp* op : ops_) {
      const auto each =
          static_cast<double>(std::max<std::size_t>(1, sweep.dtypes.size()) * swept({}, op->axes, sweep.axes).size());
      count_cases(*op, static_cast<double>(op->fixed_shapes.size()) * each);
      for (const auto& model : models) {
        const std::int64_t shapes = most_shapes(sweep, *op, *model) * (op->one_token ? 1 : sweep.token_count());
        count_cases(*op, static_cast<double>(shapes + std::ssize(usual_shapes(sweep, *op, *model))) * each);
      }
    }
  }

  void count(const ExplicitCase& given, const AnyOp& op) {
    auto cases = static_cast<double>(std::max<std::size_t>(1, given.dtypes.size()) *
                                     swept(given.shape, op.axes, given.axes).size());
    for (const auto& [axis, values] : listed_values(given, op)) cases *= static_cast<double>(values.size());
    count_cases(op, cases);
  }

  void count_cases(const AnyOp& op, double cases) {
    const auto runs_here = [&](const AnyImplementation& each) { return each.runs_on(suite_.settings.on_gpu()); };
    counted_rows_ += cases * std::max(1.0, static_cast<double>(std::ranges::count_if(op.implementations, runs_here)));
    if (counted_rows_ > kMaxCases) {
      throw InputError(
          fmt::format("the suite {} with these flags makes more than the limit of {} cases, counting "
                      "each implementation; narrow --model, --tokens, --case or --dtype",
                      quote(suite_.name), kMaxCases));
    }
  }

  void add_sweep(const Sweep& sweep, const Models& models) {
    for (const AnyOp* op : ops_) {
      if (selects(sweep.ops, op->name) && sweep.roles.empty()) {
        for (const Shape& shape : op->fixed_shapes) add(*op, {.shape = shape}, sweep.dtypes, sweep.axes, op->name);
      }
      for (const auto& model : models) {
        add_gaps(sweep, *op, *model);
        add_model(sweep, *op, model);
        if (sweep.is_brief(*model)) continue;
        for (const LayerShape& layer : usual_shapes(sweep, *op, *model))
          add(*op, {model, layer.role, model->dtype, {}, layer.shape, layer.calls}, sweep.dtypes, sweep.axes,
              model->name);
      }
    }
  }

  void add_gaps(const Sweep& sweep, const AnyOp& op, const Model& model) {
    if (!op.model_gaps || !selects(sweep.ops, op.name)) return;
    for (const LayerGap& gap : op.model_gaps(model)) {
      const std::string name = fmt::format("{}/{}/{}", op.name, model.name, gap.role);
      if (selects(sweep.roles, base_role(gap.role)) && filter_.passes(name) && names_.insert(name).second) {
        plan_.skipped.push_back({name, gap.reason});
        matched_ = true;
      }
    }
  }

  /// A role's cases stand together, by rising place in the token sweep.
  void add_model(const Sweep& sweep, const AnyOp& op, const std::shared_ptr<const Model>& model) {
    if (most_shapes(sweep, op, *model) == 0) return;
    std::vector<Case> cases;
    for (const TokenRange& range :
         op.one_token || sweep.is_brief(*model) ? std::vector<TokenRange>{{{1, 1}}} : sweep.tokens) {
      for (std::int64_t tokens = range.first; tokens <= range.last_for(*model); tokens = range.after(tokens)) {
        for (LayerShape& layer : selected_shapes(sweep, op, *model, tokens)) {
          Case c{model, std::move(layer.role), model->dtype, tokens, std::move(layer.shape), layer.calls};
          if (op.one_token) c.tokens.reset();
          if (!range.to_context || any_machine_holds(op, c, sweep.axes)) cases.push_back(std::move(c));
        }
      }
    }
    std::ranges::stable_sort(cases, {}, [&](const Case& c) { return std::ranges::find(op.roles, base_role(c.role)); });
    for (const Case& c : cases) add(op, c, sweep.dtypes, sweep.axes, model->name);
  }

  void add(const AnyOp& op, Case c, const std::vector<DType>& dtypes, const AxisSweeps& sweeps,
           const std::string& place) {
    const std::vector<Shape> shapes = swept(c.shape, op.axes, sweeps, c.model.get());
    for (const DType dtype : or_default(dtypes, c.dtype)) {
      for (const Shape& shape : shapes) {
        c.dtype = dtype;
        c.shape = shape;
        if (c.model && op.fit_to_model) op.fit_to_model(c);
        const std::string name = fmt::format("{}/{}{}", op.name, c.name(), suite_.settings.name_suffix());
        if (c.model && c.model->step_context && c.tokens)
          plan_.decode_steps.insert({c.model->name, *c.model->step_context, *c.tokens});
        if (!names_.insert(name).second) continue;
        located(place, [&] { return op.problem(c).memory_bytes(); });
        add_rows(op, std::make_shared<const Case>(c), name);
      }
    }
  }

  void add_rows(const AnyOp& op, const std::shared_ptr<const Case>& c, const std::string& case_name) {
    const bool has_reference =
        !op.has_costly_reference || std::ranges::any_of(op.references, [&](const std::string& name) {
          return filter_.passes(case_name + "/" + name);
        });
    for (std::size_t i = 0; i < op.implementations.size(); ++i) {
      const AnyImplementation& implementation = op.implementations[i];
      if (!implementation.runs_on(suite_.settings.on_gpu())) continue;
      if (implementation.applies && !implementation.applies(*c)) continue;
      add_row({case_name + "/" + implementation.name, &op, c, i, /*tuned=*/false, {}, has_reference});
      if (!with_tuned_ || !implementation.configs) continue;
      const std::string tuned = implementation.tuned_name();
      if (std::ranges::count(op.implementations, tuned, &AnyImplementation::name) > 0)
        throw InputError(fmt::format("{} cannot be tuned beside an implementation called '{}'", op.name, tuned));
      add_row({fmt::format("{}/{}", case_name, tuned), &op, c, i, /*tuned=*/true, {}, has_reference});
    }
  }

  void add_row(PlannedRow row) {
    if (example_.empty()) example_ = row.name;
    if (!filter_.passes(row.name)) return;
    matched_ = true;
    if (const Refusal refusal = row.implementation().refusal(*row.c)) {
      plan_.skipped.push_back({std::move(row.name), *refusal});
    } else {
      plan_.rows.push_back(std::move(row));
    }
  }

  const Suite& suite_;
  const Ops& ops_;
  std::string filter_text_;
  NameFilter filter_;
  std::vector<std::string>& warnings_;
  bool with_tuned_;
  std::unordered_set<std::string> names_;
  double counted_rows_ = 0;
  std::string example_;
  bool matched_ = false;
  Plan plan_;
};

}  // namespace

std::int64_t PlannedRow::memory_bytes() const {
  Problem problem = op->problem(*c);
  for (const Operand& own : implementation().own_operands_for(*c)) problem.operands[problem.index_of(own.name)] = own;
  return problem.memory_bytes() + implementation().workspace_bytes(*c);
}

void Plan::narrow_to(const Shard& part) {
  const auto case_of = [](const auto& row) { return row.name.substr(0, row.name.rfind('/')); };
  std::vector<std::string> cases;
  for (const PlannedRow& row : rows) {
    if (cases.empty() || cases.back() != case_of(row)) cases.push_back(case_of(row));
  }
  const std::vector<bool> share = part.share_of(cases);
  std::unordered_map<std::string_view, bool> kept;
  for (std::size_t i = 0; i < cases.size(); ++i) kept[cases[i]] = share[i];

  // What is skipped whole costs no time, and is the first shard's to report.
  const auto elsewhere = [&](const auto& row) {
    const auto found = kept.find(case_of(row));
    return found == kept.end() ? part.number != 1 : !found->second;
  };
  std::erase_if(rows, elsewhere);
  std::erase_if(skipped, elsewhere);
  shard = part;
}

Plan make_plan(const Suite& suite, const Ops& ops, const std::string& filter, std::vector<std::string>& warnings,
               bool with_tuned) {
  return Planner(suite, ops, filter, warnings, with_tuned).run();
}

}  // namespace kernelmark::bench
