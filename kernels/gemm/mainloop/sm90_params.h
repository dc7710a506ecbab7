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
};

struct MainloopMaps {
  OperandMaps x;
  OperandMaps w;
};

/// With as many stages as fit beside `epilogue_bytes`. With several `groups` of rows, each with its own matrix of w,
/// tiles may start anywhere.
cudaError_t plan_mainloop(MainloopParams& params, MainloopMaps& maps, const GemmProblem& args, HopperTile tile,
                          Multicast multicast, int epilogue_bytes, int groups = 1);

}  // namespace kernelmark::detail
