# Mixtral 8x7B. Figures from the config that Mistral AI published.
model_type: mixtral
torch_dtype: bfloat16
num_hidden_layers: 32
hidden_size: 4096
intermediate_size: 14336
vocab_size: 32000
max_position_embeddings: 32768
num_attention_heads: 32
num_key_value_heads: 8
num_local_experts: 8
num_experts_per_tok: 2
