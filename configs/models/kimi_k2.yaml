# Kimi-K2. Figures from the config that Moonshot AI published.
model_type: kimi_k2
torch_dtype: bfloat16
num_hidden_layers: 61
hidden_size: 7168
intermediate_size: 18432
vocab_size: 163840
max_position_embeddings: 131072
rms_norm_eps: 1.0e-6
rope_theta: 50000
num_attention_heads: 64
q_lora_rank: 1536
kv_lora_rank: 512
qk_nope_head_dim: 128
qk_rope_head_dim: 64
v_head_dim: 128
first_k_dense_replace: 1
n_routed_experts: 384
n_shared_experts: 1
num_experts_per_tok: 8
moe_intermediate_size: 2048
quantization_config: {quant_method: fp8, weight_block_size: [128, 128]}
