#pragma once

#include <cstdint>

#include "kernels/common/dispatch.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/common/row_layout.h"
#include "kernels/common/row_team.cuh"

namespace kernelmark::detail {

/// Calls `launch.operator()<Team, kVectors, kManyWaves>(grid)` for one of `kLayouts`, with a team to each row.
template <const auto& kLayouts, class Launch>
cudaError_t dispatch_row_layout(int index, std::int64_t rows, bool pdl, const Launch& launch) {
  return dispatch_index<kLayouts.size()>(index, [&]<int kIndex>() {
    constexpr RowLayout kLayout = kLayouts[kIndex];
    using Team = RowTeam<kLayout.threads, kLayout.rows_per_block, kLayout.cluster>;
    const Grid grid{.blocks = ceil_div(rows, Team::kRows) * kLayout.cluster,
                    .threads = Team::kBlockThreads,
                    .cluster = kLayout.cluster,
                    .pdl = pdl};
    return launch.template operator()<Team, kLayout.vectors, kLayout.many_waves()>(grid);
  });
}

}  // namespace kernelmark::detail
