"""Training on folds, the one search, and the one way to combine its survivors."""
