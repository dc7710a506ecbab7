# What each model_type means, from the model's published code: that of transformers where it has the type.
#
#   like      The type that it starts from. Its own entries replace that one's, and null removes one.
#   implies   Values of the keys of model_keys.yaml, wherever a file gives none.
#   defaults  The same, but only for a config.json, which may leave out what its class has as a default.
#   names     Other names that its configs have for keys.
#   ignores   Keys that its configs may have, but its code does not read.
#   requires  Values without which it is refused.
#   known_by  For configs without a model_type: a key that only this type has.
#   refused   Why it cannot be read.
#
# A name that ends in _text or _text_model is that of the type without it.

default:  # Every type starts from this one, and one that is not known is no more than this.
  implies: {norm_type: rms_norm, norm_placement: pre, rms_norm_eps: 1.0e-6, use_qk_norm: false,
            qk_norm_type: per_head, rope_theta: 10000, gated_mlp: true, hidden_act: silu, scoring_func: softmax,
            tie_word_embeddings: false}

# Llama

llama:
  defaults: {num_hidden_layers: 32, hidden_size: 4096, num_attention_heads: 32, intermediate_size: 11008,
             vocab_size: 32000, max_position_embeddings: 2048, use_sliding_window: false}
llava: {like: llama}
mllama:
  like: llama
  defaults: {num_hidden_layers: 40, num_key_value_heads: 8, intermediate_size: 14336, vocab_size: 128256,
             max_position_embeddings: 131072, rms_norm_eps: 1.0e-5, rope_theta: 500000,
             cross_attention_layers: [3, 8, 13, 18, 23, 28, 33, 38]}
llama4:
  implies: {head_dim: 128, rms_norm_eps: 1.0e-5, use_qk_norm: true, qk_norm_only_with_rope: true, rope_theta: 500000,
            rope_interleave: true, no_rope_layer_interval: 4, attention_chunk_size: 8192, n_shared_experts: 1,
            scoring_func: sigmoid}
  defaults: {num_hidden_layers: 48, hidden_size: 5120, num_attention_heads: 40, num_key_value_heads: 8,
             intermediate_size: 8192, intermediate_size_mlp: 16384, vocab_size: 202048, max_position_embeddings: 131072,
             n_routed_experts: 16, num_experts_per_tok: 1}
internlm2:
  like: llama
  defaults: {vocab_size: 103168}

# Qwen

qwen:
  implies: {intermediate_size_is_fused: true}
  names: {head_dim: kv_channels, rms_norm_eps: layer_norm_epsilon}
qwen2:
  implies: {use_sliding_window: false}
  defaults: {num_hidden_layers: 32, hidden_size: 4096, num_attention_heads: 32, num_key_value_heads: 32,
             intermediate_size: 22016, vocab_size: 151936, max_position_embeddings: 32768, sliding_window: 4096,
             max_window_layers: 28}
qwen2_vl:
  like: qwen2
  defaults: {num_hidden_layers: 80, hidden_size: 8192, num_attention_heads: 64, num_key_value_heads: 8,
             intermediate_size: 29568, vocab_size: 152064, rms_norm_eps: 1.0e-5, rope_theta: 1000000,
             max_window_layers: 80}
qwen2_5_vl: {like: qwen2_vl}
qwen2_5_omni:
  like: qwen2
  defaults: {num_hidden_layers: 28, hidden_size: 3584, num_attention_heads: 28, num_key_value_heads: 4,
             intermediate_size: 18944, vocab_size: 152064, rope_theta: 1000000, sliding_window: 32768}
qwen2_moe:
  like: qwen2
  implies: {shared_expert_gate: true}
  requires: {use_sliding_window: false}
  defaults: {num_hidden_layers: 24, hidden_size: 2048, num_attention_heads: 16, num_key_value_heads: 16,
             intermediate_size: 5632, n_routed_experts: 60, num_experts_per_tok: 4, moe_intermediate_size: 1408,
             shared_expert_intermediate_size: 5632}
qwen3:
  like: qwen2
  implies: {use_qk_norm: true, head_dim: 128}
qwen3_vl:
  like: qwen3
  defaults: {max_position_embeddings: 128000, rope_theta: 500000}
