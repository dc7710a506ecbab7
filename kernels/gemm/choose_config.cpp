#include "kernels/gemm/choose_config.h"

#include <cstdint>
#include <optional>

#include "kernels/common/operands.h"

namespace kernelmark::detail {
namespace {

/// The Hopper model weighs some hundred launches, which takes longer than a small GEMM. A model has few shapes.
GemmConfig remembered_hopper_config(const GemmProblem& a, const DeviceTraits& device) {
  using Key = std::array<std::int64_t, 7>;
  constexpr std::size_t kSlots = 61;
  thread_local std::array<std::pair<Key, GemmConfig>, kSlots> slots{};

  const Key key = {
      a.m, a.n, a.k, a.operand_bytes(), a.has_block_scales() ? 1 : 0, output_aligned(a) ? 1 : 0, device.sm_count};
  auto& [known, config] = slots.at((a.m + 7 * a.n + 31 * a.k) % kSlots);
  if (known != key) {
    known = key;
    config = choose_hopper_config(a, device);
  }
  return config;
}

/// Its start costs more than the decode kernel's, and it needs enough tiles for most SMs. On the largest GEMMs the
/// decode kernel's blocks, which come and go, keep closer together.
std::optional<StreamConfig> choose_stream_config(const GemmProblem& a, const DeviceTraits& device) {
  constexpr std::int64_t kLeastChunks = 8;
  constexpr std::int64_t kLeastBytesPerSm = 100 << 10;
  constexpr std::int64_t kMostRowsPerSm = 512;
  const std::int64_t chunks = StreamConfig::chunks(a);
  if (a.m <= 8 || chunks < kLeastChunks || !inputs_aligned(a)) return std::nullopt;
  const StreamConfig config{static_cast<int>(ceil_div(chunks, ceil_div(chunks, StreamConfig::kMaxWarps)))};
  const bool pays = a.n * a.k_bytes() >= kLeastBytesPerSm * device.sm_count &&
                    a.n <= kMostRowsPerSm * device.sm_count &&
                    10 * StreamConfig::blocks(a, device) >= 7L * device.sm_count;
  return pays && config.holds(a, device) ? std::optional(config) : std::nullopt;
}

/// With 9 to 16 tokens of FP8, the mma.sync kernels spend their time widening e4m3, which wgmma takes as it is. Once W
/// has a narrow tile for every SM, the stream kernel wins only with most SMs at work and several chunks to each warp.
bool suits_fp8_wgmma(const GemmProblem& a, const DeviceTraits& device) {
  const bool large = a.fp8 && a.m > 8 && a.k >= 2048 && a.n >= 30L * device.sm_count && a.n <= 512L * device.sm_count;
  if (!large || !device.wgmma || !inputs_aligned(a) || !output_aligned(a)) return false;
  const bool short_rows = StreamConfig::chunks(a) <= StreamConfig::kMaxWarps && a.n > 48L * device.sm_count;
  return !choose_stream_config(a, device) || short_rows || 10 * StreamConfig::blocks(a, device) < 8L * device.sm_count;
}

}  // namespace

bool inputs_aligned(const GemmProblem& a) {
  return RowOperands(a.fp8 ? DType::kE4m3 : a.dtype, a.k, {{a.x, a.x_stride}, {a.w, a.w_stride}}).in_vectors();
}

bool output_aligned(const GemmProblem& a) { return RowOperands(a.dtype, a.n, {{a.y, a.y_stride}}).in_vectors(); }

GemmConfig choose_gemm_config(const GemmProblem& a, const DeviceTraits& device) {
  if (a.k == 0) return TiledConfig{.aligned = true};
  if (is_small_for_decode(a, device)) return choose_decode_config(a, device);
  if (suits_fp8_wgmma(a, device)) return remembered_hopper_config(a, device);
  if (const auto stream = choose_stream_config(a, device)) return *stream;
  if (!device.wgmma || !inputs_aligned(a)) {
    if (a.m <= 64) return choose_decode_config(a, device);
    return TiledConfig{inputs_aligned(a),
                       inputs_aligned(a) && !a.fp8 ? TiledConfig::kFewWarps : TiledConfig::kManyWarps};
  }
  // With more than 8 tokens and this many rows, the decode kernel's widest tile makes only two or three blocks for each
  // SM, and the odd ones out cost more than the TMA's start.
  const bool uneven = a.m > 8 && a.n > 64L * device.sm_count && a.n <= 96L * device.sm_count;
  if (a.m <= 16 && !uneven) return choose_decode_config(a, device);
  return remembered_hopper_config(a, device);
}

}  // namespace kernelmark::detail
