"""Encoding a table's columns as model inputs. Training fits a TableSpec; predict reuses it."""

from .column import Column, validate_cells
from .decimals import detect_decimal_separator
from .selection import select_input_columns
from .spec import MAX_CELLS, TableSpec, create_table_spec
from .training import encode_and_split, parse_targets, read_labelled_table, skip_unlabelled_rows

__all__ = [
    "MAX_CELLS",
    "Column",
    "TableSpec",
    "create_table_spec",
    "detect_decimal_separator",
    "encode_and_split",
    "parse_targets",
    "read_labelled_table",
    "select_input_columns",
    "skip_unlabelled_rows",
    "validate_cells",
]
