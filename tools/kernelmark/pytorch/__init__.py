"""PyTorch under the harness: its operands as tensors, its stream and graphs, and the guards of its check."""
