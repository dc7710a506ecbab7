# Each family has a share of about 200 rows in all. Histories hang on these names: add cases, but do not change them.
description: Every kernel's main paths, no shape twice.
sweeps:
  - {models: [llama3_8b], tokens: [1, 4096], ops: [rmsnorm, add_rmsnorm]}
  - {models: [deepseek_v3], tokens: [16, 1024], ops: rmsnorm, roles: hidden}
  - {models: [deepseek_v3], tokens: 4096, ops: rmsnorm, roles: kv_latent}
  - {models: [qwen3_8b], tokens: 1024, ops: rmsnorm, roles: q_norm}
  - {models: [qwen2.5_0.5b], tokens: 4096, ops: rmsnorm}
  - {models: [llama3_405b], tokens: 128, ops: add_rmsnorm}
  - {models: [llama70b], tokens: 1024, ops: add_rmsnorm}
  - {models: [llama3_8b], tokens: [1, 16, 128, 4096], ops: gemm, roles: down}
  - {models: [llama3_8b], tokens: [8, 64, 1024], ops: gemm, roles: qkv}
  - {models: [deepseek_v3], tokens: [1, 16, 128], ops: gemm, roles: [qkv_a, router]}
  - {models: [qwen2.5_0.5b], tokens: [1, 1024], ops: gemm, roles: o}
  - {models: [llama7b], tokens: 256, ops: gemm, roles: o}
  - {models: [llama3_8b, qwen2.5_0.5b], tokens: 4096, ops: rmsnorm_bwd}
  - {models: [llama3_405b], tokens: 1024, ops: rmsnorm_bwd}
  - {models: [llama3_8b], tokens: [1, 1024], ops: softmax}
  - {models: [qwen2.5_0.5b], tokens: [16, 128], ops: [softmax, softmax_bwd], roles: logits}
  - {models: [llama3_8b], tokens: 2048, ops: [softmax_bwd, softmax_full], roles: hidden}
  - {models: [llama3_8b, deepseek_v3], tokens: [1, 4096], ops: rope}
  - {models: [llama3_8b], tokens: [1, 4096], ops: swiglu}
  - {models: [deepseek_v3], tokens: 4096, ops: swiglu, roles: expert}
  - {models: [llama3_8b], tokens: 1, ops: sparse_gemv, roles: [o, gate_up, down], sparsity: [50, 90]}
  - {models: [llama3_8b], tokens: [1, 4096], ops: quantize, roles: qkv}
  - {models: [llama3_8b], tokens: [1, 16, 4096], ops: gemm_fp8, roles: qkv, scaling: [block]}
  - {models: [deepseek_v3], tokens: 128, ops: gemm_fp8, roles: router, scaling: [tensor]}
  - {models: [llama3_8b, qwen2.5_0.5b], tokens: [1, 32, 2048], ops: [attention_decode, attention_prefill]}
  - {models: [qwen3_30b_a3b], tokens: [1, 16, 1024], ops: moe}
  - {models: [deepseek_v3], tokens: [1, 128], tp: 8, ops: moe, weights: fp8}
  - {models: [deepseek_v3, qwen3_30b_a3b], tokens: 16, ops: moe_route}
  - {models: [deepseek_v2_lite], tokens: 128, ops: grouped_gemm, roles: expert_down}
cases:
  - {ops: [attention_decode, attention_prefill], shapes: batch:4/context:1024/q_heads:32/kv_heads:8/dim:128/page:16}
  - {ops: launch}
  - {ops: [read, write, copy], shapes: bytes:33554432}
  - {ops: matmul, shapes: m:4096/n:4096/k:4096}
  - {ops: softmax, shapes: [rows:1792/cols:128, odd/rows:256/cols:50257]}
  - {ops: rope, shapes: tokens:1024/q_heads:32/kv_heads:8/dim:128/style:neox/rotary:64/inplace:1}
