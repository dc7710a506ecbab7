// The product for many tokens on Hopper. One block stays on each SM and walks the tiles, so that the loads for its next
// tile are under way before it is done with this one.
//
// The tensor cores should not wait for the outputs either. So a finished tile is only rounded into spare registers, and
// leaves during the first slices of the next: 64 columns at a time, through a buffer of each warp's own and the TMA,
// with no barrier between warps.
#pragma once

#include "kernels/gemm/outputs.cuh"
#include "kernels/gemm/sm90_scaled_pipeline.cuh"

namespace kernelmark::detail {

struct PersistentParams {
  PipelineParams pipeline;
  CUtensorMap y;       ///< Boxes are a warp's 16 rows x one piece,
  CUtensorMap y_tail;  ///< or x what is left of a tile after its whole pieces.
};

/// A warp's 16 rows of a finished tile, on their way out.
template <class T, int kN>
class Outbox {
 public:
  static constexpr int kPieceCols = 64;
  static constexpr int kPieces = ceil_div(kN, kPieceCols);
  static constexpr int kPieceBytes = 16 * kPieceCols * kGemmOutputBytes;
  static constexpr int kBuffers = kPieces == 1 ? 1 : 2;
  static constexpr int kBytes = kBuffers * kPieceBytes;

  __device__ Outbox(const PersistentParams& p, std::uint32_t buffers) : p_(p), buffers_(buffers) {}

  __device__ void take(const float (&d)[kN / 2], Corner corner) {
    with_output_type<T>(p_.pipeline.gemm, [&]<class Y>(Y) {
#pragma unroll
      for (int i = 0; i < kN / 4; ++i) words_[i] = Word<Y>::pack(d + 2 * i);
    });
    corner_ = corner;
  }

  /// Through its own buffers. `piece` must be known at compile time.
  __device__ void send(int piece) const {
    if (corner_.row >= p_.pipeline.gemm.m) return;
    piece == 0 ? ptx::tma_store_wait<0>() : ptx::tma_store_wait<kBuffers - 1>();
    send_through(buffers_ + piece % kBuffers * kPieceBytes, piece);
  }

  __device__ void send_through(std::uint32_t buffer, int piece) const {
    if (corner_.row >= p_.pipeline.gemm.m) return;
    const int lane = threadIdx.x % kWarpSize;
    const int cols = min(kPieceCols, kN - piece * kPieceCols);
    __syncwarp();
#pragma unroll
    for (int col = 0; col < cols; col += 16) {
      const int vector = (col * kGemmOutputBytes / kVectorBytes + lane / 16) ^ (cols == kPieceCols ? lane % 8 : 0);
      ptx::stmatrix(buffer + lane % 16 * cols * kGemmOutputBytes + vector * kVectorBytes,
                          words_ + (piece * kPieceCols + col) / 4);
    }
    ptx::fence_proxy_async();
    __syncwarp();
    if (ptx::elect_one())
      ptx::tma_store(cols == kPieceCols ? p_.y : p_.y_tail, corner_.col + piece * kPieceCols, corner_.row, buffer);
  }

 private:
  const PersistentParams& p_;
  std::uint32_t buffers_;
  std::uint32_t words_[kN / 4] = {};
  Corner corner_{INT32_MAX, 0};  // Nothing to send.
};

/// Wide tiles need the producer's registers, and only a whole warpgroup can give them up.
template <int kM, int kN>
constexpr bool kMovesRegisters = (kM * kN) > 128 * 128;

template <class T, int kM, int kN>
constexpr int kPersistentThreads = (kMovesRegisters<kM, kN> ? kM / 16 + 4 : Pipeline<T, kM, kN>::kWarps) * kWarpSize;

template <class T, int kM, int kN>
__global__ void __launch_bounds__((kPersistentThreads<T, kM, kN>), 1)
    gemm_persistent(const __grid_constant__ PersistentParams p) {
  using Ring = PipelineFor<T, kM, kN>;
  using Out = Outbox<T, kN>;
  extern __shared__ PipelineBarriers barriers[];
  Ring ring(p.pipeline, barriers[0]);
  const int warp = ring.warp();
  const int slices = p.pipeline.slices;
  const unsigned units = p.pipeline.units;
  const unsigned clusters = gridDim.x >> (ring.blocks() - 1);
  unsigned unit = blockIdx.x >> (ring.blocks() - 1);
  Corner tile = ring.tile_of(unit);
  const auto next_tile = [&] {
    unit += clusters;
    if (unit < units) tile = ring.tile_of(unit);
    return unit < units;
  };
  ring.blocks() > 1 ? ptx::cluster_sync_relaxed() : __syncthreads();

  if (warp >= Ring::kConsumerWarps) {
    // Load. Every other tile runs backwards along K, and so starts on the rows of x that the L2 still holds.
    if constexpr (kMovesRegisters<kM, kN>) ptx::setmaxnreg_dec<40>();
    ring.produce([&](const auto& load) {
      int direction = 1;
      do {
        load({tile, direction > 0 ? 0 : slices - 1, slices, direction});
        direction = -direction;
      } while (next_tile());
    });
  } else {
    // Multiply, and store the tile before.
    if constexpr (kMovesRegisters<kM, kN>) ptx::setmaxnreg_inc<232>();
    if (warp < 2 && ptx::elect_one()) ptx::prefetch_tensor_map(warp == 0 ? p.y : p.y_tail);
    Out out(p, ptx::shared_address(barriers) + p.pipeline.ring_bytes + warp * Out::kBytes);
    float d[kN / 2] = {};
    for (bool more = true; more;) {
      if constexpr (kIsE4m3<T>) {
        // No registers are spare, but the new sums need those of a piece only once their first product is through.
        ring.consume(d, true, [&](int first_col, int end) {
#pragma unroll
          for (int piece = ceil_div(first_col, Out::kPieceCols); piece * Out::kPieceCols < end; ++piece)
            out.send(piece);
        });
      } else {
#pragma unroll
        for (int piece = 0; piece < Out::kPieces; ++piece) {
          if (piece == 0 || piece < slices) ring.consume(d, piece == 0);
          out.send(piece);
        }
      }
#pragma unroll 1
      for (int slice = kIsE4m3<T> ? 1 : Out::kPieces; slice < slices; ++slice) ring.consume(d, false);
      const Corner own{tile.row + 16 * warp, tile.col};
      more = next_tile();
      ring.finish(d, own);
      out.take(d, own);
    }

    // The last tile leaves all at once, through this warp's rows of x in the stages, which are spent.
    ptx::warpgroup_sync(warp / 4);
#pragma unroll
    for (int piece = 0; piece < Out::kPieces; ++piece)
      out.send_through(ring.stage(piece) + warp * Out::kPieceBytes, piece);
    ptx::tma_store_wait<0>();
  }
}

}  // namespace kernelmark::detail
