description: Every built-in model, from decode to a long prefill.
models: all
