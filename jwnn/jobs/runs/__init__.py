"""The runs of a sweep: their grid, their batches, and their way across devices and hosts."""
