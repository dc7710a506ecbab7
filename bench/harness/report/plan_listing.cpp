#include "bench/harness/report/plan_listing.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "bench/harness/report/case_json.h"
#include "bench/harness/report/context.h"

namespace kernelmark::bench {
namespace {

Json to_json(const PlannedRow& row) {
  Json json = {{"name", row.name},
               {"implementation", row.tuned ? row.implementation().tuned_name() : row.implementation().name},
               {"origin", to_string(row.implementation().origin)},
               {"memory_bytes", row.memory_bytes()}};
  json.update(describe_case(*row.op, *row.c));
  return json;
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
