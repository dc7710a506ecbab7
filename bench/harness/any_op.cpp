#include "bench/harness/any_op.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>
#include <stdexcept>

#include "bench/model/text.h"

namespace kernelmark::bench {
namespace {

bool serves(const AnyImplementation& implementation, const Case& c, bool on_gpu) {
  return implementation.runs_on(on_gpu) && !implementation.refusal(c) && !implementation.refusal_at_run_time(c, on_gpu);
}

std::vector<std::string> counter_names(const Ops& ops, bool reported_only) {
  std::set<std::string> names;
  for (const AnyOp* op : ops) {
    for (const OwnCounter& counter : op->counters) {
      if (!reported_only || !counter.value) names.insert(counter.name);
    }
    for (const AnyImplementation& implementation : op->implementations) {
      if (!reported_only) names.insert(implementation.counters.begin(), implementation.counters.end());
    }
  }
  return {names.begin(), names.end()};
}

}  // namespace

std::string to_string(Origin origin) {
  constexpr std::array kWords = {"ours", "user", "baseline", "ceiling"};
  return kWords.at(static_cast<std::size_t>(origin));
}

void AnyOp::add(AnyImplementation implementation) {
  const std::string& added = implementation.name;
  if (name_part(added) != added) {
    throw std::logic_error(
        fmt::format("'{}': an implementation's name holds letters, digits, '.', '-' and '_'", added));
  }
  if (std::ranges::count(implementations, added, &AnyImplementation::name) > 0) {
    throw std::logic_error(fmt::format("{} already has an implementation '{}'", name, added));
  }
  implementations.push_back(std::move(implementation));
}

std::function<Refusal(const Case&)> AnyOp::declining_features_but(std::vector<std::string> declared) const {
  if (!features || std::ranges::count(declared, kEveryFeature) > 0) return {};
  return [features = features, declared = std::move(declared)](const Case& c) -> Refusal {
    for (const auto& [feature, what] : features(c)) {
      if (std::ranges::count(declared, feature) == 0)
        return fmt::format("it does not serve {} (the feature '{}')", what, feature);
    }
    return std::nullopt;
  };
}

std::optional<std::size_t> AnyOp::reference_for(const Case& c, bool on_gpu) const {
  for (const std::string& reference : references) {
    const auto found = std::ranges::find(implementations, reference, &AnyImplementation::name);
    if (found != implementations.end() && serves(*found, c, on_gpu)) return found - implementations.begin();
  }
  return std::nullopt;
}

std::vector<std::int64_t> AnyOp::workspaces_for(const Case& c, bool on_gpu) const {
  std::vector<std::int64_t> bytes;
  bytes.reserve(implementations.size());
  for (const AnyImplementation& implementation : implementations) {
    bytes.push_back(serves(implementation, c, on_gpu) ? implementation.workspace_bytes(c) : 0);
  }
  return bytes;
}

Problem AnyOp::all_operands_for(const Case& c, bool on_gpu) const {
  Problem all = problem(c);
  for (std::size_t i = 0; i < implementations.size(); ++i) {
    const std::vector<Operand> own = implementations[i].own_operands_for(c);
    if (own.empty() || !serves(implementations[i], c, on_gpu)) continue;
    for (const Operand& operand : own) all.operands.emplace_back(operand).owner = i;
  }
  return all;
}

std::optional<Problem> AnyOp::padded_operands_for(const Case& c, bool on_gpu) const {
  constexpr std::int64_t kStep = 16;  // Rows stay as aligned as they were, in any dtype.
  Problem all = all_operands_for(c, on_gpu);
  std::int64_t padding = 0;
  for (Operand& operand : all.operands) {
    if (operand.repack) continue;
    const bool as_matrix = operand.rows > 1 && std::ranges::count(strided, kEveryMatrix) > 0;
    if (as_matrix || std::ranges::count(strided, operand.name) > 0) operand.padding = padding += kStep;
  }
  return padding > 0 ? std::optional(all) : std::nullopt;
}

CheckPasses AnyOp::check_passes_for(const Case& c) const {
  if (ceiling) return {};
  return check_passes ? check_passes(c, problem(c)) : guess_passes(problem(c));
}

std::vector<std::string> own_counters(const Ops& ops) { return counter_names(ops, /*reported_only=*/false); }

std::vector<std::string> reported_errors(const Ops& ops) { return counter_names(ops, /*reported_only=*/true); }

}  // namespace kernelmark::bench
