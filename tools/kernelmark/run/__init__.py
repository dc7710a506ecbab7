"""Runs of the harness that Python drives. Nothing here imports PyTorch before a Python kernel needs it."""
