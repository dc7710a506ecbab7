description: DeepSeek-V3's fused q_a and kv_a projection, 2112 x 7168, at every decode batch up to 16.
models: [deepseek_v3]
tokens: 1..16
ops: gemm
roles: qkv_a
