"""The PyTorch baseline: the cases of a plan, checked and timed as the programs do it."""
