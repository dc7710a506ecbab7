# Each family has a share of about 200 rows in all. Histories hang on these names: add cases, but do not change them.
description: Every kernel's main paths, no shape twice.
sweeps:
  - {models: [llama3_8b], tokens: [1, 4096], ops: [rmsnorm, add_rmsnorm]}
  - {models: [deepseek_v3], tokens: [16, 1024], ops: rmsnorm, roles: hidden}
  - {models: [deepseek_v3], tokens: 4096, roles: kv_latent}
  - {models: [qwen3_8b], tokens: 1024, roles: q_norm}
  - {models: [qwen2.5_0.5b], tokens: 4096, ops: rmsnorm}
  - {models: [llama3_405b], tokens: 128, ops: add_rmsnorm}
  - {models: [llama70b], tokens: 1024, ops: add_rmsnorm}
  - {models: [llama3_8b], tokens: [1, 16, 128, 4096], roles: down}
  - {models: [llama3_8b], tokens: [8, 64, 1024], roles: qkv}
  - {models: [deepseek_v3], tokens: [1, 16, 128], roles: [qkv_a, router]}
  - {models: [qwen2.5_0.5b], tokens: [1, 1024], roles: o}
  - {models: [llama7b], tokens: 256, roles: o}
cases:
  - {ops: launch}
  - {ops: [read, write, copy], shapes: bytes:33554432}
  - {ops: matmul, shapes: m:4096/n:4096/k:4096}
