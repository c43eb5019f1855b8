"""A coarse column type, inferred from sample cells, for telling data rows from other rows."""

from __future__ import annotations

import re
from collections import Counter
from typing import Iterable

from ..cells import is_missing, is_number

_MAX_WORDS_PER_CODE = 4


def _get_cell_pattern(cell: str) -> str:
    """Replace each number by 0 and each word by a: "17 March 2023" becomes "0 a 0"."""
    return re.sub(r"\d+", "0", re.sub(r"[^\W\d_]+", "a", cell))


class ColumnProfile:
    """Classifies a column by the majority of its non-missing `cells`.

    Attributes:
        is_numeric: Whether most cells are numbers.
        is_text: Whether they are neither numbers nor codes with one pattern, such as dates.
    """

    def __init__(self, cells: Iterable[str]) -> None:
        present_cells = [cell for cell in cells if not is_missing(cell)]
        pattern_counts = Counter(map(_get_cell_pattern, present_cells))
        [(pattern, count)] = pattern_counts.most_common(1) or [("", 0)]
        is_code = "0" in pattern and pattern.count("a") <= _MAX_WORDS_PER_CODE
        self.is_numeric = sum(map(is_number, present_cells)) > len(present_cells) / 2
        self.is_text = not self.is_numeric and not (is_code and count > len(present_cells) / 2)
        self._modal_pattern = pattern

    def matches(self, cell: str) -> bool:
        """Return whether `cell` is plausible in this column. A number always is."""
        return self.is_text or is_number(cell) or _get_cell_pattern(cell) == self._modal_pattern
