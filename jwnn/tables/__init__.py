"""Users' tables: reading them as they were saved, and writing results."""

from jwnn.tables.reading import Table, read
from jwnn.tables.text import Dialect
from jwnn.tables.writing import write

__all__ = ["Dialect", "Table", "read", "write"]
