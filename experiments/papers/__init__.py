"""The tables and figures of the four papers."""
