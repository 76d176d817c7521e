"""From the user's table to `Data`: columns, screening, scaling and held-out rows."""
