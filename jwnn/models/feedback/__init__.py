"""Models with feedback. To a trainer, one stretch of a record is one row."""
