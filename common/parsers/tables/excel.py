"""Converting a worksheet to CSV text."""

from __future__ import annotations

import csv
import io
from collections import Counter
from pathlib import Path

from ...errors import log_info
from ..files import detect_compression, validate_size_limit
from ..names import format_list
from .worksheet import SparseSheet, read_worksheet

MAX_CELLS = 50_000_000
_WORKBOOK_SUFFIXES = {".xlsx", ".xlsm", ".xls", ".ods"}
_XLS_MAGIC_BYTES = b"\xd0\xcf\x11\xe0"
_MAX_ROW_DISTANCE = 1_000  # a single cell further than this below the previous row is isolated


def is_workbook(path: Path) -> bool:
    """Check both the suffix and the magic bytes of `path`: some programs save CSV as .xls."""
    if path.suffix.lower() not in _WORKBOOK_SUFFIXES:
        return False
    with path.open("rb") as file:
        return detect_compression(path) == "zip" or file.read(4) == _XLS_MAGIC_BYTES


def convert_to_csv(path: Path, sheet_name: str | None, stored_sheet_name: str | None) -> str:
    """Return a sheet of `path` as CSV, with its merged cells filled and no isolated cells."""
    sheet, merged_ranges = read_worksheet(path, sheet_name, stored_sheet_name)
    _remove_isolated_cells(path, sheet)
    if not sheet:
        return ""
    columns = range(1, max(max(cells) for cells in sheet.values()) + 1)
    validate_size_limit(path, max(sheet) * len(columns), MAX_CELLS, "cells")
    for merged_range in merged_ranges:
        _fill_merged_range(sheet, merged_range, len(columns))
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for row in range(1, max(sheet) + 1):
        writer.writerow([sheet[row].get(column, "") for column in columns] if row in sheet else [])
    return text.getvalue()


def _fill_merged_range(sheet: SparseSheet, merged_range: str, column_count: int) -> None:
    """Copy the top-left cell of `merged_range` to the others, within the table's rows and columns.

    A title or a note is merged across columns and is alone in its row, so it stays one cell.
    """
    from openpyxl.worksheet.cell_range import CellRange

    left, top, right, bottom = CellRange(merged_range).bounds
    value = sheet.get(top, {}).get(left)
    if value is None or (right > left and len(sheet[top]) == 1):
        return
    for row in range(top, bottom + 1):
        if row in sheet:
            sheet[row].update(dict.fromkeys(range(left, min(right, column_count) + 1), value))


def _remove_isolated_cells(path: Path, sheet: SparseSheet) -> None:
    """Remove and log cells far below the table, or in a sparse column not adjacent to it."""
    from openpyxl.utils import get_column_letter

    cell_counts = Counter(column for cells in sheet.values() for column in cells)
    max_count = max(cell_counts.values(), default=0)
    dense_columns = [column for column, count in cell_counts.items() if count > max_count / 20]
    last_column = max(dense_columns, default=0)
    while last_column + 1 in cell_counts:
        last_column += 1

    removed_addresses = []
    previous_row = min(sheet, default=0)
    for row, cells in list(sheet.items()):
        is_isolated_row = len(cells) == 1 and row > previous_row + _MAX_ROW_DISTANCE
        for column in list(cells):
            if column > last_column or is_isolated_row:
                removed_addresses.append(f"{get_column_letter(column)}{row}")
                del cells[column]
        if cells:
            previous_row = row
        else:
            del sheet[row]
    if removed_addresses:
        log_info(f"Skipped cells outside the table of {path}: {format_list(removed_addresses)}.")
