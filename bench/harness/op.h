// What a family tells the harness about an op and its implementations. bench_swiglu.cu is the example to copy.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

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

  /// Bytes that it wants in `options.workspace`. They are its own, and zero before its check.
  std::function<std::int64_t(const Case&)> workspace{};

  /// A case that it declines is skipped, with the reason.
  std::function<Refusal(const Case&)> decline{};

  /// The same for what only the card can tell. Not asked by --plan, which needs none.
  std::function<Refusal(const Case&)> decline_on_gpu{};

  Precision precision{};

  /// For a baseline that computes something else than the op, such as the dense product beside a sparse one.
  std::function<void(const Args&, Checker&)> expect{};

  /// Instead of `launch`: runs once for a case, outside the timing and the graph, and returns what is launched. It may
  /// allocate and synchronise. The arguments are those of one operand set, and each launch gets its own.
  std::function<Launch<Args>(const Args&)> prepare{};

  /// Makes it tunable: the configs that it accepts in `options.config`, first the one that it uses without any. The
  /// pointers in the arguments are null.
  std::function<std::vector<LaunchConfig>(const Args&)> configs{};

  /// For a baseline that cannot run on the op's operands, such as the 16-bit product beside an FP8 one: these replace
  /// those of the same names. Its rates and its floor are still the op's.
  std::function<std::vector<Operand>(const Case&)> own_operands{};
};

template <class Args>
struct OpDefinition {
  std::string name;
  std::vector<Axis> axes;  ///< In the order of a case's name.
  std::vector<std::string> roles{};

  /// The shapes that a model gives this op at a token count.
  std::function<std::vector<LayerShape>(const Model&, std::int64_t tokens)> model_shapes{};

  /// Shapes that every sweep runs, whatever its models.
  std::vector<Shape> fixed_shapes{};

  /// May throw an InputError for a shape that makes no sense.
  std::function<Problem(const Case&)> problem;

  std::function<Args(const Case&, const OperandSet&)> make_args;

  /// States what each output must hold. The operands in `Args` are as they were before the launch.
  std::function<void(const Args&, Checker&)> expect;

  /// `speedup` is against the first of these that serves the case on the device.
  std::vector<std::string> references;

  std::vector<Implementation<Args>> implementations;

  /// The op has no token count: a model's shapes run once, in each sweep that includes one token.
  bool one_token = false;

  std::vector<OwnCounter> counters{};

  /// Shapes that a model gives it whatever the tokens. They run in each sweep that names no token counts.
  std::function<std::vector<LayerShape>(const Model&)> usual_shapes{};

  /// As an implementation's, and for all of them.
  std::function<Refusal(const Case&)> decline{};
  std::function<Refusal(const Case&)> decline_on_gpu{};
};

template <class Args>
class Op {
 public:
  explicit Op(OpDefinition<Args> definition)
      : make_args_(definition.make_args),
        decline_(std::move(definition.decline)),
        decline_on_gpu_(std::move(definition.decline_on_gpu)),
        any_{.name = std::move(definition.name),
             .axes = std::move(definition.axes),
             .roles = std::move(definition.roles),
             .model_shapes = std::move(definition.model_shapes),
             .fixed_shapes = std::move(definition.fixed_shapes),
             .problem = std::move(definition.problem),
             .expect = bound(definition.expect),
             .references = std::move(definition.references),
             .implementations = {},
             .one_token = definition.one_token,
             .counters = std::move(definition.counters),
             .usual_shapes = std::move(definition.usual_shapes)} {
    for (const Implementation<Args>& implementation : definition.implementations) add(implementation);
  }

  /// Before the program runs.
  void add(const Implementation<Args>& implementation) {
    any_.add({.name = implementation.name,
              .runs_on_gpu = implementation.launch || implementation.variants || implementation.prepare,
              .runs_on_host = static_cast<bool>(implementation.run_on_host),
              .precision = implementation.precision,
              .workspace = implementation.workspace,
              .decline = either(decline_, implementation.decline),
              .decline_on_gpu = either(decline_on_gpu_, implementation.decline_on_gpu),
              .launchers =
                  [implementation, make_args = make_args_](const Case& c, const OperandSet& sample, bool on_gpu) {
                    const auto args_of = [make_args, c](const OperandSet& set) { return make_args(c, set); };
                    return make_launchers(variants_of(implementation, args_of(sample), on_gpu), args_of);
                  },
              .expect = implementation.expect ? bound(implementation.expect) : Expect(),
              .configs = implementation.configs ? bound_configs(implementation.configs) : Configs(),
              .own_operands = implementation.own_operands});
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
  Decline decline_;
  Decline decline_on_gpu_;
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
