# Llama 2 70B. Figures from the config that Meta published.
model_type: llama
torch_dtype: float16
num_hidden_layers: 80
hidden_size: 8192
intermediate_size: 28672
vocab_size: 32000
max_position_embeddings: 4096
rms_norm_eps: 1.0e-5
num_attention_heads: 64
num_key_value_heads: 8
