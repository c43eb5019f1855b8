"""Parsing a table from an Excel workbook or delimited text, with any title and footer."""

from .reading import EXCEL, read_table, read_table_text
from .sentinels import NO_SENTINELS, clear_sentinels
from .table import Table

__all__ = ["EXCEL", "NO_SENTINELS", "Table", "clear_sentinels", "read_table", "read_table_text"]
