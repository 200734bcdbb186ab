"""Files as people save them, read into columns."""

from unmix.front.tables.reading import read_table
from unmix.front.tables.table import Table

__all__ = ["Table", "read_table"]
