#pragma once

#include <cstdint>

#include "kernelmark/rope.h"
#include "kernels/common/divisor.h"

namespace kernelmark::detail {

/// A thread is one of the lanes that span a head, in one of the groups of heads of one token. Widths and strides count
/// accesses: vectors or single elements, as the kernel reads them.
struct RopeParams {
  struct Tensor {
    const void* in;
    void* out;
    HeadStrides in_strides;
    HeadStrides out_strides;
    unsigned heads;
    unsigned width;  ///< Of what is written: in place, only what is turned.
  };

  // What the scouts need comes first, in one line of the constant cache.
  const std::int32_t* positions;
  const float* cos_sin;
  unsigned last_row;     ///< Of the table,
  unsigned row_bytes;    ///< and the size of one.
  unsigned first_token;  ///< Of this launch, counted through the batch.
  unsigned last_scouted_token;
  unsigned scout_blocks;
  bool pdl;
  unsigned threads;  ///< Not counting the scouts.
  Divisor threads_per_token;
  Divisor lanes;
  Divisor tokens_per_sequence;
  unsigned q_groups;
  Tensor q;
  Tensor k;
};

}  // namespace kernelmark::detail
