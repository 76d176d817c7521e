"""From the user's columns to checked numbers in standard units, and what every result holds."""
