#include "bench/harness/report/case_json.h"

#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>

#include "bench/compatibility.h"
#include "bench/model/input_error.h"
#include "bench/model/text.h"

namespace kernelmark::bench {
namespace {

/// In the order of OperandKind.
std::vector<std::string> operand_kinds() { return {"input", "weight", "output", "in_out", "table"}; }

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
  if (v.kind == Values::Kind::kBits) return {{"kind", "bits"}};
  if (v.kind == Values::Kind::kExponential) return {{"kind", "exponential"}, {"low", v.low}, {"high", v.high}};
  return {{"kind", "uniform"}, {"low", v.low}, {"high", v.high}, {"row_halvings", v.row_halvings}};
}

Values read_values(const Json& described) {
  const std::string kind = described.at("kind");
  if (kind == "given") return {};
  // In the order of Values::Kind.
  const std::size_t index =
      parse_word("kind of values", kind, {"uniform", "split", "angles", "shuffle", "bits", "exponential"});
  const Values usual;
  return {.low = described.value("low", usual.low),
          .high = described.value("high", usual.high),
          .row_halvings = described.value("row_halvings", usual.row_halvings),
          .kind = static_cast<Values::Kind>(index),
          .small = described.value("small", usual.small),
          .theta = described.value("theta", usual.theta)};
}

DType read_operand_dtype(const std::string& text) {
  for (const DType dtype : {DType::kInt32, DType::kE4m3, DType::kE5m2, DType::kUint8}) {
    if (text == to_string(dtype)) return dtype;
  }
  return parse_dtype(text);
}

Operand read_operand(const Json& described) {
  const Json& values = described.at("values");
  const std::string kind = described.at("kind");
  Operand operand{.name = described.at("name"),
                  .kind = static_cast<OperandKind>(parse_word("kind of operand", kind, operand_kinds())),
                  .dtype = read_operand_dtype(described.at("dtype")),
                  .rows = described.at("rows"),
                  .cols = described.at("cols"),
                  .values = read_values(values),
                  .given = values.value("given", std::vector<std::int32_t>())};
  if (operand.rows < 1 || operand.cols < 1) throw InputError("the operand " + quote(operand.name) + " is empty");
  const std::int64_t touched = described.value("touched_bytes", operand.bytes());
  if (touched != operand.bytes()) operand.touched_elements = touched / size_of(operand.dtype);
  operand.touches_one_part = described.value("touches_one_part", false);
  return operand;
}

}  // namespace

Json describe_axes(const Case& c) {
  Json axes = Json::object();
  if (c.tokens) axes["tokens"] = *c.tokens;
  for (const auto& [axis, value] : c.shape) {
    const bool is_number = std::ranges::all_of(value, [](unsigned char digit) { return std::isdigit(digit) != 0; });
    axes[axis] = is_number ? Json(c.size(axis)) : Json(value);
  }
  return axes;
}

Json describe_case(const OpSpec& op, const Case& c) {
  const Problem problem = op.problem(c);
  Json operands = Json::array();
  for (const Operand& operand : problem.operands) {
    operands.push_back({{"name", operand.name},
                        {"kind", operand_kinds().at(static_cast<std::size_t>(operand.kind))},
                        {"dtype", to_string(operand.dtype)},
                        {"rows", operand.rows},
                        {"cols", operand.cols},
                        {"touched_bytes", operand.touched_bytes()},
                        {"values", values_of(operand)}});
    if (operand.touches_one_part) operands.back()["touches_one_part"] = true;
  }
  Json features = Json::array();
  for (const Feature& feature : op.features_of(c)) features.push_back(feature.name);
  return {{"op", op.name},
          {"model", c.model_name()},
          {"role", c.role},
          {"dtype", to_string(c.dtype)},
          {"axes", describe_axes(c)},
          {"tp", c.model ? c.model->tp : 1},
          {"calls", c.calls},
          {"bytes", problem.traffic_bytes()},
          {"flops", problem.flops},
          {"operands", operands},
          {"parameters", problem.parameters},
          {"features", features}};
}

Case read_case(const OpSpec& op, const Json& described) {
  const std::string dtype = described.at("dtype");
  Case c{.role = described.at("role"), .dtype = parse_dtype(dtype), .calls = described.at("calls")};
  for (const auto& [axis, value] : described.at("axes").items()) {
    if (axis == "tokens") c.tokens = value.get<std::int64_t>();
    if (std::ranges::count(op.axes, axis, &Axis::name) > 0)
      c.shape.emplace_back(axis, value.is_string() ? value.get<std::string>() : value.dump());
  }
  return c;
}

Problem read_problem(const Json& described) {
  Problem problem{.operands = {}, .flops = described.at("flops")};
  described.at("parameters").get_to(problem.parameters);
  for (const Json& operand : described.at("operands")) problem.operands.push_back(read_operand(operand));
  return with_generators(problem);
}

}  // namespace kernelmark::bench
