"""Growing and pruning a multiresolution network."""
