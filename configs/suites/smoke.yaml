description: A few seconds that touch every op, small enough for --device=cpu.
sweeps:
  - {models: [llama7b], tokens: [1, 128], ops: [rmsnorm, add_rmsnorm]}
  - {models: [qwen3_8b, deepseek_v3], tokens: 16, roles: [q_norm, kv_latent]}
cases:
  - {ops: launch}
  - {ops: [read, write, copy], shapes: [bytes:8192, bytes:4194304]}
  - {ops: matmul, shapes: m:128/n:128/k:128}
  - {ops: rmsnorm, dtype: fp32, shapes: odd/rows:7/cols:769}
