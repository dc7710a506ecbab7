#include "bench/harness/report/plan_listing.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <nlohmann/json.hpp>

#include "bench/harness/report/context.h"
#include "bench/model/text.h"

namespace kernelmark::bench {
namespace {

Json values_of(const Operand& operand) {
  const Values& v = operand.values;
  if (operand.generator) {
    Json described = {{"kind", operand.generator->kind}};
    for (const auto& [name, value] : operand.generator->parameters)
      described[name] = std::visit([](auto number) { return Json(number); }, value);
    return described;
  }
  if (!operand.given.empty()) return {{"kind", "given"}, {"given", operand.given}};
  if (v.kind == Values::Kind::kShuffle) return {{"kind", "shuffle"}};
  return {{"kind", "uniform"}, {"low", v.low}, {"high", v.high}, {"row_halvings", v.row_halvings}};
}

Json to_json(const PlannedRow& row) {
  constexpr std::array kKinds = {"input", "weight", "output", "in_out", "table"};
  const Case& c = *row.c;
  const Problem problem = row.op->problem(c);
  Json axes = Json::object();
  if (c.tokens) axes["tokens"] = *c.tokens;
  for (const auto& [axis, value] : c.shape) {
    const bool is_number = std::ranges::all_of(value, [](unsigned char digit) { return std::isdigit(digit) != 0; });
    axes[axis] = is_number ? Json(c.size(axis)) : Json(value);
  }
  Json operands = Json::array();
  for (const Operand& operand : problem.operands) {
    operands.push_back({{"name", operand.name},
                        {"kind", kKinds.at(static_cast<std::size_t>(operand.kind))},
                        {"dtype", to_string(operand.dtype)},
                        {"rows", operand.rows},
                        {"cols", operand.cols},
                        {"touched_bytes", operand.touched_bytes()},
                        {"values", values_of(operand)}});
  }
  return {{"name", row.name},
          {"op", row.op->name},
          {"model", c.model_name()},
          {"role", c.role},
          {"dtype", to_string(c.dtype)},
          {"axes", axes},
          {"tp", c.model ? c.model->tp : 1},
          {"implementation", row.tuned ? row.implementation().tuned_name() : row.implementation().name},
          {"origin", to_string(row.implementation().origin)},
          {"calls", c.calls},
          {"bytes", problem.traffic_bytes()},
          {"flops", problem.flops},
          {"memory_bytes", row.memory_bytes()},
          {"operands", operands},
          {"parameters", problem.parameters}};
}

void print_json(std::ostream& out, const Suite& suite, const Plan& plan) {
  out << "{\n  \"context\": " << dump(plan_context(suite, plan), 1) << ",\n  \"cases\": [";
  for (const PlannedRow& row : plan.rows)
    out << (&row == plan.rows.data() ? "\n    " : ",\n    ") << to_json(row).dump();
  out << "\n  ]\n}\n";
}

void print_csv(std::ostream& out, const Plan& plan) {
  out << "name,bytes,flops,memory_bytes,calls\n";
  for (const PlannedRow& row : plan.rows) {
    const Problem problem = row.op->problem(*row.c);
    out << fmt::format("{},{},{},{},{}\n", row.name, problem.traffic_bytes(), problem.flops, row.memory_bytes(),
                       row.c->calls);
  }
}

void print_table(std::ostream& out, const Plan& plan) {
  std::size_t width = 4;
  for (const PlannedRow& row : plan.rows) width = std::max(width, row.name.size());
  out << fmt::format("{:<{}} {:>15} {:>10} {:>12} {:>6}\n", "case", width, "bytes", "FLOPs", "memory MB", "calls");
  for (const PlannedRow& row : plan.rows) {
    const Problem problem = row.op->problem(*row.c);
    out << fmt::format("{:<{}} {:>15} {:>10.3g} {:>12.3f} {:>6}\n", row.name, width, problem.traffic_bytes(),
                       problem.flops, static_cast<double>(row.memory_bytes()) / 1e6, row.c->calls);
  }
}

}  // namespace

void print_plan(std::ostream& out, const Suite& suite, const Plan& plan, OutputFormat format) {
  switch (format) {
    case OutputFormat::kConsole:
      return print_table(out, plan);
    case OutputFormat::kJson:
      return print_json(out, suite, plan);
    case OutputFormat::kCsv:
      return print_csv(out, plan);
  }
}

void print_names(std::ostream& out, const Plan& plan, OutputFormat format) {
  const auto name_of = [](const PlannedRow& row) { return row.name + std::string(kManualTimeSuffix); };
  if (format == OutputFormat::kJson) {
    Json names = Json::array();
    for (const PlannedRow& row : plan.rows) names.push_back({{"name", name_of(row)}});
    out << dump({{"benchmarks", names}}) << '\n';
    return;
  }
  if (format == OutputFormat::kCsv) out << "name\n";
  for (const PlannedRow& row : plan.rows)
    out << (format == OutputFormat::kCsv ? csv_text(name_of(row)) : name_of(row)) << '\n';
}

}  // namespace kernelmark::bench
