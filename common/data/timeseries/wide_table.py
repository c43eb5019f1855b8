"""Parsing a wide table, in time and memory that follow its non-empty cells.

`read_table` stores every column for every row, which ragged rows would multiply.
"""

from __future__ import annotations

import csv
from array import array
from collections import defaultdict
from dataclasses import replace
from itertools import count
from typing import Any, Iterator, NamedTuple

import numpy as np
import pandas as pd

from ...parsers.files import DecodedText, validate_size_limit
from ...parsers.names import format_excerpt
from ...parsers.read_options import ReadOptions
from ...parsers.skip_log import BLANK, TITLE, SkipLog
from ...parsers.tables import Table, delimiters
from ...parsers.tables.body import create_line_error, create_unclosed_quote_error
from ...parsers.tables.delimiters import Record
from ..columns.column import Column, parse_column
from .item_ids import MAX_SERIES
from .period_header import PeriodHeader
from .time_axis import COUNTER
from .wide_layout import TableStart, WideLayout

VALUE = "value"  # the name of a wide table's target
MAX_CELLS = 30_000_000  # without the empty ones at the ends of the rows


class WideTable(NamedTuple):
    """A wide table as three narrow ones."""

    keys: Table  # a row for each series, with the columns that are not steps
    periods: Table  # a row for each step column, with its label
    cells: Table  # a row for each non-empty cell of those columns, in the column VALUE
    key_rows: np.ndarray  # [cells], row labels of `keys`
    period_rows: np.ndarray  # [cells], row labels of `periods`
    time_role: str  # of the column of `periods`, as in `TimeAxis.columns`

    def select_cells(self, is_selected: np.ndarray) -> WideTable:
        """Keep the cells in the mask `is_selected`, [cells]."""
        if is_selected.all():
            return self
        return self._replace(
            cells=replace(self.cells, rows=self.cells.rows[is_selected]),
            key_rows=self.key_rows[is_selected],
            period_rows=self.period_rows[is_selected],
        )


def parse_wide_table(start: TableStart, decoded: DecodedText, layout: WideLayout) -> WideTable:
    """Parse `decoded`, whose first lines are `start`. The caller must log the summary of `keys`."""
    key_cells, line_numbers, row_lengths, header_rows = [], [], [], []
    code_by_text: dict[str, int] = defaultdict(count(1).__next__, {"": 0})
    codes = array("i")
    header_cells = next(row for line, row in start.records if line == layout.first_line)[:3]
    series_count = 0
    for line, row in _iter_records(start, decoded.text):
        is_header = layout.has_header and [cell.strip() for cell in row[:3]] == header_cells
        header_rows.append(is_header and line >= layout.first_line)
        if is_header or line < layout.first_line:
            row = []
        if layout.periods and any(map(str.strip, row[len(layout.names) :])):
            problem = f"more fields than the {len(layout.names)} columns. Check its delimiters."
            raise create_line_error(start.path, line, "too_many_fields", problem)
        key_cells.append([row[index] if index < len(row) else "" for index in layout.key_indices])
        line_numbers.append(line)
        row_lengths.append(len(row))
        codes.extend(map(code_by_text.__getitem__, row))
        series_count += bool(row)
        validate_size_limit(start.path, series_count, MAX_SERIES, "or more series")
        validate_size_limit(start.path, len(codes), MAX_CELLS, "or more cells")

    def create_table(names: list[str], rows: pd.DataFrame, lines: np.ndarray) -> Table:
        path, lines = start.path, np.append(lines, lines[-1:] + 1)
        return Table(
            path, decoded.encoding, start.delimiter, names, True, rows, lines, SkipLog(path)
        )

    lines = np.array(line_numbers, np.int32)
    key_names = [layout.names[index] or f"(column {index + 1})" for index in layout.key_indices]
    keys = create_table(key_names, pd.DataFrame(key_cells, dtype=object), lines)
    _skip_non_series_rows(keys, start, layout, np.array(header_rows), np.array(row_lengths))

    column_count = max(len(layout.names), *row_lengths)
    header = layout.periods or _number_steps(column_count, layout.key_indices)
    labels = pd.DataFrame({0: list(header.labels.values())}, dtype=object)
    period_row_by_column = np.full(column_count, -1, np.int32)
    period_row_by_column[list(header.labels)] = np.arange(len(labels))
    period_rows = np.concatenate([period_row_by_column[:length] for length in row_lengths])
    is_value = (period_rows >= 0) & (np.asarray(codes) > 0)
    key_rows = np.repeat(np.arange(len(lines), dtype=np.int32), row_lengths)[is_value]
    texts = pd.Categorical.from_codes(np.asarray(codes)[is_value], pd.Index(list(code_by_text)))
    return WideTable(
        keys,
        create_table([header.name], labels, np.full(len(labels), layout.first_line)),
        create_table([VALUE], pd.DataFrame({0: texts}), lines[key_rows]),
        key_rows,
        period_rows[is_value],
        header.role,
    )


def _iter_records(start: TableStart, text: str) -> Iterator[Record]:
    """Yield every record of `text`, without the empty cells at its end."""
    text = delimiters.normalize_csv_text(text.replace("\r", "\n"), start.delimiter)
    texts = text.split("\n")
    if not texts[-1]:
        texts.pop()
    lines = (line.rstrip(start.delimiter) + "\n" for line in texts)
    reader: Any = delimiters.create_csv_reader(lines, start.delimiter, strict=True)
    line = 1
    try:
        for row in reader:
            yield Record(line, row)
            line = reader.line_num + 1
    except csv.Error:
        raise create_unclosed_quote_error(start.path, line) from None


def _skip_non_series_rows(
    keys: Table, start: TableStart, layout: WideLayout, is_header: np.ndarray, lengths: np.ndarray
) -> None:
    """Skip the title, the headers and blank rows. `is_header` and `lengths` are [rows]."""
    lines = keys.line_numbers[:-1]
    is_title = np.isin(lines, [line for line, _ in start.records if line < layout.first_line])
    is_first_header = is_header & (lines == layout.first_line)
    keys.skip_log.used_count += int(keys.get_line_counts()[is_first_header].sum())
    keys.rows = keys.rows[~is_first_header]
    for is_skipped, reason in (
        (is_title, TITLE),
        (is_header, "as a repeated header"),
        (lengths == 0, BLANK),
    ):
        keys.skip_rows(is_skipped[keys.rows.index], reason)


def _number_steps(column_count: int, key_indices: list[int]) -> PeriodHeader:
    step_indices = sorted({*range(column_count)} - {*key_indices})
    labels = {index: str(number) for number, index in enumerate(step_indices, 1)}
    return PeriodHeader(labels, COUNTER, "step")


def parse_values(wide: WideTable, read_options: ReadOptions) -> np.ndarray:
    """Return the [cells] numbers of `wide`, with NaN for missing values and footnotes."""
    values, is_invalid = parse_column(wide.cells, Column(VALUE), read_options)
    last_series_row = wide.key_rows[~np.isnan(values)].max(initial=-1)
    is_invalid &= (wide.key_rows <= last_series_row) | (last_series_row < 0)
    if is_invalid.any():
        row = int(is_invalid.argmax())
        [cell], [label] = wide.cells.get_row(row), wide.periods.get_row(wide.period_rows[row])
        column = f"{wide.periods.names[0]} {label}" if wide.time_role == COUNTER else label
        raise wide.cells.create_row_error(
            row,
            f", {column}: {format_excerpt(cell)} is not a number with a decimal "
            f"{read_options.decimal or 'point'}. Correct the cell, or pass --missing VALUE.",
            code="invalid_cell",
        )
    return values
