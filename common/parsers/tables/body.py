"""Parsing a table's data rows, and validating their field counts and quoting."""

from __future__ import annotations

import csv
import io
import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...errors import UserError
from ..cells import is_number
from .delimiters import SPACES, Record, create_csv_reader
from .table import Table

_UNAMBIGUOUS_FLOAT = re.compile(r"-?\d+\.(\d\d?|\d{4,})")  # unlike 1.234, which may mean 1234
_YEAR_AND_MONTH = re.compile(r"[12]\d{3}\.[01]\d?|[01]?\d\.[12]\d{3}")


def parse_rows(
    path: Path, content: bytes, delimiter: str, sample: list[Record], allows_float: list[bool]
) -> tuple[pd.DataFrame, np.ndarray]:
    """Parse the data rows with pandas.

    Args:
        path: The file, as errors name it.
        content: The whole file, as UTF-8.
        delimiter: The field delimiter.
        sample: The leading data records. Parsing starts at the first; they set the dtypes.
        allows_float: For each named column, whether pandas may convert it to float64.

    Returns:
        The rows and their line numbers, as `Table` stores them. After the named columns come
        one or more overflow columns, which receive the fields of rows that have too many.
    """
    column_count = max(len(allows_float), *(len(record.cells) for record in sample)) + 1
    na_values: dict[Any, list[str]] = {}
    dtypes: dict[Any, Any] = {}
    for index in range(column_count):
        distinct_cells = {cells[index] if index < len(cells) else "" for _, cells in sample}
        # Floats are several times faster to parse than text, and take less memory.
        if index < len(allows_float) and allows_float[index] and _is_float_column(distinct_cells):
            na_values[index] = [""]
        else:  # pandas sorts the categories, which is slow if nearly all cells are distinct
            dtypes[index] = "category" if len(distinct_cells) < 0.9 * len(sample) else "object"

    first_line = sample[0].line
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            rows = pd.read_csv(
                _seek_line(content, first_line),
                sep=delimiter,
                names=range(column_count),
                dtype=dtypes,
                na_values=na_values,
                keep_default_na=False,
                skipinitialspace=delimiter != "\t",
                skip_blank_lines=False,
            )
    except pd.errors.ParserError as error:
        # The position in pandas' message is neither a line nor a row. The scan raises a better one.
        _scan_line_numbers(path, content, delimiter, first_line, column_count)
        raise UserError(
            f"cannot parse {path} as a table: {str(error).strip()}", code="invalid_table", path=path
        ) from None

    last_line = content.count(b"\n") + (not content.endswith(b"\n"))
    line_numbers = np.arange(first_line, last_line + 2)
    if len(line_numbers) != len(rows) + 1:  # some cells contain newlines
        line_numbers = _scan_line_numbers(path, content, delimiter, first_line, column_count)
    return rows, line_numbers


def _is_float_column(cells: set[str]) -> bool:
    is_month_column = all(_YEAR_AND_MONTH.fullmatch(cell) for cell in cells if cell)
    return any(map(_UNAMBIGUOUS_FLOAT.fullmatch, cells)) and not is_month_column


def _seek_line(content: bytes, line: int) -> io.BytesIO:
    file = io.BytesIO(content)
    for _ in range(line - 1):
        file.readline()
    return file


def _scan_line_numbers(
    path: Path, content: bytes, delimiter: str, first_line: int, max_field_count: int
) -> np.ndarray:
    """Return the line on which each row starts, and then the line after the last row.

    This is slower than pandas, and strict about quotes that span lines.
    """
    lines = io.TextIOWrapper(_seek_line(content, first_line), "utf-8", newline="\n")
    reader: Any = create_csv_reader(lines, delimiter, strict=True)
    line_numbers = [first_line]
    while True:
        line = line_numbers[-1]
        try:
            field_count = len(next(reader))
            if field_count > max_field_count:
                problem = f"{field_count} fields are too many. Check its quotes and delimiters."
                raise create_line_error(path, line, "too_many_fields", problem)
        except StopIteration:
            return np.array(line_numbers)
        except csv.Error as error:
            spans_lines = first_line + reader.line_num > line + 1
            if spans_lines or "end of data" in str(error):
                raise create_unclosed_quote_error(path, line) from None
        line_numbers.append(first_line + reader.line_num)


def create_line_error(path: Path, line: int, code: str, problem: str) -> UserError:
    """Return the error "PATH, line N: `problem`", for a caller that has no Table yet."""
    return UserError(f"{path}, line {line}: {problem}", code=code, path=path, line=line)


def create_unclosed_quote_error(path: Path, line: int) -> UserError:
    return create_line_error(path, line, "unclosed_quote", "unclosed quote. Close or remove it.")


def _get_overflow_indices(table: Table) -> range:
    return range(len(table.names), table.rows.shape[1])


def validate_field_counts(table: Table) -> None:
    """Raise a UserError for the first row of `table` that has a cell in an overflow column."""
    is_empty = np.array([table.is_empty(index) for index in _get_overflow_indices(table)])
    has_overflow = ~is_empty.all(axis=0)
    if has_overflow.any():
        raise create_line_error(
            table.path,
            table.get_line_number(has_overflow.argmax()),
            "too_many_fields",
            f"more fields than the {len(table.names)} columns. Check its quotes and delimiters.",
        )


def drop_overflow_columns(table: Table) -> None:
    """Drop the unnamed columns that `parse_rows` appended to `table`."""
    for index in _get_overflow_indices(table):
        del table.rows[index]


def validate_space_delimited_rows(table: Table) -> None:
    """Raise a UserError for a short row of a space-delimited `table`: any cell may be absent."""
    if table.delimiter != SPACES:
        return
    is_short = table.is_empty(len(table.names) - 1)
    if is_short.any():
        raise create_line_error(
            table.path,
            table.get_line_number(is_short.argmax()),
            "too_few_fields",
            f"fewer fields than the {len(table.names)} columns. Save the table as CSV.",
        )


def validate_multiline_cells(table: Table) -> None:
    """Raise a UserError if two unmatched quotes in `table` merged several rows into one cell."""
    for row in np.flatnonzero(table.get_line_counts() > 2).tolist():
        if any(_has_embedded_rows(table, cell) for cell in table.get_row(row)):
            raise create_unclosed_quote_error(table.path, table.get_line_number(row))


def _has_embedded_rows(table: Table, cell: str) -> bool:
    inner_rows = [line.split(table.delimiter) for line in cell.split("\n")[1:-1]]
    if not inner_rows or any(len(cells) != len(table.names) for cells in inner_rows):
        return False

    def is_column_value(index: int, text: str) -> bool:
        return bool(text) and (is_number(text) or text in table.sample_column(index))

    return all(
        any(is_column_value(index, text.strip()) for index, text in enumerate(cells))
        for cells in inner_rows[:5]
    )
