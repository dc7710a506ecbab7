description: A few seconds that touch every kernel, small enough for --device=cpu.
sweeps:
  - {models: [llama7b], tokens: [1, 128], ops: [rmsnorm, add_rmsnorm]}
  - {models: [qwen3_8b, deepseek_v3], tokens: 16, roles: [q_norm, kv_latent]}
cases:
  - {ops: launch}
  - {ops: [read, write, copy], shapes: [bytes:8192, bytes:4194304]}
  - {ops: matmul, shapes: m:128/n:128/k:128}
  - {ops: gemm, shapes: [m:1/n:896/k:896, m:16/n:256/k:512, m:128/n:128/k:128, odd/m:3/n:65/k:129]}
  - {ops: rmsnorm, dtype: fp32, shapes: odd/rows:7/cols:769}
  - {ops: [rmsnorm_bwd, softmax, softmax_bwd, softmax_full, swiglu], shapes: [rows:16/cols:4096, odd/rows:7/cols:769]}
  - {ops: softmax, shapes: logits/rows:1/cols:32000}
  - ops: rope
    shapes:
      - tokens:16/q_heads:8/kv_heads:2/dim:32/style:neox
      - odd/tokens:3/q_heads:3/kv_heads:0/dim:64/style:interleaved/batch:2/rotary:6/inplace:1
  - {ops: sparse_gemv, dtype: fp16, sparsity: [0, 50], shapes: [n:896/k:896, odd/n:65/k:129]}
  - {ops: quantize, shapes: [rows:16/cols:4096/scaling:row, odd/rows:7/cols:769]}
  - {ops: gemm_fp8, shapes: m:3/n:192/k:512}
  - {ops: moe, shapes: [tokens:5/experts:8/top:2/hidden:128/inter:64, odd/tokens:3/experts:6/top:3/hidden:72/inter:40/act:clamped/ep:2]}
  - {ops: gemm_w4a16, shapes: [m:3/n:64/k:256/weights:gptq, odd/m:17/n:72/k:160/weights:awq/group:64, m:1/n:7/k:96/weights:mxfp4]}
  - {ops: moe, shapes: "tokens:2/experts:4/top:2/hidden:128/inter:128/weights:fp8,mxfp4"}
  - {ops: grouped_gemm, shapes: tokens:5/experts:8/top:2/n:72/k:128}
  - {ops: moe_route, shapes: [tokens:3/experts:60/top:4/scoring:softmax, tokens:16/experts:256/top:8/scoring:sigmoid/groups:8/keep:4]}
  - ops: [attention_decode, attention_prefill]
    shapes:
      - batch:2/context:64/q_heads:4/kv_heads:1/dim:128
      - odd/batch:3/context:33/q_heads:7/kv_heads:1/dim:64/page:16
  - {ops: mla_decode, shapes: batch:2/context:9/q_heads:2/latent:32/rope:16/page:4}
  - {ops: batched_gemm, shapes: heads:2/m:3/n:32/k:16}
  - {ops: sample, shapes: [rows:64/cols:300/top_k:20/top_p:90, odd/rows:33/cols:131/min_p:5]}
  - {ops: cross_entropy, shapes: [rows:4/cols:1000, odd/rows:7/cols:769/smoothing:10/softcap:30]}
  - {ops: causal_conv1d_decode, shapes: batch:3/channels:96/width:4}
  - {ops: gated_delta_decode, shapes: [batch:2/k_heads:1/v_heads:2/dim:64, odd/batch:3/k_heads:2/v_heads:6/dim:10/v_dim:7]}
  - {ops: gated_norm, shapes: tokens:3/heads:2/dim:128}
  - {ops: fused_gemm, shapes: [m:1/n:256/k:896/norm:1/epilogue:swiglu, odd/m:3/n:65/k:136/norm:0/epilogue:residual/bias:1]}
  - ops: rope_cache
    shapes:
      - tokens:19/q_heads:4/kv_heads:2/dim:64/style:neox/norm:1
      - odd/tokens:3/q_heads:3/kv_heads:1/dim:24/style:interleaved/norm:1/rotary:8/latent:264/kv:fp8
  - {ops: qkv_rope_cache, shapes: tokens:2/hidden:256/q_heads:4/kv_heads:2/dim:32/style:neox/norm:1}
  - {ops: add_rmsnorm_quantize, shapes: rows:3/cols:904}
