"""A module for each family, with its ops in `OPS`. ops.py finds them."""
