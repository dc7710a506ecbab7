"""The tools that read result files: compare.py, report.py and nightly."""

VERSION = "0.2.0"  # As in CMakeLists.txt.