qwen3_moe:
  like: qwen2
  implies: {use_qk_norm: true}
  ignores: [max_window_layers, shared_expert_intermediate_size]
  defaults: {num_hidden_layers: 24, hidden_size: 2048, num_key_value_heads: 4, intermediate_size: 6144,
             max_window_layers: null, n_routed_experts: 128, num_experts_per_tok: 8, moe_intermediate_size: 768}
qwen3_vl_moe:
  like: qwen3_moe
  defaults: {num_attention_heads: 16, num_key_value_heads: 16, intermediate_size: 5632, max_position_embeddings: 128000,
             rope_theta: 500000, n_routed_experts: 60, num_experts_per_tok: 4, moe_intermediate_size: 1408}
qwen3_omni_moe:
  like: qwen3_moe
  implies: {use_sliding_window: null}
  defaults: {num_hidden_layers: 28, num_attention_heads: 28, intermediate_size: 18944, vocab_size: 3584,
             rope_theta: 1000000, sliding_window: null}
qwen3_5:
  implies: {use_qk_norm: true, attn_output_gate: true, head_dim: 256, partial_rotary_factor: 0.25,
            full_attention_interval: 4, linear_key_head_dim: 128, linear_value_head_dim: 128,
            linear_conv_kernel_dim: 4, use_sliding_window: false}
  defaults: {num_hidden_layers: 32, hidden_size: 4096, num_attention_heads: 16, num_key_value_heads: 4,
             intermediate_size: 12288, vocab_size: 248320, max_position_embeddings: 32768, linear_num_key_heads: 16,
             linear_num_value_heads: 32}
qwen3_5_moe:
  like: qwen3_5
  implies: {shared_expert_gate: true}
  defaults: {num_hidden_layers: 40, hidden_size: 2048, num_key_value_heads: 2, n_routed_experts: 256,
             num_experts_per_tok: 8, moe_intermediate_size: 512, shared_expert_intermediate_size: 512}
qwen3_next:
  like: qwen3_5_moe
  defaults: {num_hidden_layers: 48, intermediate_size: 5632, vocab_size: 151936, n_routed_experts: 512,
             num_experts_per_tok: 10}

# DeepSeek and Kimi

deepseek: {}
deepseek_v2:
  requires: {use_mla: true}
  defaults: {num_hidden_layers: 32, hidden_size: 4096, num_attention_heads: 32, intermediate_size: 11008,
             vocab_size: 102400, max_position_embeddings: 2048, q_lora_rank: 1536, kv_lora_rank: 512,
             qk_nope_head_dim: 128, qk_rope_head_dim: 64, v_head_dim: 128, n_routed_experts: 64, n_shared_experts: 2,
             moe_intermediate_size: 1407}
deepseek_v3:
  like: deepseek_v2
  implies: {scoring_func: sigmoid}
  defaults: {num_hidden_layers: 61, hidden_size: 7168, num_attention_heads: 128, intermediate_size: 18432,
             vocab_size: 129280, max_position_embeddings: 4096, first_k_dense_replace: 3, n_routed_experts: 256,
             n_shared_experts: 1, num_experts_per_tok: 8, moe_intermediate_size: 2048, n_group: 8, topk_group: 4}
deepseek_v32:
  like: deepseek_v3
  implies: {index_n_heads: 64, index_head_dim: 128}
  defaults: {max_position_embeddings: 163840}
deepseek_inference:  # The configs of DeepSeek's own inference code.
  known_by: n_activated_experts
  names: {hidden_size: dim, intermediate_size: inter_dim, moe_intermediate_size: moe_inter_dim,
          num_hidden_layers: n_layers, first_k_dense_replace: n_dense_layers, num_attention_heads: n_heads,
          num_experts_per_tok: n_activated_experts, n_group: n_expert_groups, topk_group: n_limited_groups}
  defaults: {first_k_dense_replace: 1, n_shared_experts: 2}
