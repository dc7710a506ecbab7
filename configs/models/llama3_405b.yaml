# Llama 3.1 405B. Figures from the config that Meta published.
model_type: llama
torch_dtype: bfloat16
num_hidden_layers: 126
hidden_size: 16384
intermediate_size: 53248
vocab_size: 128256
max_position_embeddings: 131072
rms_norm_eps: 1.0e-5
rope_theta: 500000
num_attention_heads: 128
num_key_value_heads: 8
