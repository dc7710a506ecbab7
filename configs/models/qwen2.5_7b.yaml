# Qwen2.5-7B. Figures from the config that Alibaba Cloud published.
model_type: qwen2
torch_dtype: bfloat16
num_hidden_layers: 28
hidden_size: 3584
intermediate_size: 18944
vocab_size: 152064
max_position_embeddings: 131072
rms_norm_eps: 1.0e-6
rope_theta: 1000000
num_attention_heads: 28
num_key_value_heads: 4
