# Llama 2 7B. Figures from the config that Meta published.
model_type: llama
torch_dtype: float16
num_hidden_layers: 32
hidden_size: 4096
intermediate_size: 11008
vocab_size: 32000
max_position_embeddings: 4096
rms_norm_eps: 1.0e-5
num_attention_heads: 32
num_key_value_heads: 32
