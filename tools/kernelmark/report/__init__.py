"""Result files as a page, plots and a flat table."""
