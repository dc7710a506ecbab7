# Qwen2.5-72B. Figures from the config that Alibaba Cloud published.
model_type: qwen2
torch_dtype: bfloat16
num_hidden_layers: 80
hidden_size: 8192
intermediate_size: 29568
vocab_size: 152064
max_position_embeddings: 131072
rms_norm_eps: 1.0e-5
rope_theta: 1000000
num_attention_heads: 64
num_key_value_heads: 8
