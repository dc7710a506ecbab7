#include "bench/harness/case.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "bench/model/text.h"

namespace kernelmark::bench {

const std::string* Case::find(std::string_view axis) const {
  const auto found = std::ranges::find(shape, axis, &AxisValue::axis);
  return found == shape.end() ? nullptr : &found->value;
}

const std::string& Case::word(std::string_view axis) const {
  const std::string* value = find(axis);
  if (value == nullptr) throw std::logic_error(fmt::format("the case {} has no axis '{}'", name(), axis));
  return *value;
}

std::int64_t Case::size(std::string_view axis) const { return std::stoll(word(axis)); }

std::string Case::name() const {
  std::string out = fmt::format("{}/{}/{}", model_name(), role, to_string(dtype));
  if (tokens && find("tokens") == nullptr) out += fmt::format("/tokens:{}", *tokens);
  for (const auto& [axis, value] : shape) out += fmt::format("/{}:{}", axis, value);
  if (model && model->tp > 1) out += fmt::format("/tp:{}", model->tp);
  return out;
}

}  // namespace kernelmark::bench
