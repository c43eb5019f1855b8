"""Detecting a table's decimal separator."""

from __future__ import annotations

import re

import numpy as np

from ...errors import UserError
from ...parsers.cells import parse_number
from ...parsers.tables import EXCEL, Table

_SAMPLE_SIZE = 1_000  # distinct cells per column


def detect_decimal_separator(
    table: Table, column_indices: list[int], override: str | None, stored: str | None = None
) -> str | None:
    """Detect the separator by a majority vote of the cells that are valid with only one.

    Args:
        table: The table to inspect.
        column_indices: Its numeric columns.
        override: The value of --decimal, which takes precedence.
        stored: A run's separator, which applies if no cell votes.

    Returns:
        "point" or "comma"; None if there is no `stored` and no cell depends on the separator.

    Raises:
        UserError: The only evidence is ambiguous, as "1,234" is.
    """
    if override or table.encoding == EXCEL:
        return override or "point"
    votes = {"point": 0, "comma": 0}
    first_ambiguous_cells: dict[int, str] = {}  # by column index
    for index in column_indices:
        if table.get_float_values(index) is not None:
            votes["point"] += len(table.rows)
            continue
        texts = [text for text in table.factorize(index)[0] if "." in text or "," in text]
        for text in texts[:: len(texts) // _SAMPLE_SIZE + 1]:
            point_value, comma_value = parse_number(text, "point"), parse_number(text, "comma")
            if np.isinf(point_value) != np.isinf(comma_value):
                votes["point" if np.isinf(comma_value) else "comma"] += 1
            elif np.isfinite(point_value) and point_value != comma_value:
                first_ambiguous_cells.setdefault(index, text)
    if any(votes.values()):
        return "comma" if votes["comma"] > votes["point"] else "point"
    if stored or not first_ambiguous_cells:
        return stored
    for index, text in first_ambiguous_cells.items():
        if "," in text or _may_have_thousands_dots(table, index):
            raise _create_ambiguity_error(table, index, text)
    return "point"


def _may_have_thousands_dots(table: Table, column_index: int) -> bool:
    """Return whether 1.031 may mean 1031 in this column.

    In a comma- or space-delimited table it does only beside a short integer, such as 863.
    """
    if table.delimiter not in (",", " "):
        return True
    return any(re.fullmatch(r"-?[1-9]\d\d?\d?", text) for text in table.factorize(column_index)[0])


def _create_ambiguity_error(table: Table, column_index: int, text: str) -> UserError:
    row = table.match_cells(column_index, text.__eq__).argmax()
    return table.create_row_error(
        row,
        f", column {table.names[column_index]!r}: {text!r} may be "
        f"{parse_number(text, 'point'):g} or {parse_number(text, 'comma'):g}. "
        "Pass --decimal point or --decimal comma.",
        code="ambiguous_decimal_separator",
        option="--decimal",
    )
