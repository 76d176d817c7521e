"""Whole jobs: checks, scaling, choice of structure and defaults around the pure core."""
