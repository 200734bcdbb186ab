"""Files as people save them, read into columns."""

from unmix.files.tables.reading import read_table
from unmix.files.tables.table import Table

__all__ = ["Table", "read_table"]
