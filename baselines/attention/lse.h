// The LSE and the merge of two results, as plain loops on the host.
#pragma once

#include "kernelmark/attention.h"

namespace kernelmark::baselines {

/// Fills `args.lse`, unless it is null.
void lse_on_host(const AttentionArgs& args);

void merge_attention_on_host(const MergeAttentionArgs& args);

}  // namespace kernelmark::baselines
