// Shapes and placements for the ops that work row by row.
#pragma once

#include <fmt/format.h>

#include <array>
#include <cstdint>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "kernels/common/row_layout.h"
#include "tests/support/trial.h"

namespace kernelmark::test {

struct Geometry {
  std::int64_t rows = 1;
  std::int64_t cols = 1;
  std::array<Placement, 4> of{};  ///< The op's operands.

  [[nodiscard]] std::string describe() const {
    std::string text = fmt::format("{} x {}, placed", rows, cols);
    for (const Placement& placement : of) text += fmt::format(" {}+{}", placement.padding, placement.offset);
    return text;
  }
};

inline std::vector<Geometry> odd_widths() { return {{7, 769}, {2, 513}, {3, 1}}; }

/// Each of the first `operands` off its 16-byte bounds in turn, by its start and by its stride; then all padded.
inline std::vector<Geometry> misalignments(int operands) {
  std::vector<Geometry> out = {{5, 512, {{{.padding = 64}, {.padding = 8}, {.padding = 16}, {.padding = 24}}}}};
  for (int i = 0; i < operands; ++i) {
    for (const Placement placement : {Placement{.offset = 1}, Placement{.padding = 3}})
      out.emplace_back(Geometry{5, 4096}).of.at(i) = placement;
  }
  return out;
}

inline std::vector<Geometry> random_geometries(int count) {
  std::mt19937 random(2026);
  const auto below = [&](std::int64_t end) { return static_cast<std::int64_t>(random() % end); };
  std::vector<Geometry> out(count);
  for (Geometry& g : out) {
    const std::int64_t unit = below(3) == 0 ? 1 : 8;
    g.cols = unit * (1 + below(std::int64_t{2} << below(13)));
    g.rows = 1 + below(1 + (1 << 17) / (g.cols + 64));
    for (Placement& placement : g.of) placement = {.padding = unit * below(3), .offset = unit * below(2)};
  }
  return out;
}

/// Each layout full, and barely needed with rows past the grid that a layout for latency takes.
inline std::vector<Geometry> layout_edges(std::span<const detail::RowLayout> layouts, DType dtype, int sm_count) {
  const std::int64_t vector = detail::kVectorBytes / size_of(dtype);
  std::vector<Geometry> out;
  std::int64_t narrower = 0;
  for (const detail::RowLayout& layout : layouts) {
    const std::int64_t many = layout.max_blocks_per_sm * sm_count / layout.cluster + layout.rows_per_block + 2;
    const std::int64_t least = (narrower < layout.capacity() ? narrower : layout.capacity() / 2) + 1;
    out.push_back({3, layout.capacity() * vector});
    out.push_back({many, least * vector, {{{.padding = vector}}}});
    narrower = layout.capacity();
  }
  return out;
}

/// Each peeled layout as full as it can be. The width is odd, so the rows start at several places in a cache line.
inline std::vector<Geometry> peeled_edges(DType dtype) {
  const std::int64_t vector = detail::kVectorBytes / size_of(dtype);
  std::vector<Geometry> out;
  for (const detail::RowLayout& layout : detail::kPeeledLayouts) {
    const std::int64_t widest = layout.capacity() * vector + 3 * vector - 2;
    const Placement first{.padding = 1, .offset = 128 / size_of(dtype) - (vector - 1)};  // It has the shortest head.
    // The slim clusters are chosen only for more rows than one wave of the usual ones holds.
    const bool slim = layout.cluster > 1 && layout.threads < 256;
    out.push_back({layout.capacity() <= 1024 || slim ? 67 : 3, widest, {first, first, Placement{.offset = 3}}});
  }
  return out;
}

/// Rows that are all edge, or have a vector or two between their edges.
inline std::vector<Geometry> narrow_odd_widths() {
  std::vector<Geometry> out;
  for (std::int64_t cols = 1; cols < 48; cols += 2) out.push_back({11, cols});
  return out;
}

}  // namespace kernelmark::test
