// A Python object as an implementation of any op.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "bench/harness/report/case_json.h"
#include "bench/model/input_error.h"
#include "bench/python/bindings.h"

namespace kernelmark::python {
namespace {

using bench::Case;
using bench::OperandSet;

class PythonFramework final : public bench::Framework {
 public:
  explicit PythonFramework(nb::object launcher) : launcher_(std::move(launcher)) {}

  [[nodiscard]] bench::Call bind(const OperandSet& set) const {
    return [launch = call("bind", set)](cudaStream_t /*stream*/) {
      in_python(launch);
      return cudaSuccess;
    };
  }

  void begin_capture() override { call("begin_capture"); }
  Replay end_capture() override {
    return [replay = call("end_capture")] { in_python(replay); };
  }
  void begin_check() override { call("begin_check"); }
  void poison_outputs() override { call("poison_outputs"); }
  void end_check() override { call("end_check"); }
  void forget_values() override { call("forget_values"); }
  void poison_held_outputs() override { call("poison_held_outputs"); }
  void deliver_held_outputs() override { call("deliver_held_outputs"); }

  [[nodiscard]] std::map<std::string, double> counters() const override {
    return nb::cast<std::map<std::string, double>>(launcher_.attr("counters"));
  }

 private:
  template <class... Args>
  nb::object call(const char* method, const Args&... args) const {  // NOLINT(modernize-use-nodiscard)
    return in_python([&] { return launcher_.attr(method)(args...); });
  }

  nb::object launcher_;
};

bench::Precision precision_of(const nb::object& declared) {
  return {.roundings = nb::cast<int>(declared.attr("roundings")),
          .sums_in_output = nb::cast<int>(declared.attr("sums_in_output")),
          .term_error = nb::cast<double>(declared.attr("term_error")),
          .underflow_gain = nb::cast<double>(declared.attr("underflow_gain"))};
}

bench::Expect expect_of(const bench::AnyOp& op, const std::optional<std::string>& checked_as) {
  const auto found = std::ranges::find(op.implementations, checked_as, &bench::AnyImplementation::name);
  return found == op.implementations.end() ? bench::Expect() : found->expect;
}

}  // namespace

void add_implementation(bench::AnyOp& op, const nb::object& implementation) {
  const auto name = nb::cast<std::string>(implementation.attr("name"));
  if (std::ranges::count(op.implementations, name, &bench::AnyImplementation::name) > 0)
    throw bench::InputError("the name " + bench::quote(name) + " is taken");
  const auto refusal = nb::cast<bench::Refusal>(implementation.attr("refusal"));
  const auto described = [spec = bench::OpSpec(op)](const Case& c) { return bench::describe_case(spec, c).dump(); };
  const auto launchers = [=](const Case& c, const OperandSet& sample, bool /*on_gpu*/) {
    const auto framework = std::make_shared<PythonFramework>(
        in_python([&] { return implementation.attr("prepare")(described(c), sample); }));
    const auto bind = [framework](const OperandSet& set) { return framework->bind(set); };
    return std::vector<bench::Launcher>{
        {.label = "",
         .bind = bind,
         .framework = framework,
         .prepares_from_values = nb::cast<bool>(implementation.attr("prepares_from_values"))}};
  };
  const auto applies = [=](const Case& c) {
    return in_python([&] { return nb::cast<bool>(implementation.attr("applies")(described(c))); });
  };
  const bool is_users = nb::cast<bool>(implementation.attr("is_users"));
  const bench::Origin origin = is_users ? bench::Origin::kUser : bench::Origin::kBaseline;
  op.add({.name = name,
          .runs_on_gpu = true,
          .runs_on_host = true,
          .precision = precision_of(implementation.attr("precision")),
          .workspace = {},
          .decline = refusal ? [reason = *refusal](const Case&) { return bench::Refusal(reason); } : op.decline,
          .decline_on_gpu = op.decline_on_gpu,
          .launchers = launchers,
          .expect = expect_of(op, nb::cast<std::optional<std::string>>(implementation.attr("checked_as"))),
          .origin = op.ceiling ? bench::Origin::kCeiling : origin,
          .applies = applies,
          .counters = {"compile_s", "peak_MB"}});
}

}  // namespace kernelmark::python
