"""Tab-separated output, escaped so that a spreadsheet does not evaluate the user's text."""

from __future__ import annotations

import re
from typing import Sequence

_CELL_TERMINATOR = re.compile("[\t\n\v\f\r\x1c-\x1e\x85\u2028\u2029]")
# These match after \0, which delimits the cells of a joined column. A spreadsheet may trim leading
# spaces and normalize full-width signs. It reads a signed number or a lone sign as a value.
_NUMBER = r"[-+](?:[0-9]+(?:[.,][0-9]+)*\.?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?%?\0"
_FORMULA_START = rf"(?!{_NUMBER})\s*[-+=@－＋＝＠][^\0]"
_FORMULA = re.compile(_FORMULA_START)
_QUOTE_OR_FORMULA = re.compile(rf'\0(?:"|{_FORMULA_START})')


def escape_formula(cell: str) -> str:
    """Prefix `cell` with an apostrophe if a spreadsheet would evaluate it as a formula."""
    return "'" + cell if _FORMULA.match(cell + "\0") else cell


def format_row(cells: Sequence[str]) -> str:
    """Escape `cells`, and join them with tabs."""
    return "\t".join(_escape_cell(cell) for cell in cells)


def format_columns(columns: Sequence[Sequence[str]]) -> list[str]:
    """Return a line for each row of `columns`. On many rows, it is far faster than `format_row`."""
    return ["\t".join(row) for row in zip(*(_escape_column(column) for column in columns))]


def _escape_cell(cell: str) -> str:
    cell = escape_formula(_CELL_TERMINATOR.sub(" ", cell))
    if cell.startswith('"'):
        return '"' + cell.replace('"', '""') + '"'
    return cell


def _escape_column(column: Sequence[str]) -> Sequence[str]:
    joined = "\0".join(["", *column, ""])
    if _CELL_TERMINATOR.search(joined) or _QUOTE_OR_FORMULA.search(joined):
        return [_escape_cell(cell) for cell in column]
    return column
