# Llama 3.1 8B. Figures from the config that Meta published.
model_type: llama
torch_dtype: bfloat16
num_hidden_layers: 32
hidden_size: 4096
intermediate_size: 14336
vocab_size: 128256
max_position_embeddings: 131072
rms_norm_eps: 1.0e-5
rope_theta: 500000
num_attention_heads: 32
num_key_value_heads: 8
