"""Series with a trend and a season, as structural models."""
