# Llama 3.2 1B. Figures from the config that Meta published.
model_type: llama
torch_dtype: bfloat16
num_hidden_layers: 16
hidden_size: 2048
intermediate_size: 8192
vocab_size: 128256
max_position_embeddings: 131072
rms_norm_eps: 1.0e-5
rope_theta: 500000
num_attention_heads: 32
num_key_value_heads: 8
head_dim: 64
tie_word_embeddings: true
