# Qwen3-8B. Figures from the config that Alibaba Cloud published.
model_type: qwen3
torch_dtype: bfloat16
num_hidden_layers: 36
hidden_size: 4096
intermediate_size: 12288
vocab_size: 151936
max_position_embeddings: 40960
rms_norm_eps: 1.0e-6
rope_theta: 1000000
num_attention_heads: 32
num_key_value_heads: 8
head_dim: 128
