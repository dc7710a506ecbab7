# Gemma 3 27B. Figures from the config that Google published.
model_type: gemma3
torch_dtype: bfloat16
num_hidden_layers: 62
hidden_size: 5376
intermediate_size: 21504
vocab_size: 262208
max_position_embeddings: 131072
num_attention_heads: 32
num_key_value_heads: 16
head_dim: 128
sliding_window: 1024
