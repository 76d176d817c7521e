"""Models with feedback. To a trainer, one segment of a record is one row."""
