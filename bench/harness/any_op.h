// An op as the harness sees it. Families write an Op<Args> (op.h), which is one of these.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>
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
};

/// A shape that a model runs.
struct LayerShape {
  std::string role;
  Shape shape;
  std::int64_t calls;
};

/// Why an implementation cannot serve a case; nothing if it can.
using Refusal = std::optional<std::string>;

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

  [[nodiscard]] bool runs_on(bool gpu) const { return gpu ? runs_on_gpu : runs_on_host; }
  [[nodiscard]] Refusal refusal(const Case& c) const { return decline ? decline(c) : std::nullopt; }
  [[nodiscard]] Refusal refusal_at_run_time(const Case& c, bool on_gpu) const {
    return on_gpu && decline_on_gpu ? decline_on_gpu(c) : std::nullopt;
  }
  [[nodiscard]] std::int64_t workspace_bytes(const Case& c) const { return workspace ? workspace(c) : 0; }
};

struct AnyOp {
  std::string name;
  std::vector<Axis> axes;
  std::vector<std::string> roles;
  std::function<std::vector<LayerShape>(const Model&, std::int64_t tokens)> model_shapes;
  std::vector<Shape> fixed_shapes;
  std::function<Problem(const Case&)> problem;
  std::function<void(const Case&, const OperandSet& before_launch, Checker&)> expect;
  std::vector<std::string> references;
  std::deque<AnyImplementation> implementations;

  /// Throws std::logic_error for a name that is taken or cannot stand in a case's name.
  void add(AnyImplementation implementation);

  /// The index of the implementation that `speedup` is taken against, if one serves this case here.
  [[nodiscard]] std::optional<std::size_t> reference_for(const Case& c, bool on_gpu) const;

  /// One entry per implementation; 0 for those that do not serve this case here.
  [[nodiscard]] std::vector<std::int64_t> workspaces_for(const Case& c, bool on_gpu) const;
};

/// The ops of one program.
using Ops = std::vector<const AnyOp*>;

}  // namespace kernelmark::bench
