description: Every built-in model at 2048 tokens.
models: all
tokens: 2048
