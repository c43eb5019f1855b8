"""The layout of a wide table, in which a row is a series: its header and its step columns."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple, Sequence

import numpy as np

from ...errors import UserError
from ...parsers import cells
from ...parsers.column_lookup import find_column_indices, get_column_index, get_column_numbers
from ...parsers.datetimes import recognition
from ...parsers.files import DecodedText
from ...parsers.names import format_excerpt
from ...parsers.read_options import ReadOptions
from ...parsers.tables import EXCEL, delimiters
from ...parsers.tables.delimiters import Record
from ...parsers.tables.header import find_header
from ...parsers.text import get_first_lines
from . import date_fields
from .period_header import PeriodHeader, detect_period_header, select_numbered_names

LONG, WIDE = "long", "wide"  # the values of --layout
_SAMPLE_LINE_COUNT = 60
_SAMPLE_LINE_LENGTH = 500
_MAX_KEY_COLUMNS = 20
_MIN_NUMBERED_COLUMNS = 16  # fewer are too few steps to forecast


class TableStart(NamedTuple):
    """The leading records of a table."""

    path: Path
    delimiter: str
    records: list[Record]
    top: int  # the index of the record that would be the header
    periods: PeriodHeader | None  # the periods in that record

    @property
    def names(self) -> list[str]:
        return self.records[self.top].cells

    def get_column(self, index: int, first_record: int) -> list[str]:
        """Return the non-missing cells of column `index`, from `first_record` on."""
        column = (row[index] for _, row in self.records[first_record:] if index < len(row))
        return [cell for cell in column if not cells.is_missing(cell)]


class WideLayout(NamedTuple):
    """The roles of the columns of a wide table."""

    names: list[str]  # "1", "2", ... if it has no header
    has_header: bool
    first_line: int  # of its header, or else of its first series
    key_indices: list[int]  # the columns that are not steps
    periods: PeriodHeader | None  # without them, every other column is a step, the oldest first


def read_table_start(path: Path, decoded: DecodedText, time_format: str | None) -> TableStart:
    """Split the first lines of `decoded`, the content of `path`, and look for a period header."""
    sample = get_first_lines(decoded.text, _SAMPLE_LINE_COUNT).replace("\r", "\n")
    delimiter = "," if decoded.encoding == EXCEL else _detect_delimiter(sample)
    records = delimiters.parse_records(delimiters.normalize_csv_text(sample, delimiter), delimiter)
    if not records:
        raise UserError(f"{path} is empty.", code="empty_file", path=path)
    top = find_header(records, set(), has_header=True).top
    periods = detect_period_header(records[top].cells, time_format)
    return TableStart(path, delimiter, records, top, periods)


def _detect_delimiter(sample: str) -> str:
    """Return the delimiter that yields the most numbers. Ragged rows have no common width."""
    lines = [line[:_SAMPLE_LINE_LENGTH] for line in sample.split("\n") if line]

    def count_numbers(delimiter: str) -> int:
        rows = (delimiters.split_line(line, delimiter, unquote=True) for line in lines)
        return sum(cells.is_number(cell) for row in rows for cell in row[1:] if cell)

    return max([*delimiters.DELIMITERS, delimiters.SPACES], key=count_numbers)


def detect_layout(start: TableStart, targets: Sequence[str]) -> str:
    """Return WIDE if the header is made of periods, or else LONG.

    Args:
        start: The table.
        targets: The values of --target.

    Raises:
        UserError: The table has no time column, and its rows may be series as well as steps.
    """
    names = start.names
    step_indices = start.periods.labels if start.periods else select_numbered_names(names)
    if not start.periods and len(step_indices) < _MIN_NUMBERED_COLUMNS:
        return LONG
    other_indices = [index for index in range(len(names)) if index not in step_indices]
    target_indices = {index for name in targets for index in find_column_indices(names, name)}
    if target_indices.intersection(other_indices):
        return LONG
    if start.periods and not targets:
        return WIDE
    if any(_is_time_column(start, index) for index in {0, *other_indices[:_MAX_KEY_COLUMNS]}):
        return LONG
    if start.periods and not target_indices:
        return WIDE
    if start.periods:
        problem = (
            f"has a column for each period, so each row is a series. Omit --target {targets[0]}, "
            "or pass --layout long if each row is a step."
        )
    else:
        labels = start.get_column(0, start.top + 1)
        if recognition.is_mostly_numeric(labels) or len(set(labels)) < len(labels):
            return LONG
        problem = (
            f"has numbered columns, from {names[min(step_indices)]!r}, and no time column. Pass "
            "--layout wide if each row is a series, or --layout long if it is a step."
        )
    raise UserError(
        f"{start.path} {problem}", code="ambiguous_layout", path=start.path, option="--layout"
    )


def _is_time_column(start: TableStart, index: int) -> bool:
    name, texts = start.names[index], start.get_column(index, start.top + 1)
    is_year = date_fields.match_field_name(name) == "year"
    return is_year or bool(texts and recognition.detect_formats(texts, name))


def resolve_wide_layout(
    start: TableStart, read_options: ReadOptions, ignored_columns: Sequence[str]
) -> WideLayout:
    """Find the header and the step columns of a table that is known to be wide.

    Args:
        start: The table.
        read_options: With the values of --missing, and of --id; None infers the id column.
        ignored_columns: The values of --ignore. The caller checks that they exist.
    """
    top, has_header = (start.top, True) if start.periods else _find_top_record(start)
    line, top_cells = start.records[top]
    names = [" ".join(name.split()) for name in top_cells]
    if not has_header:
        names = get_column_numbers(max(len(row) for _, row in start.records))
    named_indices = {get_column_index(start.path, names, name) for name in read_options.id or ()}
    named_indices.update(*(find_column_indices(names, name) for name in ignored_columns))
    sentinels = set(read_options.missing or ())

    def get_column(index: int) -> list[str]:
        return [cell for cell in start.get_column(index, top + has_header) if cell not in sentinels]

    periods = start.periods
    if periods:
        labels = {
            index: periods.labels[index] for index in sorted({*periods.labels} - named_indices)
        }
        for index in sorted({*range(len(names))} - {*labels} - named_indices):
            if recognition.is_mostly_numeric(get_column(index)):
                _validate_not_a_period(start, index, periods)
        key_indices = {*range(len(names))} - {*labels}
        periods = periods._replace(labels=labels)
    else:
        leading_columns = list(map(get_column, range(min(len(names) // 2, _MAX_KEY_COLUMNS))))
        key_indices = named_indices | _infer_key_indices(
            names, has_header, leading_columns, infers_id=read_options.id is None
        )
        if has_header:
            _validate_oldest_first(start, line, np.delete(names, list(key_indices)).tolist())
    return WideLayout(names, has_header, line, sorted(key_indices), periods)


def _find_top_record(start: TableStart) -> tuple[int, bool]:
    """Return the index of the first record after the title, and whether it is a header."""
    for index, (_, row) in enumerate(start.records):
        present = [cell for cell in row[1:] if cell]
        if len(present) > 1 or any(map(cells.is_number, present)):
            is_counter = len(present) > 2 and any(
                present == [str(first + offset) for offset in range(len(present))]
                for first in (0, 1, 2)
            )
            return index, is_counter or not recognition.is_mostly_numeric(present)
    raise UserError(
        f"{start.path} has no row with several values, which --layout wide needs.",
        code="no_observations",
        path=start.path,
        option="--layout",
    )


def _infer_key_indices(
    names: list[str], has_header: bool, leading_columns: list[list[str]], infers_id: bool
) -> set[int]:
    """Return the leading text columns, and those that a numbered header does not number."""
    text_indices = [
        index
        for index, column in enumerate(leading_columns)
        if column and not recognition.is_mostly_numeric(column)
    ]
    key_indices = {*range(max(text_indices, default=-1) + 1)}
    numbered = select_numbered_names(names)
    if len(numbered) > len(names) / 2:
        key_indices |= {*range(len(names))} - {*numbered}
    elif has_header:
        key_indices.add(0)
    if infers_id and not key_indices and leading_columns:
        first_cells = leading_columns[0]
        if len(first_cells) > 5 and all(map(str.isdecimal, first_cells)):
            numbers = cells.parse_numbers(first_cells, "point")
            return {0} if (np.diff(numbers) > 0).all() else set()
    return key_indices


def _validate_not_a_period(start: TableStart, index: int, periods: PeriodHeader) -> None:
    """Raise if the numeric column `index` may be a period whose label is mistyped."""
    name = start.names[index]
    if min(periods.labels) < index < max(periods.labels) or re.search(r"\d{4}", name):
        example = start.names[min(periods.labels)]
        line = start.records[start.top].line
        raise UserError(
            f"{start.path}, line {line}: column {format_excerpt(name)} is not a period like "
            f"{example!r}. Correct its name, or pass --ignore {name!r}.",
            code="invalid_period",
            path=start.path,
            line=line,
            option="--ignore",
        )


def _validate_oldest_first(start: TableStart, line: int, labels: list[str]) -> None:
    """Raise if the step columns' `labels` count down, or are sorted as text: w1, w10, w2."""
    numbers = list(select_numbered_names(labels).values())
    if date_fields.is_descending(labels):
        code, problem = "descending_counter", f"count down from {labels[0]!r}"
    elif labels == sorted(labels) and numbers != sorted(numbers):
        code, problem = "times_out_of_order", "are sorted as text, not by their numbers"
    else:
        return
    raise UserError(
        f"{start.path}, line {line}: the columns {problem}. Put the oldest first, or name them "
        "by their dates.",
        code=code,
        path=start.path,
        line=line,
    )
