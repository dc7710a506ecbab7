// What a family tells the harness about an op and its implementations. docs/add-a-family.md is the guide.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "bench/compatibility.h"
#include "bench/harness/any_op.h"

namespace kernelmark::bench {

template <class Args>
struct Implementation {
  std::string name;

  /// Queues the op on a stream.
  Launch<Args> launch{};

  /// Instead of `launch`: like `prepare`, but offers several ways to run a case. The fastest is checked and timed, and
  /// labels the row.
  std::function<std::vector<Variant<Args>>(const Args&)> variants{};

  /// What --device=cpu runs. Without it the implementation has no rows there.
  std::function<void(const Args&)> run_on_host{};

  /// Bytes that it wants in `options.workspace`. They are its own, and zero before its check, but not between launches.
  std::function<std::int64_t(const Case&)> workspace{};

  /// A case that it declines is skipped, with the reason.
  std::function<Refusal(const Case&)> decline{};

  /// The same for what only the card can tell. Not asked by --plan, which needs none.
  std::function<Refusal(const Case&)> decline_on_gpu{};

  Precision precision{};

  /// For a baseline that computes something else than the op, such as the dense product beside a sparse one.
  std::function<void(const Args&, Checker&)> expect{};

  /// Instead of `launch`: runs once for a case, outside the timing and the graph, and returns what is launched. It may
  /// allocate and synchronise. The arguments are those of one operand set, and each launch gets its own. Under
  /// --check=full it runs once more, for operands with other row strides.
  std::function<Launch<Args>(const Args&)> prepare{};

  /// Makes it tunable: the configs that it accepts in `options.config`, first the one that it uses without any. The
  /// pointers in the arguments are null.
  std::function<std::vector<LaunchConfig>(const Args&)> configs{};

  /// For a baseline that cannot run on the op's operands, such as the 16-bit product beside an FP8 one: these replace
  /// those of the same names. Its rates and its floor are still the op's.
  std::function<std::vector<Operand>(const Case&)> own_operands{};

  /// By default one that is registered is the user's. In a built-in op, "kernelmark" is ours and the rest are
  /// baselines.
  std::optional<Origin> origin{};

  /// For a baseline that works something out from the operands' values while it is captured, and untimed, as one that
  /// launches a GEMM for each expert in use must. The check then captures it anew whenever it changes the values.
  bool prepares_from_values = false;

  /// The names of the op's features that it serves, such as "window". A case with any other is a named skip.
  std::vector<std::string> features{};
};

/// How the op of an OpSpec is checked and run. This half has device code, so only its own program links it.
template <class Args>
struct OpCode {
  std::function<Args(const Case&, const OperandSet&)> make_args;

  /// States what each output must hold. The operands in `Args` are as they were before the launch.
  std::function<void(const Args&, Checker&)> expect;

  /// `speedup` is against the first of these that serves the case on the device.
  std::vector<std::string> references;

  std::vector<Implementation<Args>> implementations;

  /// As an implementation's, and for all of them.
  std::function<Refusal(const Case&)> decline_on_gpu{};
};

/// Both halves in one, for a family outside the tree. OpSpec and OpCode explain the fields.
template <class Args>
struct OpDefinition {
  std::string name;
  std::vector<Axis> axes;
  std::vector<std::string> roles{};
  std::function<std::vector<LayerShape>(const Model&, std::int64_t tokens)> model_shapes{};
  std::vector<Shape> fixed_shapes{};
  std::function<Problem(const Case&)> problem;
  std::function<Args(const Case&, const OperandSet&)> make_args;
  std::function<void(const Args&, Checker&)> expect;
  std::vector<std::string> references;
  std::vector<Implementation<Args>> implementations;
  bool one_token = false;
  std::vector<OwnCounter> counters{};
  std::function<std::vector<LayerShape>(const Model&)> usual_shapes{};
  std::function<Refusal(const Case&)> decline{};
  std::function<Refusal(const Case&)> decline_on_gpu{};
  PassMembership pass{};
  std::function<CheckPasses(const Case&, const Problem&)> check_passes{};
  std::vector<std::string> strided{};
};

template <class Args>
class Op {
 public:
  /// A built-in op.
  Op(OpSpec spec, const OpCode<Args>& code)
      : make_args_(code.make_args),
        any_{std::move(spec), bound(code.expect), code.references, {}, code.decline_on_gpu} {
    for (const Implementation<Args>& each : code.implementations)
      add(each, each.name == kOwnImplementation ? Origin::kOurs : Origin::kBaseline);
  }

