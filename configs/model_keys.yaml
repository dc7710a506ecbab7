# The keys of a model's config, whatever its type. docs/models.md says what each means.

# Each key that is read, and its other names.
read:
  model_type: []
  dtype: [torch_dtype]
  num_hidden_layers: []
  hidden_size: []
  vocab_size: []
  tie_word_embeddings: []
  max_position_embeddings: []
  quantization_config: [compression_config]
  per_layer_config: []
  # Norms
  norm_type: []
  norm_placement: []
  rms_norm_eps: []
  parallel_attn: []
  num_ln_in_parallel_attn: []
  use_qk_norm: []
  qk_norm_type: []
  qk_norm_only_with_rope: []
  use_v_norm: []
  # Attention
  num_attention_heads: []
  num_key_value_heads: []
  head_dim: []
  multi_query: []
  new_decoder_architecture: []
  attn_output_gate: []
  attention_sinks: []
  attn_logit_softcapping: []
  final_logit_softcapping: []
  global_head_dim: []
  num_global_key_value_heads: []
  attention_k_eq_v: []
  num_kv_shared_layers: []
  q_lora_rank: []
  kv_lora_rank: []
  qk_nope_head_dim: []
  qk_rope_head_dim: []
  v_head_dim: []
  index_n_heads: []
  index_head_dim: []
  indexer_types: []
  index_topk_freq: []
  index_skip_topk_offset: []
  # Kinds of layer
  layer_types: []
  sliding_window: []
  use_sliding_window: []
  sliding_window_pattern: [_sliding_window_pattern]
  max_window_layers: []
  last_layer_is_full: []
  attention_chunk_size: []
  cross_attention_layers: []
  full_attention_interval: []
  linear_num_key_heads: []
  linear_num_value_heads: []
  linear_key_head_dim: []
  linear_value_head_dim: []
  linear_conv_kernel_dim: []
  hidden_size_per_layer_input: []
  vocab_size_per_layer_input: []
  # Positions
  position_embedding_type: []
  alibi: []
  rope_theta: [rotary_emb_base]
  rope_parameters: [rope_scaling]
  rope_scaling_extends_context: []
  rope_interleave: []
  partial_rotary_factor: [rotary_pct]
  rotary_dim: []
  no_rope_layers: []
  no_rope_layer_interval: []
  rope_only_in_windows: []
  # MLP
  intermediate_size: []
  intermediate_size_mlp: []
  intermediate_size_is_fused: []
  mlp_ratio: []
  gated_mlp: []
  hidden_act: [hidden_activation]
  use_double_wide_mlp: []
  # Experts
  n_routed_experts: [num_experts, num_local_experts]
  num_experts_per_tok: [experts_per_token, top_k_experts]
  moe_intermediate_size: []
  n_shared_experts: [num_shared_experts]
  shared_expert_intermediate_size: [shared_intermediate_size]
  shared_expert_gate: []
  clamped_experts: []
  enable_moe_block: []
  scoring_func: [score_func, score_function]
  n_group: []
  topk_group: []
  first_k_dense_replace: []
  moe_layer_freq: []
  decoder_sparse_step: [interleave_moe_layer_step]
  mlp_only_layers: []
  mlp_layer_types: []
  moe_layers: []

# Where a multimodal config keeps its text model.
text_model: [thinker_config, text_config, llm_config, language_config, language_model_config]

# The text model takes these from the configs round it, unless it has them itself.
inherited: [dtype, quantization_config, tie_word_embeddings]

# Only a nested text model may leave these to its type's defaults. Elsewhere a file without them is cut short.
core: [num_hidden_layers, hidden_size, num_attention_heads, intermediate_size, vocab_size]

# In a config.json, null is as good as a missing key. But for these it turns the type's default off.
null_means_none: [num_key_value_heads, q_lora_rank, sliding_window, attention_chunk_size, attn_logit_softcapping,
                  final_logit_softcapping, n_routed_experts, n_shared_experts, n_group, topk_group]

# Parts of a checkpoint that a forward pass on text does not run, by the key that shows them.
left_out:
  vision_config: the vision encoder
  audio_config: the audio encoder
  cross_attention_layers: the layers that attend to images
  num_nextn_predict_layers: multi-token prediction
  mtp_num_hidden_layers: multi-token prediction
  num_mtp_modules: multi-token prediction

