"""The sentinel values of --missing, such as -999: a cell that equals one becomes empty."""

from __future__ import annotations

from typing import Iterable

import numpy as np

from ...errors import log_count
from ..cells import parse_numbers
from ..names import normalize_name
from ..read_options import ReadOptions
from .table import Table

NO_SENTINELS = "none"  # --missing none declares that every value is an observation


def clear_sentinels(
    table: Table, read_options: ReadOptions, column_indices: Iterable[int] | None = None
) -> None:
    """Empty the cells in `column_indices` that equal a value of `read_options.missing`.

    A cell is compared as text, ignoring case, and as a number: -200 matches -200.0. The default
    for `column_indices` is every column but those of `read_options.id`.
    """
    if not read_options.missing:
        return
    table.sentinels = list(read_options.missing)
    if table.sentinels == [NO_SENTINELS]:
        return
    sentinel_texts = {text.strip().lower() for text in table.sentinels}
    sentinel_numbers = _parse_column(table.sentinels, read_options.decimal)
    sentinel_numbers = sentinel_numbers[np.isfinite(sentinel_numbers)]
    if column_indices is None:
        id_names = set(map(normalize_name, read_options.id or ()))
        column_indices = [
            index for index, name in enumerate(table.names) if normalize_name(name) not in id_names
        ]
    cleared_count = 0
    for index in column_indices:
        values = table.get_float_values(index)
        if values is None:
            texts, codes = table.factorize(index)
            matches = np.isin(_parse_column(texts, read_options.decimal), sentinel_numbers)
            is_sentinel = (matches | [text.lower() in sentinel_texts for text in texts])[codes]
        else:
            is_sentinel = np.isin(values, sentinel_numbers)
        table.clear_cells(index, is_sentinel)
        cleared_count += is_sentinel.sum()
    log_count(f"Cells of {table.path} read as missing, because of --missing", cleared_count)


def _parse_column(texts: list[str], decimal: str | None) -> np.ndarray:
    """Parse `texts` with `decimal`, or else with the separator that leaves the fewest invalid."""
    candidates = [
        parse_numbers(texts, name) for name in ([decimal] if decimal else ("point", "comma"))
    ]
    return min(candidates, key=lambda numbers: np.isinf(numbers).sum())