  explicit Op(OpDefinition<Args> d)
      : Op({.name = std::move(d.name),
            .axes = std::move(d.axes),
            .roles = std::move(d.roles),
            .model_shapes = std::move(d.model_shapes),
            .usual_shapes = std::move(d.usual_shapes),
            .fixed_shapes = std::move(d.fixed_shapes),
            .problem = [problem = std::move(d.problem)](const Case& c) { return with_generators(problem(c)); },
            .decline = std::move(d.decline),
            .one_token = d.one_token,
            .counters = std::move(d.counters),
            .pass = std::move(d.pass),
            .check_passes = std::move(d.check_passes),
            .strided = std::move(d.strided)},
           {d.make_args, d.expect, d.references, {}, d.decline_on_gpu}) {
    for (const Implementation<Args>& each : d.implementations) add(each, origin_by_name(each.name));
  }

  /// Before the program runs.
  void add(const Implementation<Args>& implementation, Origin usual_origin = Origin::kUser) {
    any_.add({.name = implementation.name,
              .runs_on_gpu = implementation.launch || implementation.variants || implementation.prepare,
              .runs_on_host = static_cast<bool>(implementation.run_on_host),
              .precision = implementation.precision,
              .workspace = implementation.workspace,
              .decline = either(either(any_.decline, any_.declining_features_but(implementation.features)),
                                implementation.decline),
              .decline_on_gpu = either(any_.decline_on_gpu, implementation.decline_on_gpu),
              .launchers =
                  [implementation, make_args = make_args_](const Case& c, const OperandSet& sample, bool on_gpu) {
                    const auto args_of = [make_args, c](const OperandSet& set) { return make_args(c, set); };
                    auto launchers = make_launchers(variants_of(implementation, args_of(sample), on_gpu), args_of);
                    for (Launcher& each : launchers) each.prepares_from_values = implementation.prepares_from_values;
                    return launchers;
                  },
              .expect = implementation.expect ? bound(implementation.expect) : Expect(),
              .configs = implementation.configs ? bound_configs(implementation.configs) : Configs(),
              .own_operands = implementation.own_operands,
              .origin = implementation.origin.value_or(any_.ceiling ? Origin::kCeiling : usual_origin)});
  }

  [[nodiscard]] const AnyOp* any() const { return &any_; }

 private:
  using Decline = std::function<Refusal(const Case&)>;

  static Decline either(const Decline& first, const Decline& second) {
    if (!first || !second) return first ? first : second;
    return [=](const Case& c) {
      const Refusal refusal = first(c);
      return refusal ? refusal : second(c);
    };
  }

  static std::vector<Variant<Args>> variants_of(const Implementation<Args>& implementation, const Args& sample,
                                                bool on_gpu) {
    if (!on_gpu) return host_variant(implementation.run_on_host);
    if (implementation.variants) return implementation.variants(sample);
    return {{"", implementation.prepare ? implementation.prepare(sample) : implementation.launch}};
  }

  [[nodiscard]] Configs bound_configs(const std::function<std::vector<LaunchConfig>(const Args&)>& configs) const {
    return [configs, make_args = make_args_, problem_of = any_.problem](const Case& c) {
      const Problem problem = problem_of(c);
      return configs(make_args(c, {&problem, std::vector<void*>(problem.operands.size())}));
    };
  }

  [[nodiscard]] Expect bound(const std::function<void(const Args&, Checker&)>& expect) const {
    return [expect, make_args = make_args_](const Case& c, const OperandSet& set, Checker& check) {
      expect(make_args(c, set), check);
    };
  }

  std::function<Args(const Case&, const OperandSet&)> make_args_;
  AnyOp any_;
};

}  // namespace kernelmark::bench

/// Adds an implementation to an op from any file of the program, at namespace scope:
///   KERNELMARK_REGISTER(kernelmark::bench::rmsnorm_op(), {.name = "mine", .launch = my_rmsnorm});
#define KERNELMARK_REGISTER(op, ...)                                                        \
  [[maybe_unused]] static const bool KERNELMARK_JOIN(kernelmark_registered_, __COUNTER__) = \
      ((op).add(__VA_ARGS__), true)
#define KERNELMARK_JOIN(a, b) KERNELMARK_JOIN_EXPANDED(a, b)
#define KERNELMARK_JOIN_EXPANDED(a, b) a##b
