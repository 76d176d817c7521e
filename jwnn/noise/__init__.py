"""The distribution of a model's errors, and the intervals that follow from it."""
