// An op as the harness sees it. Families write an Op<Args> (op.h), which is one of these.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "bench/harness/case.h"
#include "bench/harness/launcher.h"
#include "bench/harness/precision.h"
#include "bench/harness/problem.h"

namespace kernelmark::bench {

class Checker;

struct Axis {
  std::string name;
  std::int64_t min = 1;
  std::vector<std::string> words{};  ///< If any, the axis takes one of these instead of a number.
  bool optional = false;
  std::int64_t max = std::int64_t{1} << 50;
  /// If any, a shape that lacks the axis runs at each of these, or at those of the flag and suite key of its name.
  /// Such axes come last. With `words`, these are places in it.
  std::vector<std::int64_t> sweep{};
  std::string unnamed{};  ///< A value that names and shapes leave out.
};

/// A shape that a model runs.
struct LayerShape {
  std::string role;
  Shape shape;
  std::int64_t calls;
};

/// Why an implementation cannot serve a case; nothing if it can.
using Refusal = std::optional<std::string>;

/// A counter that only one op has.
struct OwnCounter {
  std::string name;
  /// `reference_us` is 0 where there is no reference. Empty for one that the check reports.
  std::function<double(const Case&, double reference_us)> value{};
};

/// The own counter for the error that rounding the operands to their dtype makes. The console shows it too.
inline constexpr const char* kFormatError = "format_err";

using Expect = std::function<void(const Case&, const OperandSet& before_launch, Checker&)>;

using Configs = std::function<std::vector<LaunchConfig>(const Case&)>;

/// The name of the project's own kernel, in every op.
inline constexpr std::string_view kOwnImplementation = "kernelmark";

struct AnyImplementation {
  std::string name;
  bool runs_on_gpu = false;
  bool runs_on_host = false;
  Precision precision;
  std::function<std::int64_t(const Case&)> workspace;
  std::function<Refusal(const Case&)> decline;
  std::function<Refusal(const Case&)> decline_on_gpu;
  /// The ways in which it can run a case, of which `sample` is one operand set.
  std::function<std::vector<Launcher>(const Case&, const OperandSet& sample, bool on_gpu)> launchers;
  Expect expect;      ///< Empty: the op's.
  Configs configs{};  ///< Empty: it cannot be tuned.
  std::function<std::vector<Operand>(const Case&)> own_operands{};

  /// What its rows are called when they run a tuned config.
  [[nodiscard]] std::string tuned_name() const { return name == kOwnImplementation ? "tuned" : name + "_tuned"; }

  [[nodiscard]] bool runs_on(bool gpu) const { return gpu ? runs_on_gpu : runs_on_host; }
  [[nodiscard]] Refusal refusal(const Case& c) const { return decline ? decline(c) : std::nullopt; }
  [[nodiscard]] Refusal refusal_at_run_time(const Case& c, bool on_gpu) const {
    return on_gpu && decline_on_gpu ? decline_on_gpu(c) : std::nullopt;
  }
  [[nodiscard]] std::int64_t workspace_bytes(const Case& c) const { return workspace ? workspace(c) : 0; }
  [[nodiscard]] std::vector<Operand> own_operands_for(const Case& c) const {
    return own_operands ? own_operands(c) : std::vector<Operand>();
  }
};

struct AnyOp {
  std::string name;
  std::vector<Axis> axes;
  std::vector<std::string> roles;
  std::function<std::vector<LayerShape>(const Model&, std::int64_t tokens)> model_shapes;
  std::vector<Shape> fixed_shapes;
  std::function<Problem(const Case&)> problem;
  Expect expect;
  std::vector<std::string> references;
  std::deque<AnyImplementation> implementations;
  bool one_token = false;
  std::vector<OwnCounter> counters{};
  std::function<std::vector<LayerShape>(const Model&)> usual_shapes{};

  /// Throws std::logic_error for a name that is taken or cannot stand in a case's name.
  void add(AnyImplementation implementation);

  /// The index of the implementation that `speedup` is taken against, if one serves this case here.
  [[nodiscard]] std::optional<std::size_t> reference_for(const Case& c, bool on_gpu) const;

  /// One entry per implementation; 0 for those that do not serve this case here.
  [[nodiscard]] std::vector<std::int64_t> workspaces_for(const Case& c, bool on_gpu) const;

  /// The op's problem, and the own operands of the implementations that serve this case here.
  [[nodiscard]] Problem all_operands_for(const Case& c, bool on_gpu) const;
};

/// The ops of one program.
using Ops = std::vector<const AnyOp*>;

/// The names of their own counters, each once.
std::vector<std::string> own_counters(const Ops& ops);

}  // namespace kernelmark::bench
