"""Probability densities: `density`."""
