"""The tools that read result files: compare.py, report.py and nightly."""
