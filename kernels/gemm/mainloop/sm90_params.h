// What the host works out for Hopper's mainloops.
#pragma once

#include <cuda.h>

#include "kernels/gemm/config.h"
#include "kernels/gemm/params.h"

namespace kernelmark::detail {

/// A mainloop's shared memory is a header of barriers and w's scales, the stages, and with block scales those of x.
inline constexpr int kMainloopHeaderBytes = 1024;
inline constexpr int kMaxStages = 12;
inline constexpr int kHopperSharedBytes = 227 << 10;

/// x or w for the TMA. A box is a tile's rows, or half of them where the operand is multicast. Rows past the end would
/// arrive as zeros, but far more slowly than real ones, so the last box has a map of its own that stops short. The rest
/// of its stage is then stale, and spoils only outputs that do not exist.
struct OperandMaps {
  CUtensorMap whole;
  CUtensorMap last;
};

/// What a grouped GEMM loads for a tile: x's rows through an index, and w in two halves.
struct GroupedLoads {
  const std::int32_t* x_rows;  ///< Null where the rows of the groups are those of x.
  int w_half_offset;           ///< From the first half's rows to the second's: half a tile, or from gate to up.
  bool w_is_read_once;         ///< Usually, by one tile of rows. It then leaves the L2 to the activations.
  int w_burst = 1;             ///< The k-blocks of w that are loaded together. plan_grouped_mainloop() sets it.
};

/// Apart from the maps, so that a kernel's scalars can lie together: each further line of the constant cache that a
/// block needs first delays its start.
struct MainloopParams {
  int stages;
  int shared_bytes;  ///< A multiple of 1024. The epilogue's buffers come next.
  Multicast multicast;
  /// Where the loads stop short. That suits only tiles that start on multiples of their size.
  int x_rows;
  int w_rows;
  GemmParams gemm;
  GroupedLoads grouped;
};

struct MainloopMaps {
  OperandMaps x;
  OperandMaps w;
};

/// With as many stages as fit beside `epilogue_bytes`.
cudaError_t plan_mainloop(MainloopParams& params, MainloopMaps& maps, const GemmProblem& args, HopperTile tile,
                          Multicast multicast, int epilogue_bytes);

/// The same for `groups` of rows, each with its own matrix of w. Only the `whole` maps are made: that of w for half a
/// tile, and that of x unless it is gathered.
cudaError_t plan_grouped_mainloop(MainloopParams& params, MainloopMaps& maps, const GemmProblem& args, HopperTile tile,
                                  int epilogue_bytes, int groups, GroupedLoads loads);

}  // namespace kernelmark::detail
