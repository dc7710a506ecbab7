description: A tiny case of each variant of attention, and of all at once.
cases:
  - ops: [attention_decode, attention_prefill]
    shapes:
      - batch:2/context:21/q_heads:4/kv_heads:2/dim:48/v_dim:16
      - batch:2/context:21/q_heads:4/kv_heads:2/dim:16/window:5
      - batch:3/context:21/q_heads:4/kv_heads:2/dim:16/page:4/window:5
      - batch:2/context:21/q_heads:4/kv_heads:2/dim:16/queries:3
      - batch:2/context:21/q_heads:4/kv_heads:2/dim:16/sinks:1
      - batch:2/context:21/q_heads:4/kv_heads:2/dim:16/softcap:5
      - batch:2/context:21/q_heads:4/kv_heads:2/dim:16/kv:fp8
      - batch:3/context:21/q_heads:2/kv_heads:1/dim:64/ragged:1
      - batch:3/context:21/q_heads:2/kv_heads:1/dim:64/page:4/ragged:1
      - batch:3/context:33/q_heads:4/kv_heads:2/dim:32/page:4/v_dim:16/queries:3/window:9/sinks:1/softcap:30/kv:fp8/ragged:1
  - ops: mla_decode
    shapes:
      - batch:2/context:9/q_heads:2/latent:512/rope:64
      - batch:3/context:21/q_heads:4/latent:32/rope:16/page:4/queries:2/kv:fp8/ragged:1
  - {ops: batched_gemm, shapes: heads:3/m:5/n:24/k:16}
