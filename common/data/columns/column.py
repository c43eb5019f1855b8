"""A column's type, parsing its cells into numbers, and reporting the invalid ones."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Dict, NamedTuple

import numpy as np

from ...parsers import cells
from ...parsers.datetimes import TimeFormat, parse_datetime_column
from ...parsers.datetimes.units import DAY
from ...parsers.names import format_excerpt, normalize_name
from ...parsers.read_options import ReadOptions
from ...parsers.tables import Table

MAX_CATEGORIES = 1_000
# A column with more distinct texts is never an input, so normalizing them would be wasted work.
MAX_NORMALIZED_TEXTS = 20 * MAX_CATEGORIES
_MAX_MESSAGE_LENGTH = 200


@dataclass
class Column:
    """A numeric, categorical or date column. The field names are keys of model.json."""

    name: str
    categories: list[str] | None = None  # set for a categorical column
    dates: str | None = None  # set for a date column, to its field order: dmy, mdy or ymd
    time_format: str | None = None
    last_year: int | None = None  # resolves the century of two-digit years

    @property
    def is_numeric(self) -> bool:
        return not self.categories and not self.dates


class ParsedColumn(NamedTuple):
    # [rows]: numbers, days since the Unix epoch, or category indices. NaN where the cell is
    # missing, invalid or an unknown category.
    values: np.ndarray
    is_invalid: np.ndarray  # bool [rows]

    @property
    def is_missing(self) -> np.ndarray:
        return np.isnan(self.values) & ~self.is_invalid


class InvalidCell(NamedTuple):
    column_name: str
    message: str


InvalidCells = Dict[int, InvalidCell]  # by row


def normalize_category(text: str) -> str:
    """Return the comparison key of the category `text`. Every missing value maps to ""."""
    key = normalize_name(text)
    return "" if key in cells.MISSING else key


def parse_column(table: Table, column: Column, read_options: ReadOptions) -> ParsedColumn:
    """Parse the cells of `column` in `table`. `read_options` override its stored date format."""
    index = table.get_column_index(column.name)
    if column.dates:
        override = TimeFormat(read_options.time_format, read_options.dates)
        stored = TimeFormat(column.time_format, column.dates, column.last_year)
        times = parse_datetime_column(table, index, override, stored, as_utc=True)
        days = np.where(times.is_invalid, np.nan, times.values / DAY)
        return ParsedColumn(days, times.is_invalid)
    values = table.get_float_values(index)
    if values is None:
        texts, codes = table.factorize(index)
        if not column.categories:
            numbers = cells.parse_numbers(texts, read_options.decimal or "point")
            is_invalid = np.isinf(numbers)
            return ParsedColumn(np.where(is_invalid, np.nan, numbers)[codes], is_invalid[codes])
        values = _encode_categories(texts, codes, column.categories)
    return ParsedColumn(values, np.zeros(len(values), bool))


def _encode_categories(texts: list[str], codes: np.ndarray, categories: list[str]) -> np.ndarray:
    if len(categories) > MAX_NORMALIZED_TEXTS:  # the categories are `texts` itself
        return codes
    index_by_key = {normalize_category(name): index for index, name in enumerate(categories)}
    return np.array([index_by_key.get(normalize_category(text), np.nan) for text in texts])[codes]


def describe_invalid_cells(
    table: Table, column: Column, is_invalid: np.ndarray, decimal: str | None
) -> InvalidCells:
    """Return a message for each cell of `column` in the mask `is_invalid`, [rows].

    `decimal` is the separator that the column was parsed with. predict prints these messages.
    """
    expected = f"a number with a decimal {decimal or 'point'}"
    if column.dates:
        expected = (
            "a date in its column's format" if column.time_format else "a date that birnn reads"
        )
    raw_cells = table.rows[table.get_column_index(column.name)]
    invalid_cells = {}
    for row in np.flatnonzero(is_invalid).tolist():
        excerpt = format_excerpt(str(raw_cells.iat[row]))
        message = f"column {column.name!r}: {excerpt} is not {expected}"
        invalid_cells[row] = InvalidCell(column.name, message)
    return invalid_cells


def merge_invalid_cells(invalid_cells: InvalidCells, column_cells: InvalidCells) -> None:
    """Add one column's `column_cells` to `invalid_cells`. A row's message lists its first few."""
    for row, cell in column_cells.items():
        first = invalid_cells.setdefault(row, cell)
        if first is not cell and not first.message.endswith("; ..."):
            addition = cell.message if len(first.message) < _MAX_MESSAGE_LENGTH else "..."
            invalid_cells[row] = first._replace(message=f"{first.message}; {addition}")


def validate_cells(table: Table, invalid_cells: InvalidCells, remedy: str) -> None:
    """Raise a UserError for the first of `invalid_cells`, if any.

    The message ends with `remedy`, a format string in which {0} is the column's name.
    """
    if invalid_cells:
        row = min(invalid_cells)
        column_name, message = invalid_cells[row]
        raise table.create_row_error(
            row,
            f", {message}. {remedy.format(column_name)}",
            code="invalid_cell",
        )
