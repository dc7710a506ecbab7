# Qwen3-Next-80B-A3B. Figures from the config that Alibaba Cloud published.
model_type: qwen3_next
torch_dtype: bfloat16
num_hidden_layers: 48
hidden_size: 2048
vocab_size: 151936
max_position_embeddings: 262144
rms_norm_eps: 1.0e-6
rope_theta: 10000000
num_attention_heads: 16
num_key_value_heads: 2
head_dim: 256
linear_num_key_heads: 16
linear_num_value_heads: 32
num_experts: 512
num_experts_per_tok: 10
moe_intermediate_size: 512
shared_expert_intermediate_size: 512
