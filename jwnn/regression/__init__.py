"""Regression: `fit`."""
