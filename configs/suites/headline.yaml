description: The shapes on which the kernels are set against the best public ones.
dtype: bf16
cases:
  - ops: rmsnorm
    shapes:
      - rows:1/cols:896
      - rows:1/cols:4096
      - rows:32/cols:4096
      - rows:512/cols:4096
      - rows:4096/cols:896
      - rows:4096/cols:4096
      - rows:4096/cols:7168
      - rows:16384/cols:8192
      - rows:131072/cols:128
  - ops: add_rmsnorm
    shapes:
      - rows:1/cols:4096
      - rows:4096/cols:4096
  - ops: rmsnorm_bwd
    shapes:
      - rows:4096/cols:4096
      - rows:16384/cols:8192
  - ops: gemm
    shapes:
      - m:1/n:2112/k:7168
      - m:8/n:2112/k:7168
      - m:16/n:2112/k:7168
      - m:1/n:256/k:7168
      - m:16/n:256/k:7168
      - m:1/n:896/k:896
      - m:1/n:4864/k:896
      - m:1/n:896/k:4864
      - m:1/n:4096/k:4096
      - m:16/n:4096/k:4096
      - m:1/n:14336/k:4096
      - m:16/n:4096/k:14336
      - m:64/n:4096/k:4096
      - m:128/n:896/k:4864
      - m:128/n:14336/k:4096
  - ops: softmax
    shapes:
      - rows:14/cols:128
      - rows:2048/cols:4096
      - rows:16384/cols:4096
      - rows:1/cols:151936
      - rows:32/cols:151936
      - rows:1024/cols:128256
  - ops: softmax_bwd
    shapes:
      - rows:2048/cols:4096
      - rows:16384/cols:4096
      - rows:1024/cols:128256
  - ops: rope
    shapes:
      - tokens:1/q_heads:32/kv_heads:0/dim:128/style:interleaved
      - tokens:32/q_heads:32/kv_heads:0/dim:128/style:interleaved
      - tokens:4096/q_heads:32/kv_heads:0/dim:128/style:interleaved
      - tokens:4096/q_heads:64/kv_heads:0/dim:128/style:interleaved
      - tokens:16384/q_heads:32/kv_heads:0/dim:128/style:interleaved
      - tokens:4096/q_heads:32/kv_heads:0/dim:64/style:interleaved
  - ops: swiglu
    shapes:
      - rows:1/cols:14336
      - rows:4096/cols:14336
  - {ops: sparse_gemv, dtype: fp16, sparsity: [0, 25, 40, 50, 75, 90], shapes: n:14336/k:4096}
  - {ops: gemm_fp8, shapes: m:16/n:14336/k:4096/scaling:tensor}
  - ops: attention_decode
    shapes:
      - batch:1/context:4096/q_heads:32/kv_heads:8/dim:128
      - batch:1/context:32768/q_heads:32/kv_heads:8/dim:128
      - batch:32/context:4096/q_heads:32/kv_heads:8/dim:128
      - batch:32/context:32768/q_heads:32/kv_heads:8/dim:128/page:16/window:1024
      - batch:32/context:4096/q_heads:32/kv_heads:8/dim:128/kv:fp8
      - batch:32/context:4096/q_heads:16/kv_heads:8/dim:256/page:16/softcap:50
      - batch:256/context:1024/q_heads:64/kv_heads:8/dim:64/page:16/window:128/sinks:1
      - batch:64/context:131072/q_heads:32/kv_heads:8/dim:128/page:16/ragged:7
  - ops: mla_decode
    shapes:
      - batch:1/context:4096,32768/q_heads:16,128/latent:512/rope:64
      - batch:32,128/context:4096/q_heads:16,128/latent:512/rope:64
  - ops: batched_gemm
    shapes: [heads:16/m:32/n:512/k:128, heads:16/m:32/n:128/k:512]
  - ops: attention_prefill
    shapes:
      - batch:1/context:4096/q_heads:32/kv_heads:8/dim:128
      - batch:1/context:16384/q_heads:32/kv_heads:8/dim:128
      - batch:1/context:8192/q_heads:16/kv_heads:16/dim:192/v_dim:128
      - batch:1/context:8192/q_heads:16/kv_heads:8/dim:256
      - batch:1/context:16384/q_heads:32/kv_heads:8/dim:128/window:1024
  - ops: moe
    shapes:
      - tokens:1,16,128,1024,4096/experts:128/top:8/hidden:2048/inter:768
      - tokens:1,16,128,1024,4096/experts:256/top:8/hidden:7168/inter:256/weights:fp8
  - ops: moe_route
    shapes:
      - tokens:1,128/experts:256/top:8/scoring:sigmoid/groups:8/keep:4
      - tokens:1,128/experts:256/top:8/scoring:softmax
  - ops: moe
    shapes: ["tokens:1,16,32,64,128,1024/experts:128/top:4/hidden:2880/inter:2880/weights:mxfp4/act:clamped"]
  - ops: gemm_w4a16
    shapes:
      - m:1,8,16,4096/n:4096/k:4096
      - m:1/n:6144/k:4096
      - m:1,8,16,64,256,4096/n:28672/k:4096
      - m:1,8,16,64,4096/n:4096/k:14336
      - m:1/n:28672/k:4096/weights:awq,mxfp4
  - ops: sample
    dtype: fp32
    shapes: ["rows:1,32,256/cols:151936/top_k:50/top_p:90", "rows:1,256/cols:151936/top_p:90"]
  - ops: cross_entropy
    shapes: rows:4096/cols:128256
  - ops: gated_delta_decode
    shapes: batch:1,32,256/k_heads:16/v_heads:32/dim:128
  - ops: fused_gemm
    shapes:
      - m:1/n:14336/k:4096/norm:1/epilogue:swiglu
      - m:16/n:14336/k:4096/norm:0/epilogue:swiglu
      - m:1,16/n:4096/k:14336/norm:0/epilogue:residual
  - ops: qkv_rope_cache
    shapes: tokens:1/hidden:4096/q_heads:32/kv_heads:8/dim:128/style:neox/norm:1
  - ops: rope_cache
    shapes: tokens:1,4096/q_heads:32/kv_heads:8/dim:128/style:neox/norm:1
  - ops: add_rmsnorm_quantize
    shapes: rows:1,4096/cols:7168/scaling:block
