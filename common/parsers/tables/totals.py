"""Skipping summary rows: those with an unambiguous label, or whose values aggregate other rows."""

from __future__ import annotations

import re
from typing import Iterator

import numpy as np

from .. import cells
from .column_profile import ColumnProfile
from .table import Table

_UNAMBIGUOUS_KEYWORDS = r"(?:grand |sub[ -]?)totals?|[合总總小][计計]"
_TOTAL_KEYWORDS = rf"{_UNAMBIGUOUS_KEYWORDS}|totals?|sum|summe|gesamt"
_BARE_LABEL = re.compile(rf"(?i)(?:{_TOTAL_KEYWORDS})[ :：]*")
_UNAMBIGUOUS_LABEL = re.compile(rf"(?i)(?:{_UNAMBIGUOUS_KEYWORDS})[ :：]*")
_SUMMARY_KEYWORD = re.compile(rf"(?<![a-z])(?:{_TOTAL_KEYWORDS}|average|mean|平均)(?![a-z])")
# A fast prefilter: every match of _SUMMARY_KEYWORD contains one of these.
_KEYWORD_SUBSTRINGS = "total sum gesamt 计 計 average mean 平均".split()
_SKIP_REASON = "as a total"
_MAX_LABEL_LENGTH = 40
_MIN_SUMMED_ROWS = 4  # for a total without a label
_RELATIVE_TOLERANCE = 2e-3  # the summands may have been rounded


def skip_totals(table: Table) -> None:
    """Skip the labelled totals, subtotals and means of `table`, and an unlabelled final total."""
    profiles = [ColumnProfile(table.sample_column(index, 50)) for index in range(len(table.names))]
    for index in range(len(profiles)):
        if table.get_float_values(index) is None and _may_have_labels(table.factorize(index)[0]):
            _skip_labelled_totals(table, index, profiles)
    if len(table.rows) > _MIN_SUMMED_ROWS and _is_last_row_total(table, profiles):
        table.skip_rows(np.arange(len(table.rows)) == len(table.rows) - 1, _SKIP_REASON)


def _is_summary_label(text: str) -> bool:
    return len(text) <= _MAX_LABEL_LENGTH and bool(_SUMMARY_KEYWORD.search(text.lower()))


def _may_have_labels(texts: list[str]) -> bool:
    joined = "\n".join(texts).lower()
    return any(substring in joined for substring in _KEYWORD_SUBSTRINGS)


def _skip_labelled_totals(table: Table, label_index: int, profiles: list[ColumnProfile]) -> None:
    """Skip the summary rows whose label is in column `label_index`.

    In a text column a keyword may be data (Total is a company, and average a grade), so the row's
    values must confirm it, unless it is a bare label in the last row alone.
    """

    def is_unambiguous(text: str) -> bool:
        is_type_mismatch = _is_summary_label(text) and not profiles[label_index].matches(text)
        return is_type_mismatch or bool(_UNAMBIGUOUS_LABEL.fullmatch(text))

    table.skip_rows(table.match_cells(label_index, is_unambiguous), _SKIP_REASON)
    for predicate in (_BARE_LABEL.fullmatch, _is_summary_label):
        is_labelled = table.match_cells(label_index, predicate)
        if not is_labelled.any() or is_labelled.all():
            continue
        is_confirmed = np.zeros(is_labelled.sum(), bool)
        for index, profile in enumerate(profiles):
            if profile.is_numeric:
                for values in _iter_candidate_values(table, index):
                    is_confirmed |= _is_aggregate(values, is_labelled)
        is_only_last_row = is_labelled[-1] and is_labelled.sum() == 1
        if is_confirmed.mean() > 0.5 or (is_only_last_row and predicate is not _is_summary_label):
            table.skip_rows(is_labelled, _SKIP_REASON)


def _iter_candidate_values(table: Table, column_index: int) -> Iterator[np.ndarray]:
    """Yield the column, [rows], under each possible decimal separator. Non-numbers become 0."""
    float_values = table.get_float_values(column_index)
    if float_values is not None:
        yield np.nan_to_num(float_values)
        return
    texts, codes = table.factorize(column_index)
    has_separators = any("," in text or "." in text for text in texts)
    for decimal in ("point", "comma") if has_separators else ("point",):
        values = cells.parse_numbers(texts, decimal)
        yield np.where(np.isfinite(values), values, 0)[codes]


def _is_aggregate(values: np.ndarray, is_summary: np.ndarray) -> np.ndarray:
    """Test each summary row against the sums of its adjacent groups, and the overall sum and mean.

    `values` and the mask `is_summary` are [rows]. The result is a mask, [summary rows].
    """
    summands = np.where(is_summary, 0, values)
    summary_rows = np.flatnonzero(is_summary)
    summary_values = values[summary_rows]
    boundaries = np.concatenate([[0], summary_rows, [len(values)]])
    group_sums = np.diff(np.append(0, np.cumsum(summands))[boundaries])
    group_sizes = np.diff(np.append(0, np.cumsum(summands != 0))[boundaries])

    def is_close(expected: np.ndarray | float, sizes: np.ndarray | int) -> np.ndarray:
        return np.isclose(summary_values, expected, rtol=_RELATIVE_TOLERANCE, atol=0) & (sizes > 1)

    total, size = group_sums.sum(), group_sizes.sum()
    mean = total / max((~is_summary).sum(), 1)
    is_sum_above = is_close(group_sums[:-1], group_sizes[:-1])
    is_sum_below = is_close(group_sums[1:], group_sizes[1:])
    is_mean = is_close(mean, size) & (summary_values % 1 != 0)  # an integer may be a coincidence
    return is_sum_above | is_sum_below | is_close(total, size) | is_mean


def _is_last_row_total(table: Table, profiles: list[ColumnProfile]) -> bool:
    """Return whether the last row sums two columns, or sums one and has an atypical cell."""
    last_row, *previous_rows = (table.get_row(row) for row in (-1, -2, -3))
    summed_column_count = 0
    for index, profile in enumerate(profiles):
        summands = [row_cells[index] for row_cells in previous_rows]
        if profile.is_numeric and _may_be_sum(last_row[index], summands):
            summed_column_count += any(
                np.count_nonzero(values[:-1]) >= _MIN_SUMMED_ROWS
                and np.isclose(values[-1], values[:-1].sum(), rtol=_RELATIVE_TOLERANCE, atol=0)
                for values in _iter_candidate_values(table, index)
            )
    if summed_column_count != 1:
        return summed_column_count > 1
    return any(
        (cell_above and not cell) or not profile.matches(cell) or _has_new_category(table, index)
        for index, (cell, cell_above, profile) in enumerate(
            zip(last_row, previous_rows[0], profiles)
        )
    )


def _may_be_sum(cell: str, summands: list[str]) -> bool:
    """Return whether `cell` is large enough to include `summands`. This rules out most columns."""
    for decimal in ("point", "comma"):
        magnitude, *summand_magnitudes = np.abs(cells.parse_numbers([cell, *summands], decimal))
        if 0 < magnitude < np.inf and not magnitude < sum(summand_magnitudes):
            return True
    return False


def _has_new_category(table: Table, column_index: int) -> bool:
    """Return whether the last row has a category that no other row has, such as "All"."""
    texts, codes = table.factorize(column_index)
    is_categorical = len(texts) < len(codes) / 2 and not cells.is_number(texts[codes[-1]])
    return is_categorical and (codes == codes[-1]).sum() == 1
