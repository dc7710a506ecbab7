description: Every built-in model, from decode to a long prefill.
models: all
tokens: [1, 16, 128, 1024, 4096]
