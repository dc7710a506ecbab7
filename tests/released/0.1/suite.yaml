version: 1
description: Every key of a suite.
cache: warm
timer: batch
power: rested
pdl: false
seed: 7
dtype: bf16
scaling: [row]
sparsity: [50]
sweeps:
  - models: [model.yaml]
    tokens: 2
    ops: [rmsnorm, add_rmsnorm, gemm, softmax, rope, attention_decode, swiglu, quantize, gemm_fp8]
  - {models: model.yaml, tokens: [1, 3..4, "32..context:doubling"], tp: 2, ops: [gemm, sparse_gemv], roles: [o]}
cases:
  - odd/rows:7/cols:769
  - {ops: launch}
  - {ops: quantize, dtype: fp16, format: [e5m2], scaling: [tensor, block], shapes: [rows:2/cols:256]}
