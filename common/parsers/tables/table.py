"""A parsed table: its cells, and the line of the file on which each row starts."""

from __future__ import annotations

import operator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable, SupportsInt

import numpy as np
import pandas as pd

from ...errors import UserError
from .. import cells, column_lookup
from ..skip_log import SkipLog

_MAX_EXAMPLE_ROWS = 3


@dataclass
class Table:
    """The data rows of a file.

    In the methods, `column_index` is a 0-based index into `names`, and `row` is a position among
    the rows that have not been skipped.
    """

    path: Path
    encoding: str
    delimiter: str
    names: list[str]  # "1", "2", ... if the file has no header
    has_header: bool
    rows: pd.DataFrame  # columns are labelled by index; row labels count the skipped rows too
    line_numbers: np.ndarray  # each row's first line, by row label; then the line after the last
    skip_log: SkipLog  # has counted every line that is not in `rows`
    sentinels: list[str] | None = None  # the values of --missing that have been applied
    sheet: str | None = None  # the value of --sheet
    _factorized: dict[int, tuple[list[str], np.ndarray]] = field(default_factory=dict, init=False)

    def get_column_index(self, name: str) -> int:
        """Return the index of the column `name`. Raise a UserError unless exactly one matches."""
        return column_lookup.get_column_index(self.path, self.names, name)

    def get_float_values(self, column_index: int) -> np.ndarray | None:
        """Return the column as float64 [rows] if pandas parsed it as floats, none infinite."""
        if self.rows[column_index].dtype != float:
            return None
        values = self.rows[column_index].to_numpy()
        return None if np.isinf(values).any() else values

    def factorize(self, column_index: int) -> tuple[list[str], np.ndarray]:
        """Return the column's distinct texts, stripped, and each row's index into them, [rows]."""
        if column_index not in self._factorized:
            codes, uniques = pd.factorize(self.rows[column_index])
            texts = [str(value).strip() for value in uniques.tolist()]
            if -1 in codes:  # the code of NaN, which indexes the last element
                texts.append("")
            self._factorized[column_index] = texts, codes
        return self._factorized[column_index]

    def get_texts(self, column_index: int) -> list[str]:
        """Return the column's cell in every row."""
        texts, codes = self.factorize(column_index)
        return [texts[code] for code in codes]

    def sample_column(self, column_index: int, size: int = 500) -> list[str]:
        """Return at most `size` evenly spaced cells of the column."""
        stride = len(self.rows) // size + 1
        return [_format_cell(cell) for cell in self.rows[column_index].iloc[::stride].tolist()]

    def get_row(self, row: int) -> list[str]:
        """Return the cells of `row` as text."""
        return [_format_cell(cell) for cell in self.rows.iloc[row].tolist()]

    def match_cells(self, column_index: int, predicate: Callable[[str], object]) -> np.ndarray:
        """Return a mask, [rows], of the column's cells that satisfy `predicate`."""
        texts, codes = self.factorize(column_index)
        return np.fromiter(map(predicate, texts), bool, len(texts))[codes]

    def is_empty(self, column_index: int) -> np.ndarray:
        """Return a mask, [rows], of the column's empty cells."""
        if self.rows[column_index].dtype == float:
            return np.isnan(self.rows[column_index].to_numpy())
        return self.match_cells(column_index, operator.not_)

    def is_missing(
        self, column_index: int, predicate: Callable[[str], object] = cells.is_missing
    ) -> np.ndarray:
        """Return a mask, [rows], of the missing cells. In a column of text, `predicate` decides."""
        if self.get_float_values(column_index) is None:
            return self.match_cells(column_index, predicate)
        return self.is_empty(column_index)

    def get_line_number(self, row: SupportsInt) -> int:
        """Return the 1-based line of the file on which `row` starts."""
        return int(self.line_numbers[self.rows.index[int(row)]])

    def format_location(self, row: SupportsInt) -> str:
        """Return "PATH, line N" for a message about `row`."""
        return f"{self.path}, line {self.get_line_number(row)}"

    def create_row_error(
        self, row: SupportsInt, suffix: str, *, code: str, option: str | None = None
    ) -> UserError:
        """Return an error at `row`, whose message is "PATH, line N" followed by `suffix`."""
        return UserError(
            self.format_location(row) + suffix,
            code=code,
            path=self.path,
            line=self.get_line_number(row),
            option=option,
        )

    def get_line_counts(self) -> np.ndarray:
        """Return the number of lines in each row, [rows]. A quoted cell may contain newlines."""
        return np.diff(self.line_numbers)[self.rows.index]

    def skip_rows(self, is_skipped: np.ndarray, reason: str) -> None:
        """Remove the rows in the mask `is_skipped`, [rows], and record them under `reason`."""
        skipped_rows = np.flatnonzero(is_skipped)
        if not len(skipped_rows):
            return
        line_counts = self.get_line_counts()
        # The first rows are recorded singly, as examples. The last group has all the others.
        for group in np.split(skipped_rows, range(1, min(len(skipped_rows), _MAX_EXAMPLE_ROWS))):
            line_count = int(line_counts[group].sum())
            self.skip_log.skip(reason, self.get_line_number(group[0]), line_count)
        self.rows = self.rows[~is_skipped]
        self._factorized = {}

    def clear_cells(self, column_index: int, is_cleared: np.ndarray) -> None:
        """Empty the column's cells in the mask `is_cleared`, [rows]."""
        if not is_cleared.any():
            return
        column = self.rows[column_index]
        if column.dtype == float:
            cleared = column.mask(is_cleared)
        else:
            cleared = column.astype(object).mask(is_cleared, "")
        self.rows = self.rows.copy(deep=False)  # pandas warns about assigning to a slice
        self.rows[column_index] = cleared
        self._factorized.pop(column_index, None)

    def log_summary(self) -> None:
        """Count the remaining rows as used, and log the counts. Call it once, after all skips."""
        self.skip_log.used_count += int(self.get_line_counts().sum())
        self.skip_log.log_summary()


def _format_cell(cell: object) -> str:
    is_nan = cell != cell
    return "" if is_nan else str(cell).strip()
