description: One tiny case of each op, with more than one row in each strided operand.
cases:
  - {ops: [rmsnorm, add_rmsnorm, rmsnorm_bwd, softmax, softmax_bwd, softmax_full, swiglu], shapes: rows:2/cols:64}
  - {ops: gemm, shapes: m:2/n:16/k:64}
  - {ops: rope, shapes: tokens:2/q_heads:2/kv_heads:1/dim:8/style:neox}
  - {ops: sparse_gemv, shapes: n:16/k:64/sparsity:50}
  - {ops: quantize, shapes: rows:2/cols:64/scaling:row}
  - {ops: gemm_fp8, shapes: m:2/n:16/k:64/scaling:row}
  - {ops: gemm_w4a16, shapes: m:2/n:16/k:64/weights:awq/group:32}
  - {ops: [attention_decode, attention_prefill], shapes: batch:2/context:3/q_heads:1/kv_heads:1/dim:64}
  - {ops: mla_decode, shapes: batch:2/context:3/q_heads:1/latent:16/rope:16}
  - {ops: batched_gemm, shapes: heads:2/m:2/n:8/k:16}
  - {ops: moe, shapes: tokens:2/experts:4/top:2/hidden:32/inter:16}
  - {ops: grouped_gemm, shapes: tokens:2/experts:4/top:2/n:16/k:32}
  - {ops: moe_route, shapes: tokens:2/experts:16/top:2/scoring:sigmoid}
  - {ops: cross_entropy, shapes: rows:2/cols:64}
  - {ops: sample, shapes: rows:2/cols:64/top_k:5}
  - {ops: causal_conv1d_decode, shapes: batch:2/channels:16/width:4}
  - {ops: gated_delta_decode, shapes: batch:2/k_heads:1/v_heads:2/dim:8}
  - {ops: gated_norm, shapes: tokens:2/heads:2/dim:8}
