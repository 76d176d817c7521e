"""jwnn's defaults beside their peers, on every public data set. It uses public names only."""
