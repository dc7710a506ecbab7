# Qwen2.5-0.5B. Figures from the config that Alibaba Cloud published.
model_type: qwen2
torch_dtype: bfloat16
num_hidden_layers: 24
hidden_size: 896
intermediate_size: 4864
vocab_size: 151936
max_position_embeddings: 32768
rms_norm_eps: 1.0e-6
rope_theta: 1000000
num_attention_heads: 14
num_key_value_heads: 2
tie_word_embeddings: true
