"""What Matplotlib draws: one module per kind of chart."""
