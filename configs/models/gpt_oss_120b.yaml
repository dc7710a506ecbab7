# gpt-oss-120b. Figures from the config that OpenAI published.
model_type: gpt_oss
num_hidden_layers: 36
hidden_size: 2880
intermediate_size: 2880
vocab_size: 201088
max_position_embeddings: 131072
num_attention_heads: 64
num_key_value_heads: 8
head_dim: 64
sliding_window: 128
num_local_experts: 128
num_experts_per_tok: 4
quantization_config: {quant_method: mxfp4, modules_to_not_convert: [self_attn]}
