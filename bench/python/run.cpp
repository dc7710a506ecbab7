// A whole run, as a program's main() makes it.
#include <algorithm>
#include <deque>
#include <nlohmann/json.hpp>

#include "bench/harness/embedding.h"
#include "bench/harness/plan/catalog.h"
#include "bench/harness/report/case_json.h"
#include "bench/model/input_error.h"
#include "bench/python/bindings.h"

namespace kernelmark::python {
namespace {

using bench::AnyOp;
using bench::Json;

using Texts = std::vector<std::string>;

/// See Hooks in _core.pyi.
bench::Embedding embedding_of(const nb::object& hooks) {
  bench::Embedding embedding;
  using Files = std::vector<std::pair<std::string, std::string>>;
  for (const auto& [place, path] : nb::cast<Files>(hooks.attr("input_files")))
    embedding.input_files.push_back({place, path});
  embedding.context = nb::cast<std::string>(hooks.attr("context"));
  using Yardsticks = std::map<std::string, std::pair<double, double>>;
  for (const auto& [name, seconds] : nb::cast<Yardsticks>(hooks.attr("yardsticks")))
    embedding.yardsticks[name] = {seconds.first, seconds.second};
  embedding.after_plan = [hooks] { in_python(hooks.attr("after_plan")); };
  embedding.after_case = [hooks] { in_python(hooks.attr("after_case")); };
  embedding.on_console_row = [hooks](const bench::Row& row) {
    if (row.type == bench::Row::Type::kCheck || (!row.aggregate.empty() && row.aggregate != "median")) return;
    in_python([&] { hooks.attr("on_row")(row.name, row.real_seconds, row.error); });
  };
  return embedding;
}

/// Rows for the cases of a stored --plan. Each case has an op of its own, whose problem is the plan's.
class StoredPlan {
 public:
  void add(const AnyOp& builtin, const std::string& name, const std::string& text,
           const std::vector<nb::object>& implementations) {
    AnyOp& op = ops_.emplace_back(builtin);
    const auto c = bench::located(name, [&] { return restore(op, text); });
    for (const nb::object& implementation : implementations) {
      add_implementation(op, implementation);
      const bench::AnyImplementation& added = op.implementations.back();
      if (const bench::Refusal refusal = added.refusal(*c)) {
        skip(name + "/" + added.name, *refusal);
      } else {
        plan_.rows.push_back({name + "/" + added.name, &op, c, op.implementations.size() - 1});
      }
    }
  }

  void skip(const std::string& name, const std::string& reason) { plan_.skipped.push_back({name, reason}); }

  [[nodiscard]] const bench::Plan& plan() const { return plan_; }

 private:
  static std::shared_ptr<const bench::Case> restore(AnyOp& op, const std::string& text) {
    try {
      Json described = Json::parse(text);
      const bench::Case c = bench::read_case(op, described);
      bench::require_known_axes(c.shape, bench::catalog_of({&op}));
      const bench::Problem usual = op.problem(c);
      // What a generator makes cannot be stored. Where the plan describes the same, it serves.
      const Json own = bench::describe_case(op, c).at("operands");
      std::vector<std::size_t> generated;
      for (std::size_t i = 0; i < std::min(own.size(), described.at("operands").size()); ++i) {
        Json& values = described.at("operands").at(i).at("values");
        if (!usual.operands[i].generator || values != own.at(i).at("values")) continue;
        values = {{"kind", "uniform"}};
        generated.push_back(i);
      }
      bench::Problem stored = bench::read_problem(described);
      for (const std::size_t i : generated) stored.operands[i].generator = usual.operands[i].generator;
      // A model sets only values and parameters. Other sizes would send the op's check out of bounds.
      const auto layout = [](const bench::Operand& o) {
        return std::tie(o.name, o.kind, o.dtype, o.rows, o.cols, o.given);
      };
      if (!std::ranges::equal(stored.operands, usual.operands, {}, layout, layout))
        throw bench::InputError("its operands are not those that this release gives its shape");
      stored.factors = usual.factors;
      op.problem = [stored](const bench::Case&) { return stored; };
      return std::make_shared<const bench::Case>(c);
    } catch (const Json::exception& error) {
      throw bench::InputError(error.what());
    }
  }

  std::deque<AnyOp> ops_;
  bench::Plan plan_;
};

int run(const std::string& executable, const Texts& arguments, const bench::Ops& ops, const nb::object& hooks,
        const StoredPlan* stored) {
  bench::Embedding embedding = embedding_of(hooks);
  if (stored != nullptr) embedding.plan = stored->plan();
  return bench::run_program(executable, arguments, ops, embedding);
}

}  // namespace

void bind_run(nb::module_& module) {
  nb::class_<StoredPlan>(module, "StoredPlan")
      .def(nb::init<>())
      .def("add", &StoredPlan::add)
      .def("skip", &StoredPlan::skip);
  module.def("run", run, nb::arg("executable"), nb::arg("arguments"), nb::arg("ops"), nb::arg("hooks"),
             nb::arg("stored").none() = nb::none());
}

}  // namespace kernelmark::python
