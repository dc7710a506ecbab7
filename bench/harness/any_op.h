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
#include "bench/harness/op_spec.h"
#include "bench/harness/precision.h"
#include "bench/harness/problem.h"

namespace kernelmark::bench {

class Checker;

/// Whose work a row measures. The nightly gates on the first two.
enum class Origin { kOurs, kUser, kBaseline, kCeiling };

std::string to_string(Origin origin);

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
  Origin origin = Origin::kUser;
  /// If set, a case for which it is false gets neither a row nor a skip.
  std::function<bool(const Case&)> applies{};
  std::vector<std::string> counters{};  ///< The names of those that its Framework adds.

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

struct AnyOp : OpSpec {
  Expect expect;
  std::vector<std::string> references;
  std::deque<AnyImplementation> implementations;
  std::function<Refusal(const Case&)> decline_on_gpu{};  ///< Like `decline`, it holds for every implementation.

  /// Throws std::logic_error for a name that is taken or cannot stand in a case's name.
  void add(AnyImplementation implementation);

  /// Refuses a case that has any feature other than those `declared`.
  [[nodiscard]] std::function<Refusal(const Case&)> declining_features_but(std::vector<std::string> declared) const;

  /// The index of the implementation that `speedup` is taken against, if one serves this case here.
  [[nodiscard]] std::optional<std::size_t> reference_for(const Case& c, bool on_gpu) const;

  /// One entry per implementation; 0 for those that do not serve this case here.
  [[nodiscard]] std::vector<std::int64_t> workspaces_for(const Case& c, bool on_gpu) const;

  /// The op's problem, and the own operands of the implementations that serve this case here.
  [[nodiscard]] Problem all_operands_for(const Case& c, bool on_gpu) const;

  /// The same with another padding on each `strided` operand. Nothing if there is none.
  [[nodiscard]] std::optional<Problem> padded_operands_for(const Case& c, bool on_gpu) const;

  [[nodiscard]] CheckPasses check_passes_for(const Case& c) const;
};

/// The ops of one program.
using Ops = std::vector<const AnyOp*>;

/// The names of their own counters, each once.
std::vector<std::string> own_counters(const Ops& ops);

/// Those of them that the check reports.
std::vector<std::string> reported_errors(const Ops& ops);

}  // namespace kernelmark::bench
