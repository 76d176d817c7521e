"""Watching rows for faults, against a reference that never learns from them."""
