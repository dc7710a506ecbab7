#include "bench/harness/plan/catalog.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "bench/model/builtin.h"

namespace kernelmark::bench {
namespace {

bool takes(const std::vector<Axis>& axes, const std::string& name) {
  return name == "tokens" || std::ranges::count(axes, name, &Axis::name) > 0;
}

bool may_be_left_out(const Axis& axis) { return axis.optional || !axis.sweep.empty(); }

bool lacks(const Shape& shape, const Axis& axis) {
  return !may_be_left_out(axis) && std::ranges::count(shape, axis.name, &AxisValue::axis) == 0;
}

std::string why_no_op_fits(const Shape& shape, const Catalog& catalog) {
  for (const AxisValue& given : shape) {
    if (std::ranges::none_of(catalog, [&](const CatalogEntry& entry) { return takes(entry.axes, given.axis); })) {
      return "unknown axis " + quote(given.axis);
    }
  }
  for (const CatalogEntry& entry : catalog) {
    if (!std::ranges::all_of(shape, [&](const AxisValue& given) { return takes(entry.axes, given.axis); })) continue;
    const auto missing = std::ranges::find_if(entry.axes, [&](const Axis& axis) { return lacks(shape, axis); });
    return "missing axis " + quote(missing->name);
  }
  return "no op has these axes together";
}

}  // namespace

Catalog catalog_of(const Ops& ops) {
  Catalog catalog;
  for (const AnyOp* op : ops) catalog.push_back({op->name, op->axes, op->roles});
  return catalog;
}

Catalog full_catalog(const Ops& ops) {
  Catalog catalog = catalog_of(ops);
  const Node listed = builtin_document("", "ops").value();
  for (const Node& op : listed.children) {
    if (std::ranges::count(catalog, op.key, &CatalogEntry::op) > 0) continue;
    CatalogEntry& entry = catalog.emplace_back(CatalogEntry{op.key, {}, {}});
    for (const Node& list : op.children) {
      for (const Node* item : list.items()) {
        if (list.key == "roles") {
          entry.roles.push_back(item->scalar());
        } else {
          entry.axes.push_back({.name = item->scalar(), .optional = list.key == "optional_axes"});
        }
      }
    }
  }
  return catalog;
}

std::string shape_pattern(const std::vector<Axis>& axes) {
  std::vector<std::string> parts;
  for (const Axis& axis : axes) {
    const std::string values = axis.words.empty() ? "N" : fmt::format("{}", fmt::join(axis.words, "|"));
    parts.push_back(may_be_left_out(axis) ? fmt::format("[{}:{}]", axis.name, values)
                                          : fmt::format("{}:{}", axis.name, values));
  }
  return parts.empty() ? "(no axes)" : fmt::format("{}", fmt::join(parts, "/"));
}

bool has_axes(const Shape& shape, const std::vector<Axis>& axes) {
  return std::ranges::all_of(shape, [&](const AxisValue& given) { return takes(axes, given.axis); }) &&
         std::ranges::none_of(axes, [&](const Axis& axis) { return lacks(shape, axis); });
}

void require_known_axes(const Shape& shape, const Catalog& catalog) {
  if (std::ranges::any_of(catalog, [&](const CatalogEntry& entry) { return has_axes(shape, entry.axes); })) return;
  std::vector<std::string> valid;
  for (const CatalogEntry& entry : catalog)
    valid.push_back(fmt::format("{} for {}", shape_pattern(entry.axes), entry.op));
  throw InputError(fmt::format("{}; valid: {}", why_no_op_fits(shape, catalog), fmt::join(valid, ", ")));
}

}  // namespace kernelmark::bench
