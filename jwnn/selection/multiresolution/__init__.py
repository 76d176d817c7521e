"""Growing and pruning the nodes of a multiresolution network."""
