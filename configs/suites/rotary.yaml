description: RoPE on packed and on dense batches, in both styles.
cases:
  - ops: rope
    shapes:
      - tokens:1/q_heads:32/kv_heads:0/dim:128/style:interleaved
      - tokens:32/q_heads:32/kv_heads:0/dim:128/style:interleaved
      - tokens:4096/q_heads:32/kv_heads:0/dim:128/style:interleaved
      - tokens:4096/q_heads:64/kv_heads:0/dim:128/style:interleaved
      - tokens:2048/q_heads:32/kv_heads:0/dim:128/style:interleaved/batch:8
      - tokens:1024/q_heads:32/kv_heads:0/dim:64/style:interleaved/batch:4
      - tokens:1/q_heads:32/kv_heads:0/dim:128/style:neox
      - tokens:32/q_heads:32/kv_heads:0/dim:128/style:neox
      - tokens:4096/q_heads:32/kv_heads:0/dim:128/style:neox
      - tokens:4096/q_heads:64/kv_heads:0/dim:128/style:neox
      - tokens:2048/q_heads:32/kv_heads:0/dim:128/style:neox/batch:8
      - tokens:1024/q_heads:32/kv_heads:0/dim:64/style:neox/batch:4
