#include "bench/harness/plan/swept_axes.h"

#include <algorithm>
#include <utility>

#include "bench/model/text.h"

namespace kernelmark::bench {
namespace {

std::vector<std::string> values_of(const Axis& axis, const AxisSweeps& sweeps) {
  if (const auto found = sweeps.find(axis.name); found != sweeps.end()) return found->second;
  std::vector<std::string> values;
  values.reserve(axis.sweep.size());
  for (const std::int64_t value : axis.sweep)
    values.push_back(axis.words.empty() ? std::to_string(value) : axis.words.at(value));
  return values;
}

}  // namespace

std::vector<std::string> SweptAxis::parse(const std::string& text) const {
  std::vector<std::string> values;
  const auto add = [&](const std::string& value) {
    if (std::ranges::count(values, value) == 0) values.push_back(value);
  };
  for (const std::string& item : split(text, ',')) {
    if (words.empty()) {
      const auto [first, last] = parse_range(item, 0, 100);
      for (std::int64_t value = first; value <= last; ++value) add(std::to_string(value));
    } else {
      add(words[parse_word(name, item, words)]);
    }
  }
  return values;
}

const std::vector<SweptAxis>& swept_axes() {
  static const std::vector<SweptAxis> axes = {
      {"sparsity", "Percentages for sparse ops, such as 50,90 or 0..100. Default: 0,25,50,75,90"},
      {"scaling", "For FP8 ops, of tensor, row, block. Default: all", {"tensor", "row", "block"}},
      {"format", "What quantize makes, of e4m3, e5m2. Default: e4m3", {"e4m3", "e5m2"}},
  };
  return axes;
}

const SweptAxis* find_swept_axis(std::string_view name) {
  const auto found = std::ranges::find(swept_axes(), name, &SweptAxis::name);
  return found == swept_axes().end() ? nullptr : &*found;
}

std::vector<Shape> swept(const Shape& shape, const std::vector<Axis>& axes, const AxisSweeps& sweeps) {
  std::vector<Shape> shapes = {shape};
  for (const Axis& axis : axes) {
    if (axis.sweep.empty() || std::ranges::count(shape, axis.name, &AxisValue::axis) > 0) continue;
    const std::vector<std::string> values = values_of(axis, sweeps);
    for (const Shape& before : std::exchange(shapes, {})) {
      for (const std::string& value : values) shapes.emplace_back(before).emplace_back(axis.name, value);
    }
  }
  const auto place = [&](const AxisValue& given) { return std::ranges::find(axes, given.axis, &Axis::name); };
  for (Shape& each : shapes) {
    std::erase_if(each, [&](const AxisValue& given) {
      return place(given) != axes.end() && given.value == place(given)->unnamed;
    });
    std::ranges::stable_sort(each, {}, place);
  }
  return shapes;
}

}  // namespace kernelmark::bench
