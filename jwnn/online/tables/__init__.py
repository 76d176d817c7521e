"""The filter that a regression or a classifier goes on learning with."""
