#pragma once

#include <cstdint>

#include "baselines/common/elements.cuh"
#include "kernelmark/rope.h"

namespace kernelmark::baselines {

/// Where a head starts. `token` counts through the whole batch.
__host__ __device__ inline std::int64_t head_offset(const RopeArgs& a, const HeadStrides& strides, std::int64_t token,
                                                    std::int64_t head) {
  return token / a.tokens * strides.batch + token % a.tokens * strides.token + head * strides.head;
}

/// rope of the queries, or of the keys, in float64. The table's angles are taken as exact.
class RopeReference {
 public:
  RopeReference(const RopeArgs& a, const RopeHeads& heads)
      : a_(a), in_{a.dtype, heads.in, 0}, strides_(heads.in_strides), rotary_(a.rotary == 0 ? a.dim : a.rotary) {}

  __host__ __device__ Expected output(std::int64_t token, std::int64_t head, std::int64_t d) const {
    const std::int64_t start = head_offset(a_, strides_, token, head);
    if (d >= rotary_) return {in_(0, start + d), 0};

    const std::int64_t half = rotary_ / 2;
    const bool neox = a_.style == RopeStyle::kNeox;
    const std::int64_t angle = neox ? d % half : d / 2;
    const std::int64_t partner = neox ? (d + half) % rotary_ : d ^ 1;
    const float* cos_sin = a_.cos_sin + a_.positions[token] * rotary_;
    Expected turned{};
    turned.add(in_(0, start + d) * cos_sin[angle]);
    turned.add(in_(0, start + partner) * cos_sin[half + angle] * (d < partner ? -1 : 1));
    return turned;
  }

 private:
  RopeArgs a_;
  MatrixView in_;
  HeadStrides strides_;
  std::int64_t rotary_;
};

}  // namespace kernelmark::baselines
