"""Header detection: the title rows, the column names, and rows of units below the names."""

from __future__ import annotations

import re
from statistics import median
from typing import AbstractSet, Callable, NamedTuple, Sequence

from ..cells import is_missing, is_number
from ..column_lookup import get_column_numbers
from ..names import normalize_name
from .column_profile import ColumnProfile
from .delimiters import Record

_MAX_TITLE_ROWS = 50
_MAX_SUBHEADER_ROWS = 3
_SAMPLE_ROW_COUNT = 20
_MIN_COUNTED_COLUMNS = 5  # fewer consecutive integers may be data
_ANY_NAME = re.compile(".*")


class Header(NamedTuple):
    top: int  # the index of the first record after the title
    body: int  # the index of the first data record
    cells: list[str]  # verbatim; empty if the table has no header


def is_header_row(
    cells: Sequence[str],
    rows_below: Sequence[Sequence[str]] = (),
    *,
    known_names: AbstractSet[str] = frozenset(),
    name_pattern: re.Pattern[str] | None = None,
    match_all: bool = False,
    may_recur: Callable[[str], object] | None = None,
) -> bool:
    """Return whether `cells` are column names: they are recognized, and do not recur as data.

    Args:
        cells: The candidate row.
        rows_below: A non-empty cell that recurs in its column of these rows rules out a header.
        known_names: Normalized names that the user or the run expects. One match suffices.
        name_pattern: Fully matches the format's typical column names, once normalized.
        match_all: Whether every non-empty name must match `name_pattern`, instead of any.
        may_recur: Returns whether a cell is exempt from the check against `rows_below`.
    """
    for index, cell in enumerate(cells):
        is_exempt = not cell or (may_recur and may_recur(cell))
        if not is_exempt and cell in _get_column(rows_below, index):
            return False
    names = [normalize_name(cell) for cell in cells]
    if not known_names.isdisjoint(names):
        return True
    if name_pattern is None:
        return False
    if match_all:
        return all(name_pattern.fullmatch(name) for name in names if name)
    return any(map(name_pattern.fullmatch, names))


def find_header(records: list[Record], known_names: set[str], has_header: bool | None) -> Header:
    """Locate the header and the first data row among a table's leading `records`.

    `known_names` are the normalized names of expected columns. If `has_header` is None, it is
    inferred.
    """
    rows = [record.cells for record in records]
    top = _find_first_table_row(rows, set() if has_header is False else known_names)
    if has_header is None:
        has_header = _is_table_header(rows[top], rows[top + 1 :], known_names)
    if not has_header:
        for index in reversed(range(top)):  # a leading data row with empty cells is not a title
            if len(rows[index]) == len(rows[top]) and _count_nonempty(rows[index]) > 1:
                top = index
        return Header(top, top, [])

    names = list(rows[top])
    if _has_unnamed_index_column(names, rows[top + 1 :]):
        names.insert(0, "")
    subheader_rows = _find_subheader_rows(rows[top + 1 :], len(names))
    for cells in subheader_rows:
        if cells[0] and _count_nonempty(cells) == 1:  # pandas writes the index name on its own row
            names[0] = cells[0]
    return Header(top, top + 1 + len(subheader_rows), names)


def _count_nonempty(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _get_column(rows: Sequence[Sequence[str]], index: int) -> list[str]:
    return [cells[index] for cells in rows if index < len(cells)]


def _has_unnamed_index_column(names: list[str], rows_below: list[list[str]]) -> bool:
    """Return whether each row starts with a row number that has no header cell, as R writes."""
    numbers = [int(cells[0]) for cells in rows_below if cells[0].isdecimal() and cells[-1]]
    has_extra_cell = all(len(cells) == len(names) + 1 for cells in rows_below)
    is_increasing = len(numbers) == len(rows_below) > 2 and numbers == sorted(set(numbers))
    return has_extra_cell and is_increasing and len(names) > 1


def _find_first_table_row(rows: list[list[str]], known_names: set[str]) -> int:
    """Return the index of the first wide row that has the most `known_names`."""
    max_nonempty = max(map(_count_nonempty, rows))
    median_width = median(map(len, rows))

    def score_row(index: int) -> tuple[bool, int]:
        cells = rows[index]
        nonempty_count = _count_nonempty(cells)
        is_wide = nonempty_count > max_nonempty / 2 and len(cells) > median_width / 2
        lacks_index_name = not cells[0] and nonempty_count == len(cells) - 1 == max_nonempty - 1
        names = {normalize_name(cell) for cell in cells if not cell.isdecimal()}
        return is_wide or lacks_index_name, len(known_names & names)

    return max(range(min(len(rows), _MAX_TITLE_ROWS)), key=score_row)


def _is_table_header(cells: list[str], rows_below: list[list[str]], known_names: set[str]) -> bool:
    """Extend `is_header_row` with the evidence that numeric columns give."""
    numbers = get_column_numbers(len(cells))
    if len(cells) > 2 and _counts_columns(cells):
        return True
    for index, others in ((0, cells[1:]), (len(cells) - 1, cells[:-1])):  # as in label,1,2,3,...
        is_name = not cells[index].isdecimal() and cells[index] not in _get_column(
            rows_below, index
        )
        if is_name and len(others) >= _MIN_COUNTED_COLUMNS and _counts_columns(others):
            return True
    cells_above_numbers = [
        cell
        for index, cell in enumerate(cells)
        if ColumnProfile(_get_column(rows_below, index)[:_SAMPLE_ROW_COUNT]).is_numeric
    ]
    if not all(map(is_number, cells_above_numbers)):
        return True
    return is_header_row(
        cells,
        rows_below,
        known_names=known_names - set(numbers),
        name_pattern=None if cells_above_numbers else _ANY_NAME,
        may_recur=is_number,
    )


def _counts_columns(cells: list[str]) -> bool:
    """Return whether `cells` are 0, 1, 2, ... or 1, 2, 3, ..."""
    numbers = get_column_numbers(len(cells))
    return cells in (numbers, ["0", *numbers[:-1]])


def _find_subheader_rows(rows_below: list[list[str]], column_count: int) -> list[list[str]]:
    """Return the leading rows that have text, such as units, above numeric or date columns."""
    data_rows = rows_below[_MAX_SUBHEADER_ROWS:][:_SAMPLE_ROW_COUNT] or rows_below[1:]
    profiles = [ColumnProfile(_get_column(data_rows, index)) for index in range(column_count)]
    subheader_rows: list[list[str]] = []
    for cells in rows_below[: min(_MAX_SUBHEADER_ROWS, len(rows_below) - 1)]:
        indices = [index for index, cell in enumerate(cells[:column_count]) if not is_missing(cell)]
        is_data = any(
            cells[index] in _get_column(data_rows, index)
            if profiles[index].is_text
            else profiles[index].matches(cells[index])
            for index in indices
        )
        mismatch_count = sum(not profiles[index].is_text for index in indices)
        # A single word in a numeric column may be a typo, which must be reported as invalid.
        if is_data or mismatch_count < (1 if subheader_rows or not cells[0] else 2):
            break
        subheader_rows.append(cells)
    return subheader_rows
