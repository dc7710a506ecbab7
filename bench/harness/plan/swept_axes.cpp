#include "bench/harness/plan/swept_axes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>

namespace kernelmark::bench {
namespace {

std::vector<std::string> values_of(const Axis& axis, const AxisSweeps& sweeps, const Model* model = nullptr) {
  std::vector<std::string> values;
  if (const auto found = sweeps.find(axis.name); found != sweeps.end()) {
    std::ranges::copy_if(found->second, std::back_inserter(values), [&](const std::string& value) {
      return axis.words.empty() || std::ranges::count(axis.words, value) > 0;
    });
    return values;
  }
  if (model != nullptr && axis.model_value) return {axis.model_value(*model)};
  values.reserve(axis.sweep.size());
  for (const std::int64_t value : axis.sweep)
    values.push_back(axis.words.empty() ? std::to_string(value) : axis.words.at(value));
  return values;
}

}  // namespace

std::vector<Axis> swept_axes(const Catalog& catalog) {
  std::vector<Axis> axes;
  for (const CatalogEntry& entry : catalog) {
    for (const Axis& axis : entry.axes) {
      if (!axis.help.empty() && std::ranges::count(axes, axis.name, &Axis::name) == 0) axes.push_back(axis);
    }
  }
  return axes;
}

std::string describe_flag(const Axis& axis) {
  const std::string words = axis.words.empty() ? "" : fmt::format(", of {}", fmt::join(axis.words, ", "));
  return fmt::format("{}{}. Default: {}", axis.help, words, fmt::join(values_of(axis, {}), ","));
}

std::vector<Shape> crossed(const std::vector<Shape>& shapes, const std::string& axis,
                           const std::vector<std::string>& values) {
  std::vector<Shape> out;
  for (const Shape& shape : shapes) {
    for (const std::string& value : values) out.emplace_back(shape).emplace_back(axis, value);
  }
  return out;
}

std::vector<Shape> swept(const Shape& shape, const std::vector<Axis>& axes, const AxisSweeps& sweeps,
                         const Model* model) {
  std::vector<Shape> shapes = {shape};
  for (const Axis& axis : axes) {
    if (!axis.sweep.empty() && std::ranges::count(shape, axis.name, &AxisValue::axis) == 0)
      shapes = crossed(shapes, axis.name, values_of(axis, sweeps, model));
  }
  const auto place = [&](const AxisValue& given) { return std::ranges::find(axes, given.axis, &Axis::name); };
  for (Shape& each : shapes) {
    std::erase_if(each, [&, whole = each](const AxisValue& given) {
      const auto axis = place(given);
      return axis != axes.end() && given.value == (axis->unnamed_in ? axis->unnamed_in(whole) : axis->unnamed);
    });
    std::ranges::stable_sort(each, {}, place);
  }
  return shapes;
}

}  // namespace kernelmark::bench