deepseek_v4: {refused: its attention is compressed}
kimi_k2: {like: deepseek_v3}
kimi_vl: {like: deepseek_v3}
kimi_linear: {refused: its linear attention is not a gated delta net of Qwen3-Next's kind}

# GLM

chatglm:
  implies: {partial_rotary_factor: 0.5, rope_interleave: true}
  requires: {multi_query_attention: true, rmsnorm: true}
  ignores: [vocab_size]
  names: {num_hidden_layers: num_layers, intermediate_size: ffn_hidden_size, head_dim: kv_channels,
          num_key_value_heads: multi_query_group_num, vocab_size: padded_vocab_size, rms_norm_eps: layernorm_epsilon,
          max_position_embeddings: seq_length}
glm:
  implies: {partial_rotary_factor: 0.5, rope_interleave: true}
  defaults: {num_hidden_layers: 40, hidden_size: 4096, num_attention_heads: 32, num_key_value_heads: 2, head_dim: 128,
             intermediate_size: 13696, vocab_size: 151552, max_position_embeddings: 131072, rms_norm_eps: 1.5625e-7}
glm4:
  like: glm
  implies: {norm_placement: sandwich}
glm4v:
  like: glm4
  implies: {partial_rotary_factor: null}
  defaults: {head_dim: null, max_position_embeddings: 32768, rms_norm_eps: 1.0e-5}
glm4_moe:
  implies: {partial_rotary_factor: 0.5, scoring_func: sigmoid}
  defaults: {num_hidden_layers: 46, hidden_size: 4096, num_attention_heads: 96, num_key_value_heads: 8,
             intermediate_size: 10944, vocab_size: 151552, max_position_embeddings: 131072, rms_norm_eps: 1.0e-5,
             first_k_dense_replace: 1, n_routed_experts: 128, n_shared_experts: 1, num_experts_per_tok: 8,
             moe_intermediate_size: 1408}
glm4v_moe:
  like: glm4_moe
  ignores: [use_qk_norm]
  defaults: {vocab_size: 151424, max_position_embeddings: 65536}
glm4_moe_lite:
  like: deepseek_v3
  defaults: {num_hidden_layers: 47, hidden_size: 2048, num_attention_heads: 20, intermediate_size: 10240,
             vocab_size: 154880, max_position_embeddings: 202752, rms_norm_eps: 1.0e-5, q_lora_rank: 768,
             qk_nope_head_dim: 192, v_head_dim: 256, first_k_dense_replace: 1, n_routed_experts: 64,
             num_experts_per_tok: 4, moe_intermediate_size: 1536, n_group: null, topk_group: null}
glm_moe_dsa:
  like: glm4_moe_lite
  implies: {index_n_heads: 32, index_head_dim: 128}
  defaults: {num_hidden_layers: 78, hidden_size: 6144, num_attention_heads: 64, intermediate_size: 12288,
             q_lora_rank: 2048, first_k_dense_replace: 3, n_routed_experts: 256, num_experts_per_tok: 8,
             moe_intermediate_size: 2048}

# gpt-oss

gpt_oss:
  implies: {head_dim: 64, rms_norm_eps: 1.0e-5, rope_theta: 150000, sliding_window: 128, sliding_window_pattern: 2,
            attention_sinks: true, clamped_experts: true}
  defaults: {num_hidden_layers: 36, hidden_size: 2880, num_attention_heads: 64, num_key_value_heads: 8,
             intermediate_size: 2880, vocab_size: 201088, max_position_embeddings: 131072, n_routed_experts: 128,
             num_experts_per_tok: 4}

# Gemma

gemma:
  implies: {head_dim: 256, hidden_act: gelu_pytorch_tanh, tie_word_embeddings: true}
  defaults: {num_hidden_layers: 28, hidden_size: 3072, num_attention_heads: 16, num_key_value_heads: 16,
             intermediate_size: 24576, vocab_size: 256000, max_position_embeddings: 8192}
gemma2:
  like: gemma
  implies: {norm_placement: sandwich, sliding_window: 4096, sliding_window_pattern: 2, attn_logit_softcapping: 50,
            final_logit_softcapping: 30}
  defaults: {num_hidden_layers: 26, hidden_size: 2304, num_attention_heads: 8, num_key_value_heads: 4,
             intermediate_size: 9216}
gemma3:
  like: gemma2
  implies: {num_attention_heads: 8, num_key_value_heads: 4, vocab_size: 262208, use_qk_norm: true,
            attn_logit_softcapping: null, sliding_window_pattern: 6, rope_theta: 1000000,
            rope_scaling_extends_context: false, final_logit_softcapping: null}
  requires: {use_bidirectional_attention: false}
  defaults: {vocab_size: null, max_position_embeddings: 131072}
gemma3n: {refused: it has AltUp and LAuReL blocks}
gemma4:
  like: gemma2
  implies: {use_qk_norm: true, use_v_norm: true, attn_logit_softcapping: null, sliding_window: 512,
            sliding_window_pattern: 6, last_layer_is_full: true, global_head_dim: 512, attention_k_eq_v: false,
            rope_theta: 1000000, enable_moe_block: false, final_logit_softcapping: null}
  defaults: {num_hidden_layers: 30, vocab_size: 262144, max_position_embeddings: 131072,
             hidden_size_per_layer_input: 256, vocab_size_per_layer_input: 262144}
gemma4_unified:
  like: gemma4
  defaults: {hidden_size_per_layer_input: null, max_position_embeddings: 262144, sliding_window: 1024}

# Mistral

mistral:
  like: llama
  implies: {num_key_value_heads: 8}
  defaults: {intermediate_size: 14336, max_position_embeddings: 131072, sliding_window: 4096, use_sliding_window: null}
ministral: {like: mistral}
ministral3:
  like: mistral
  defaults: {num_hidden_layers: 34, head_dim: 128, vocab_size: 131072, max_position_embeddings: 262144,
             rms_norm_eps: 1.0e-5, rope_theta: 1000000, sliding_window: null}
mixtral:
  like: mistral
  implies: {rms_norm_eps: 1.0e-5, rope_theta: 1000000}
  defaults: {sliding_window: null, n_routed_experts: 8, num_experts_per_tok: 2}
mistral4:
  like: deepseek_v2
  defaults: {num_hidden_layers: 36, intermediate_size: 12288, vocab_size: 131072, max_position_embeddings: 1048576,
             q_lora_rank: 1024, kv_lora_rank: 256, qk_nope_head_dim: 64, n_routed_experts: 128, n_shared_experts: 1,
             num_experts_per_tok: 4, moe_intermediate_size: 2048}

# Phi

phi:
  implies: {norm_type: layer_norm, parallel_attn: true, partial_rotary_factor: 0.5, gated_mlp: false,
            hidden_act: gelu_new}
  names: {use_qk_norm: qk_layernorm}
  defaults: {num_hidden_layers: 24, hidden_size: 2048, num_attention_heads: 32, intermediate_size: 8192,
             vocab_size: 51200, max_position_embeddings: 2048}
phi3:
  like: llama
  implies: {rms_norm_eps: 1.0e-5}
  defaults: {hidden_size: 3072, intermediate_size: 8192, vocab_size: 32064, max_position_embeddings: 4096,
             use_sliding_window: null}
phi3_v: {like: phi3}
phi4mm: {like: phi3}
phi4_multimodal: {like: phi3}
phimoe:
  like: mixtral
  implies: {norm_type: layer_norm}
  defaults: {intermediate_size: 6400, vocab_size: 32064, n_routed_experts: 16}

# OLMo

olmo:
  like: llama
  implies: {norm_type: layer_norm}
  defaults: {vocab_size: 50304}
olmo2:
  like: llama
  implies: {norm_placement: post, use_qk_norm: true, qk_norm_type: per_layer}
  defaults: {vocab_size: 50304, rms_norm_eps: 1.0e-5}
olmo3:
  like: olmo2
  implies: {sliding_window: 4096, sliding_window_pattern: 4}
  defaults: {rope_theta: 500000, use_sliding_window: null}
olmoe:
  like: olmo2
  implies: {norm_placement: pre}
  defaults: {num_hidden_layers: 16, hidden_size: 2048, num_attention_heads: 16, intermediate_size: 2048,
             max_position_embeddings: 4096, n_routed_experts: 64, num_experts_per_tok: 8}

# MiniMax and Ling

minimax_m2:
  implies: {use_qk_norm: true, qk_norm_type: per_layer, scoring_func: sigmoid}
  defaults: {num_hidden_layers: 62, hidden_size: 3072, num_attention_heads: 48, num_key_value_heads: 8, head_dim: 128,
             intermediate_size: 1536, vocab_size: 200064, max_position_embeddings: 196608, rope_theta: 5000000,
             n_routed_experts: 256, num_experts_per_tok: 8}
minimax: {refused: it has lightning attention}
minimax_m1: {like: minimax}
minimax_text_01: {like: minimax}
bailing_moe:
  names: {shared_expert_intermediate_size: moe_shared_expert_intermediate_size}

# Granite

granite: {like: llama}
granitemoe:
  like: llama
  defaults: {n_routed_experts: 8, num_experts_per_tok: 2}
granitemoeshared: {like: granitemoe}
granitemoehybrid:  # Its Mamba layers are refused. Without experts, the shared one is the MLP.
  like: granitemoe
  names: {intermediate_size_mlp: shared_intermediate_size, layer_types: layers_block_type}
  defaults: {layer_types: mamba, position_embedding_type: nope, shared_expert_intermediate_size: 1024,
             intermediate_size_mlp: 1024}

# Command

cohere:
  implies: {norm_type: layer_norm, parallel_attn: true, rope_interleave: true, tie_word_embeddings: true}
  defaults: {num_hidden_layers: 40, hidden_size: 8192, num_attention_heads: 64, intermediate_size: 22528,
             vocab_size: 256000, max_position_embeddings: 8192, rope_theta: 500000}
cohere2:
  like: cohere
  implies: {sliding_window: 4096, sliding_window_pattern: 4, rope_only_in_windows: true}
  ignores: [use_qk_norm]
  defaults: {rope_theta: null}

# LayerNorm, and an MLP without a gate

gpt2:
  implies: {norm_type: layer_norm, position_embedding_type: absolute, gated_mlp: false, hidden_act: gelu_new,
            mlp_ratio: 4, tie_word_embeddings: true}
  names: {num_hidden_layers: n_layer, hidden_size: n_embd, num_attention_heads: n_head, intermediate_size: n_inner,
          max_position_embeddings: n_positions, hidden_act: activation_function}
  defaults: {num_hidden_layers: 12, hidden_size: 768, num_attention_heads: 12, vocab_size: 50257,
             max_position_embeddings: 1024}
gpt_bigcode:
  like: gpt2
  implies: {multi_query: true}
starcoder2:
  implies: {norm_type: layer_norm, gated_mlp: false, hidden_act: gelu_pytorch_tanh, tie_word_embeddings: true}
  defaults: {num_hidden_layers: 30, hidden_size: 3072, num_attention_heads: 24, num_key_value_heads: 2,
             intermediate_size: 12288, vocab_size: 49152, max_position_embeddings: 4096}
gpt_neox:
  implies: {norm_type: layer_norm, partial_rotary_factor: 0.25, gated_mlp: false, hidden_act: gelu}
  defaults: {num_hidden_layers: 44, hidden_size: 6144, num_attention_heads: 64, intermediate_size: 24576,
             vocab_size: 50432, max_position_embeddings: 2048}
falcon:
  implies: {norm_type: layer_norm, parallel_attn: true, multi_query: true, gated_mlp: false, hidden_act: gelu,
            mlp_ratio: 4, tie_word_embeddings: true}
  names: {num_hidden_layers: n_layer, hidden_size: n_embed, num_attention_heads: n_head,
          num_key_value_heads: [num_kv_heads, n_head_kv], intermediate_size: ffn_hidden_size, hidden_act: activation}
  defaults: {num_hidden_layers: 32, hidden_size: 4544, num_attention_heads: 71, vocab_size: 65024,
             max_position_embeddings: 2048}
refinedwebmodel: {like: falcon}
refinedweb:
  like: falcon
  implies: {new_decoder_architecture: true}

# Not decoder-only transformers

bert: {refused: "it is an encoder, not a decoder-only language model"}
distilbert: {like: bert}
modernbert: {like: bert}
roberta: {like: bert}
xlm-roberta: {like: bert}
mamba: {refused: it has Mamba layers}
mamba2: {like: mamba}
bamba: {like: mamba}
falcon_h1: {like: mamba}
falcon_mamba: {like: mamba}
jamba: {like: mamba}
nemotron_h: {like: mamba}
