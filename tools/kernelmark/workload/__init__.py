"""`kernelmark import`: the shapes of a real workload, as a suite."""