# A config in which one of these is set is refused, whatever its type.
refused:
  is_encoder_decoder: it has an encoder
  add_cross_attention: it attends to an encoder
  draft_vocab_size: it is a draft head for speculative decoding, not a whole model
  hybrid_override_pattern: it has Mamba layers
  ssm_state_size: it has Mamba layers
  linear_attn_config: its linear attention is not a gated delta net of Qwen3-Next's kind
  compress_ratios: its attention is compressed
  block_configs: its layers each have a shape of their own; give those in per_layer_config
  index_topk_pattern: its indexers follow a pattern; give that as indexer_types

# The same by shell patterns on its architectures.
refused_classes:
  '*ForMaskedLM': it is an encoder, not a decoder-only language model
  '*ForCausalLMEagle*': it is a draft head for speculative decoding, not a whole model
  'Eagle*ForCausalLM': it is a draft head for speculative decoding, not a whole model

# Keys that bear on no shape, as shell patterns. A type that is not known may have only these beside those that are read.
harmless: [
  '_*', architectures, auto_map, '*_version', 'is_decoder', id2label, label2id, problem_type, finetuning_task, prefix,
  task_specific_params, tokenizer_class, pruned_heads, torchscript, use_bfloat16, tf_legacy_loss, tie_encoder_decoder,
  chunk_size_feed_forward, 'unsloth_*', '*_token_id', '*_token_index', 'output_attentions', 'output_hidden_states',
  'output_scores', 'output_router_logits', 'return_dict*', use_cache, cache_implementation, 'use_flash_att*',
  # Generation
  do_sample, temperature, top_k, top_p, typical_p, '*_penalty', max_length, min_length, 'num_beam*', early_stopping,
  '*no_repeat_ngram_size', num_return_sequences, remove_invalid_values, '*suppress_tokens', bad_words_ids,
  num_logits_to_keep,
  # Training
  '*dropout*', '*_pdrop', 'init*', gradient_checkpointing, pretraining_tp, ep_size, '*aux_loss*', '*z_loss*', seq_aux,
  '*jitter_noise',
  # Biases and constant factors
  '*_bias', bias, '*_multiplier', logit_scale, logits_scaling, query_pre_attn_scalar,
  routed_scaling_factor, norm_topk_prob, topk_method, router_dtype, clip_qkv, original_max_position_embeddings,
  qk_head_dim, index_topk]

# What checkpoints call each role's weights within a layer, for the modules that a quantization_config exempts.
modules:
  qkv: [self_attn.q_proj, self_attn.qkv_proj]
  q: self_attn.q_proj
  qkv_a: self_attn.q_a_proj
  kv_a: self_attn.kv_a_proj_with_mqa
  q_b: self_attn.q_b_proj
  kv_b: self_attn.kv_b_proj
  o: self_attn.o_proj
  index_q: self_attn.indexer.wq_b
  index_k: self_attn.indexer.wk
  delta_qkvz: [linear_attn.in_proj_qkvz, linear_attn.in_proj_qkv]
  delta_o: linear_attn.out_proj
  gate_up: [mlp.gate_proj, mlp.gate_up_proj, feed_forward.gate_proj]
  up: [mlp.c_fc, mlp.fc1, mlp.dense_h_to_4h]
  down: [mlp.down_proj, feed_forward.down_proj, mlp.c_proj, mlp.fc2, mlp.dense_4h_to_h]
  expert_gate_up: [mlp.experts.0.gate_proj, feed_forward.experts.0.gate_proj, block_sparse_moe.experts.0.w1]
  expert_down: [mlp.experts.0.down_proj, feed_forward.experts.0.down_proj, block_sparse_moe.experts.0.w2]
  shared_gate_up: [mlp.shared_experts.gate_proj, mlp.shared_expert.gate_proj, feed_forward.shared_expert.gate_proj]
  shared_down: [mlp.shared_experts.down_proj, mlp.shared_expert.down_proj, feed_forward.shared_expert.down_proj]
  per_layer_gate: per_layer_input_gate
  per_layer_out: per_layer_projection
