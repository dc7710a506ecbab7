// One suite serves every program. The catalog lets a program tell another program's op, role or axis, which it passes
// over, from a misspelt one, which it refuses.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bench/harness/any_op.h"

namespace kernelmark::bench {

struct CatalogEntry {
  std::string op;
  std::vector<Axis> axes;
  std::vector<std::string> roles;
  std::string program{};  ///< Empty for the running program's own ops.
};

using Catalog = std::vector<CatalogEntry>;

Catalog catalog_of(const Ops& ops);

/// `ops`, and those of every built-in family.
Catalog full_catalog(const Ops& ops);

/// The entries that `ops` names, or if it is empty, all that have axes.
Catalog candidates(Catalog catalog, const std::vector<std::string>& ops);

/// Such as "bench_a, bench_b". Empty if no other program has an op with the axes of `shape`.
std::string programs_that_take(const Shape& shape, const Catalog& catalog);

/// Such as "rows:N/cols:N".
std::string shape_pattern(const std::vector<Axis>& axes);

/// Whether `shape` names these axes and no others. It may also lead with "tokens", as a name does.
bool has_axes(const Shape& shape, const std::vector<Axis>& axes);

/// Throws an InputError, with the valid shapes, unless `shape` has the axes of some op in `catalog`.
void require_known_axes(const Shape& shape, const Catalog& catalog);

}  // namespace kernelmark::bench
