#include <nlohmann/json.hpp>
#include <utility>

#include "bench/harness/report/format.h"

namespace kernelmark::bench {
namespace {

class JsonFormat final : public Format {
 public:
  JsonFormat(TimeUnit unit, bool context_last) : unit_(std::move(unit)), context_last_(context_last) {}

  std::string header(const Json& context) override {
    context_ = &context;
    return "{\n  " + (context_last_ ? "" : context_entry() + ",\n  ") + "\"benchmarks\": [";
  }

  std::string row(const Row& row) override { return std::exchange(separator_, ",\n    ") + dump(to_json(row), 2); }

  [[nodiscard]] std::string footer() const override {
    return "\n  ]" + (context_last_ ? ",\n  " + context_entry() : "") + "\n}\n";
  }

 private:
  [[nodiscard]] std::string context_entry() const { return "\"context\": " + dump(*context_, 1); }

  [[nodiscard]] Json to_json(const Row& row) const {
    const bool is_aggregate = row.type == Row::Type::kAggregate;
    const bool is_check = row.type == Row::Type::kCheck;
    Json json = {{"name", row.full_name()},
                 {"family_index", row.index},
                 {"per_family_instance_index", 0},
                 {"run_name", row.run_name()},
                 {"run_type", is_aggregate ? "aggregate"
                              : is_check   ? "check"
                                           : "iteration"},
                 {"repetitions", row.repetitions}};
    if (!is_aggregate) json["repetition_index"] = row.repetition_index;
    json["threads"] = 1;
    json["origin"] = row.origin;
    if (is_aggregate) {
      json["aggregate_name"] = row.aggregate;
      json["aggregate_unit"] = row.is_ratio ? "percentage" : "time";
    }
    if (row.error) {
      json["error_occurred"] = true;
      json["error_message"] = *row.error;
    }
    if (!is_check) {
      json["iterations"] = row.iterations;
      json["real_time"] = unit_.convert(row, row.real_seconds);
      json["cpu_time"] = unit_.convert(row, row.cpu_seconds);
      json["time_unit"] = unit_.name;
    }
    for (const auto& [name, value] : row.counters) json[name] = value;
    if (!row.label.empty()) json["label"] = row.label;
    return json;
  }

  TimeUnit unit_;
  bool context_last_;
  const Json* context_ = nullptr;
  std::string separator_ = "\n    ";
};

}  // namespace

std::unique_ptr<Format> json_format(const TimeUnit& unit, bool context_last) {
  return std::make_unique<JsonFormat>(unit, context_last);
}

std::string dump(const Json& json, int depth) {
  std::string out;
  for (const char c : json.dump(2, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace)) {
    out += c;
    if (c == '\n') out.append(2 * static_cast<std::size_t>(depth), ' ');
  }
  return out;
}

}  // namespace kernelmark::bench
