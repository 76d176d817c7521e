"""Faster ways through `Recursive.step`. The tests hold each equal to it."""
