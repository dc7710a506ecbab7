# Qwen3-235B-A22B. Figures from the config that Alibaba Cloud published.
model_type: qwen3_moe
torch_dtype: bfloat16
num_hidden_layers: 94
hidden_size: 4096
vocab_size: 151936
max_position_embeddings: 40960
rms_norm_eps: 1.0e-6
rope_theta: 1000000
num_attention_heads: 64
num_key_value_heads: 4
head_dim: 128
num_experts: 128
num_experts_per_tok: 8
moe_intermediate_size: 1536
