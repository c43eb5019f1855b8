"""Skipping a table's blank rows, repeated headers and footnotes."""

from __future__ import annotations

import re

import numpy as np

from ..cells import is_number
from ..skip_log import BLANK
from .column_profile import ColumnProfile
from .table import Table

_PROSE = re.compile(r"\w \w|^[#*©]|[:：。]")
_FOOTNOTE_PREFIX = re.compile(
    r"(?i)[#*©]|(data )?(sources?|notes?|copyright)\b|(数据|资料)?来源|备?注[:：]"
)
# As in "1. Provisional", "(2) Revised", "[a] Estimate" and "①初步核算".
_NOTE_NUMBER = re.compile(r"(?:[(\[（]?(?:\d{1,2}|[a-z])[.)\]）、/]|[①-⑳¹²³⁴-⁹])\s*[^\W\d]{2}")
_COMPARED_NAME_COUNT = 3


def skip_blank_rows(table: Table) -> None:
    """Skip the rows of `table` in which every cell is empty, in the overflow columns too."""
    is_blank = np.ones(len(table.rows), bool)
    for index in range(table.rows.shape[1]):
        if is_blank.any():
            is_blank &= table.is_empty(index)
    table.skip_rows(is_blank, BLANK)


def skip_repeated_headers(table: Table, header: list[str]) -> None:
    """Skip rows that start as `header` does. Paginated and concatenated files contain them."""
    is_header = np.ones(len(table.rows), bool)
    for index, name in enumerate(header[:_COMPARED_NAME_COUNT]):
        if not name or not is_header.any():
            continue
        if table.get_float_values(index) is not None:
            return
        is_header &= table.match_cells(index, name.__eq__)
    if any(header[:_COMPARED_NAME_COUNT]) and len(header) > 1:
        table.skip_rows(is_header, "as a repeated header")


def skip_footnotes(table: Table) -> None:
    """Skip the trailing rows of `table` whose first cell is prose.

    A data row that only lacks its other cells is kept: its first cell matches its column.
    """
    if len(table.names) < 2:
        return
    first_cells = [
        first for first, second in zip(table.sample_column(0), table.sample_column(1)) if second
    ]
    profile = ColumnProfile(first_cells)
    max_length = max(map(len, first_cells), default=0)

    def is_footnote(cells: list[str]) -> bool:
        text, is_only_cell = cells[0], not any(cells[1:])
        has_values = any(cell and is_number(cell) for cell in cells[1:])
        is_numbered = bool(_NOTE_NUMBER.match(text)) and not has_values
        if not first_cells or not (is_numbered or _PROSE.search(text)):
            return False
        has_prefix = is_numbered or bool(_FOOTNOTE_PREFIX.match(text))
        if not profile.is_text:
            return not profile.matches(text) and (is_only_cell or has_prefix)
        is_atypical = has_prefix or len(text) > 2 * max_length
        return is_only_cell and is_atypical and len(table.names) > 2

    end = len(table.rows)
    while end and is_footnote(table.get_row(end - 1)):
        end -= 1
    table.skip_rows(np.arange(len(table.rows)) >= end, "as a footnote")
