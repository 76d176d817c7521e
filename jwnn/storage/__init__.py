"""Model files: an `.npz` of arrays and a versioned JSON header. They hold no code."""

from jwnn.storage.files import load, save

__all__ = ["load", "save"]
