# Llama 4 Scout. Figures from the config that Meta published.
model_type: llama4
torch_dtype: bfloat16
num_hidden_layers: 48
hidden_size: 5120
intermediate_size: 8192
vocab_size: 202048
max_position_embeddings: 10485760
num_attention_heads: 40
num_key_value_heads: 8
num_local_experts: 16
num_experts_per_tok: 1
