description: Every built-in model, from decode to a long prefill.
models: all
brief: [gemma3_27b, gpt_oss_20b, gpt_oss_120b, kimi_k2, llama4_scout, mixtral_8x7b, qwen3_next_80b_a3b]
