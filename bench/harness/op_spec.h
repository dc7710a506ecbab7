// What an op is, apart from how it is checked and run: its axes, its shapes in a model and its operands. A spec has no
// device code, so every program links those of all families, and can read any suite.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "bench/harness/case.h"
#include "bench/harness/check_pass.h"
#include "bench/harness/problem.h"

namespace kernelmark::bench {

struct Axis {
  std::string name;
  std::int64_t min = 1;
  std::vector<std::string> words{};  ///< If any, the axis takes one of these instead of a number.
  bool optional = false;
  std::int64_t max = std::int64_t{1} << 50;
  /// If any, a shape that lacks the axis runs at each of these, or at those of the flag and suite key of its name.
  /// With `words`, these are places in it.
  std::vector<std::int64_t> sweep{};
  std::string unnamed{};  ///< A value that names and shapes leave out.
  std::string help{};     ///< If not empty, a swept axis gets a flag and a suite key, and --help says this of it.
  /// In place of `unnamed`, where that depends on the shape's other axes.
  std::function<std::string(const Shape&)> unnamed_in{};
  /// In place of `sweep`, for a model's shapes: the one value that they run at by default.
  std::function<std::string(const Model&)> model_value{};
};

/// A shape that a model runs.
struct LayerShape {
  std::string role;
  Shape shape;
  std::int64_t calls;
};

/// Work of a model that looks like an op's, but is not.
struct LayerGap {
  std::string role;
  std::string reason;
};

/// Why an implementation cannot serve a case; nothing if it can.
using Refusal = std::optional<std::string>;

/// What a case asks for beyond its op's plain form. A kernel that has never heard of it would compute something else.
struct Feature {
  std::string name;  ///< Of the axis or operand that a kernel must heed.
  std::string what;  ///< Such as "a sliding window".
};

/// A counter that only some ops have.
struct OwnCounter {
  std::string name;
  /// `reference_us` is 0 where there is no reference. Empty for an error that the check reports, which the console
  /// shows too, under the name less "_err".
  std::function<double(const Case&, double reference_us)> value{};
  bool is_rate = false;  ///< `value` counts what one launch does, and the counter is that per second.
};

/// How an op's rows count in a forward pass. By default each role is a part of its own, "<op>/<role>", of every pass.
struct PassMembership {
  std::string counts_as{};  ///< In place of the op's name, for ops that take turns, as a decode and a prefill do.
  /// If not empty, the op belongs only to passes of this name, of which there is one for each value of `variant_axis`.
  std::string variant{};
  std::string variant_axis{};
  std::string replaces{};               ///< The op whose place it takes in those passes.
  std::vector<std::string> not_with{};  ///< A case that names one of these axes belongs to no pass.
  /// It does the work of every op's rows in these roles, which a pass that has it leaves out.
  std::vector<std::string> covers_roles{};
  /// By "axis:value": a case that names this belongs only to that pass, such as "FP8 scaling:block".
  std::map<std::string, std::string> variants{};
  /// Each setting of these axes makes passes of its own, which share the rows of the ops that have none of them.
  std::vector<std::string> splits_by{};

  /// Whether `variant` is the one that runs weights which are stored so.
  [[nodiscard]] bool is_variant_for(const Quantization& stored) const {
    return !variant.empty() && stored.pass_name().starts_with(variant + " ");
  }
};

struct OpSpec {
  std::string name;
  std::vector<Axis> axes;  ///< In the order of a case's name.
  std::vector<std::string> roles{};

  /// The shapes that a model gives this op at a token count.
  std::function<std::vector<LayerShape>(const Model&, std::int64_t tokens)> model_shapes{};

  /// Shapes that a model gives it whatever the tokens. They run in each sweep that names no token counts.
  std::function<std::vector<LayerShape>(const Model&)> usual_shapes{};

  /// Shapes that every sweep runs, whatever its models.
  std::vector<Shape> fixed_shapes{};

  /// May throw an InputError for a shape that makes no sense.
  std::function<Problem(const Case&)> problem;

  /// A case that it declines is skipped for every implementation, with the reason.
  std::function<Refusal(const Case&)> decline{};

  /// The op has no token count: a model's shapes run once, in each sweep that includes one token.
  bool one_token = false;

  /// It measures the card, and not a kernel.
  bool ceiling = false;

  std::vector<OwnCounter> counters{};

  PassMembership pass{};

  /// The check's passes on hard values. Without this the harness guesses some; no_check_passes stops that.
  std::function<CheckPasses(const Case&, const Problem&)> check_passes{};

  /// The operands whose row stride its arguments take from OperandSet::stride(). --check=full pads their rows.
  std::vector<std::string> strided{};

  /// Mends a case of a model once its swept axes are set, where those change the sizes that the model gives it.
  std::function<void(Case&)> fit_to_model{};

  /// What a model does in this op's place. A sweep names each as a skip.
  std::function<std::vector<LayerGap>(const Model&)> model_gaps{};

  /// An implementation gets a case only if it declares all of these.
  std::function<std::vector<Feature>(const Case&)> features{};

  /// What runs in place of a case that outgrows the device's memory. It is asked again until one fits, or it has none.
  std::function<std::optional<Case>(const Case&)> smaller{};

  /// Its reference runs only if the filter lets that row through.
  bool has_costly_reference = false;

  [[nodiscard]] std::vector<Feature> features_of(const Case& c) const {
    return features ? features(c) : std::vector<Feature>();
  }

  /// What its rows of a role are called in a forward pass.
  [[nodiscard]] std::string part(const std::string& role) const {
    return (pass.counts_as.empty() ? name : pass.counts_as) + "/" + role;
  }
};

/// In `strided`, stands for each operand of more than one row.
inline constexpr const char* kEveryMatrix = "*";

/// Among an implementation's `features`, stands for all that its op has or will have.
inline constexpr const char* kEveryFeature = "*";

inline CheckPasses no_check_passes(const Case& /*c*/, const Problem& /*problem*/) { return {}; }

/// The ops of one program.
struct Family {
  std::string program;
  std::vector<OpSpec> ops;
};

/// Those that bench/CMakeLists.txt names, in its order. Defined in a file that the build generates.
const std::vector<Family>& builtin_families();

}  // namespace kernelmark::bench
