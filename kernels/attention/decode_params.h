// A decode step as its kernels see it, and the launches that launch_decode() chooses among.
#pragma once

#include "kernels/attention/params.h"

namespace kernelmark::detail {

/// A sequence whose keys were split, and the slots of the workspace that hold its partial states.
struct alignas(16) SplitSequence {
  int sequence;
  int splits;       ///< 0: there is no such sequence.
  int first_slot;   ///< Of split 0.
  int later_slots;  ///< Split i > 0 is at later_slots + i.
};

/// A slot holds one split of one sequence: a row for each query and head.
struct PartialStates {
  float4* outs;             ///< [slots, rows, v_dim / 4]
  SoftmaxState* softmaxes;  ///< [slots, rows]
  SplitSequence* begun_in;  ///< Under stream-K, for each worker: the sequence in whose middle it begins.
  int rows;
};

struct DecodeParams {
  AttentionParams attention;
  Divisor kv_heads;
  Divisor blocks_per_group;  ///< More than one where a KV head has more rows than a block.
  Divisor items_per_row;     ///< An item is four columns of y.
  Divisor items_per_block;   ///< What each block of a cluster finishes.
  Divisor q_heads;
  int team_log2;         ///< Of the warps that share a head's columns.
  int step_keys_log2;    ///< Of the keys that a block takes at a time.
  int row_threads_log2;  ///< Of the threads that merge a row across a block's warps.
  int splits;
  int workers;
  int sequence_cost;  ///< Under stream-K, what starting a sequence weighs, in steps.
  int least_share;    ///< The same of a worker's whole share.
  bool in_cluster;
  bool by_length;
  bool leaves_room;  ///< Most SMs have no block, so the next kernel may as well start on them before the wait.
  PartialStates partials;
};

cudaError_t launch_sm80_decode_16_bit(const AttentionArgs& args, const SplitDecode& config, const DecodeParams& params,
                                      cudaStream_t stream);
cudaError_t launch_sm80_decode_fp8(const AttentionArgs& args, const SplitDecode& config, const DecodeParams& params,
                                   cudaStream_t stream);
cudaError_t launch_sm90_mla_decode(const AttentionArgs& args, const SplitDecode& config, const DecodeParams& params,
                                   cudaStream_t stream);

}  // namespace kernelmark::detail
