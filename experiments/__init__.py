"""Benchmarks and reproductions. Run them from the repository: `python -m experiments.NAME`."""
