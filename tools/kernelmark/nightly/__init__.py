"""One night: run, store, compare, re-measure, report."""
