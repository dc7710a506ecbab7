#pragma once

#include "bench/harness/op.h"
#include "kernelmark/attention.h"

namespace kernelmark::bench {

/// For KERNELMARK_REGISTER.
Op<AttentionArgs>& attention_decode_op();
Op<AttentionArgs>& attention_prefill_op();

}  // namespace kernelmark::bench
