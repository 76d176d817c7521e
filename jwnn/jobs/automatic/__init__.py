"""The default fit: a search over networks, their average, and a fine level."""
