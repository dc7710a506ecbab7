#include "bench/harness/plan/catalog.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "bench/model/input_error.h"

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
  for (const Family& family : builtin_families()) {
    for (const OpSpec& op : family.ops) {
      // A user's op may bear the name of a built-in one, whose shapes and roles the built-in suites still hold.
      const auto is_the_same = [&](const AnyOp* own) {
        return own->name == op.name && own->roles == op.roles && shape_pattern(own->axes) == shape_pattern(op.axes);
      };
      if (std::ranges::none_of(ops, is_the_same)) catalog.push_back({op.name, op.axes, op.roles, family.program});
    }
  }
  return catalog;
}

Catalog candidates(Catalog catalog, const std::vector<std::string>& ops) {
  std::erase_if(catalog, [&](const CatalogEntry& entry) {
    return ops.empty() ? entry.axes.empty() : std::ranges::count(ops, entry.op) == 0;
  });
  return catalog;
}

std::string programs_that_take(const Shape& shape, const Catalog& catalog) {
  std::vector<std::string> programs;
  for (const CatalogEntry& entry : catalog) {
    if (!entry.program.empty() && has_axes(shape, entry.axes) && std::ranges::count(programs, entry.program) == 0)
      programs.push_back(entry.program);
  }
  return fmt::format("{}", fmt::join(programs, ", "));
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
