"""Parsing a table column into timestamps, with a format that is inferred from all of its cells."""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np

from ...errors import UserError
from .. import cells
from ..names import format_excerpt
from ..tables import Table
from . import centuries, disambiguation, recognition
from .parsing import DatetimeParser
from .patterns import get_field_order
from .units import ParsedTimes

# Several patterns gave the same timestamps, as for 01/01/2020 and 01/01/2021, or none matched.
UNDETERMINED = ""
_SAMPLE_SIZE = 300


class TimeFormat(NamedTuple):
    """The format of a datetime column, as the command line gives it or as a run stores it.

    A stored format may have only an `order`, with `pattern` None. The pattern is then inferred
    from each file, preferring that order, and two-digit years use the default pivot years.
    """

    pattern: str | None = None
    order: str | None = None  # dmy, mdy or ymd
    last_year: int | None = None  # the pivot year: the latest that two digits can denote


class DatetimeColumn(NamedTuple):
    values: np.ndarray  # [rows], in milliseconds since the Unix epoch; NaN if missing or invalid
    is_invalid: np.ndarray  # [rows]
    format: TimeFormat


def sample_distinct_texts(table: Table, column_index: int) -> list[str]:
    """Return the distinct non-missing texts in a sample of column `column_index`."""
    distinct_texts = dict.fromkeys(table.sample_column(column_index))
    return [text for text in distinct_texts if not cells.is_missing(text)]


def matches_pattern(texts: list[str], pattern: str) -> bool:
    """Return whether `pattern` parses more than half of the non-missing `texts`."""
    return bool(texts) and DatetimeParser(texts).parse_with_mask(pattern).is_invalid.mean() < 0.5


def parse_datetime_column(
    table: Table,
    column_index: int,
    override: TimeFormat,
    stored: TimeFormat | None = None,
    as_utc: bool = False,
) -> DatetimeColumn:
    """Parse column `column_index` of `table` into milliseconds since the Unix epoch.

    Args:
        table: The table.
        column_index: The column to parse.
        override: The format from the command line. It takes precedence over `stored`.
        stored: The run's format for this column, or None to infer a new one.
        as_utc: Whether to subtract UTC offsets. Otherwise they are ignored.

    Returns:
        The timestamps under the pattern with the fewest invalid cells. The caller reports those.

    Raises:
        UserError: If the dates have no year, or if several patterns give different timestamps.
    """
    texts, text_indices = table.factorize(column_index)
    parser = DatetimeParser(texts, as_utc)

    def parse_rows(pattern: str) -> ParsedTimes:
        parsed = parser.parse_with_mask(pattern)
        timestamps = parsed.values[text_indices]
        if "%y" in pattern:
            timestamps = centuries.assign_centuries(timestamps, _get_pivot_year(stored, pattern))
        return ParsedTimes(timestamps, parsed.is_invalid[text_indices])

    candidates = {}
    if stored and stored.pattern and not (override.pattern or override.order):
        candidates[stored.pattern] = parse_rows(stored.pattern)
    if not candidates or any(parsed.is_invalid.any() for parsed in candidates.values()):
        for pattern in _find_candidate_patterns(table, column_index, override):
            candidates[pattern] = parse_rows(pattern)
    if not candidates:
        is_missing = table.match_cells(column_index, cells.is_missing)
        timestamps = np.full(len(is_missing), np.nan)
        return DatetimeColumn(timestamps, ~is_missing, TimeFormat(UNDETERMINED))

    min_invalid_count = min(parsed.is_invalid.sum() for parsed in candidates.values())
    candidates = {
        pattern: parsed
        for pattern, parsed in candidates.items()
        if parsed.is_invalid.sum() == min_invalid_count
    }
    pattern = _find_preferred_pattern(list(candidates), override, stored)
    pattern = pattern or _infer_pattern(table, column_index, candidates)
    timestamps, is_invalid = candidates[pattern or next(iter(candidates))]
    pivot_year = centuries.fit_pivot_year(timestamps) if np.isfinite(timestamps).any() else None
    time_format = TimeFormat(pattern, get_field_order(pattern), pivot_year)
    return DatetimeColumn(timestamps, is_invalid, time_format)


def _get_pivot_year(stored: TimeFormat | None, pattern: str) -> int | None:
    if stored is None:
        return None
    return centuries.get_default_pivot_year(pattern) if stored.pattern is None else stored.last_year


def _find_candidate_patterns(table: Table, column_index: int, override: TimeFormat) -> list[str]:
    texts = table.factorize(column_index)[0]
    sample = texts[:: len(texts) // _SAMPLE_SIZE + 1]
    sample = [text for text in sample if not cells.is_missing(text)]
    # A --time-format that does not match may be meant for another column.
    if override.pattern and matches_pattern(sample, override.pattern):
        return [override.pattern]
    patterns = recognition.find_best_patterns(sample, table.names[column_index])
    # --dates resolves 01/02/03. It does not overrule a leading four-digit year.
    matches = [pattern for pattern in patterns if get_field_order(pattern) == override.order]
    return matches if override.order and matches else patterns


def _find_preferred_pattern(
    patterns: list[str], override: TimeFormat, stored: TimeFormat | None
) -> str:
    """Return the member of `patterns` that `stored` or `override` selects, or UNDETERMINED."""
    if stored and stored.pattern in patterns:
        return str(stored.pattern)
    if stored and stored.pattern is None:
        for pattern in patterns:
            if get_field_order(pattern) == stored.order and not re.match("%y.?%b", pattern):
                return pattern
    return str(override.pattern) if override.pattern in patterns else UNDETERMINED


def _infer_pattern(table: Table, column_index: int, candidates: dict[str, ParsedTimes]) -> str:
    """Return the key of `candidates` that the data supports, or UNDETERMINED if they all agree."""

    def create_error(row_index: int, problem: str, code: str, option: str) -> UserError:
        cell = format_excerpt(table.get_row(row_index)[column_index])
        return table.create_row_error(
            row_index,
            f", column {table.names[column_index]!r}: {cell} {problem}",
            code=code,
            option=option,
        )

    patterns = disambiguation.drop_rare_patterns(list(candidates))
    patterns_with_year = [
        pattern
        for pattern in patterns
        if not disambiguation.has_days_as_years(pattern, candidates[pattern].values)
    ]
    if not patterns_with_year and "%d" not in patterns[0]:
        problem = "has no year. Add the year to the dates, or pass --time-format PATTERN."
        raise create_error(0, problem, "missing_year", "--time-format")
    patterns = patterns_with_year or patterns
    if len(patterns) == 1:
        return patterns[0]
    first, *others = (candidates[pattern] for pattern in patterns)
    if not any(_find_mismatches(first, other).any() for other in others):
        return UNDETERMINED
    timestamps_by_pattern = {pattern: candidates[pattern].values for pattern in patterns}
    best_pattern = disambiguation.disambiguate_format(timestamps_by_pattern)
    if best_pattern:
        return best_pattern

    orders = [get_field_order(pattern) for pattern in patterns]
    if None in orders or len(set(orders)) < len(orders):
        option, choices = "--time-format", [repr(pattern) for pattern in patterns]
    else:
        option, choices = "--dates", [str(order) for order in orders]
    remedy = " or ".join(f"{option} {choice}" for choice in choices)
    problem = f"is ambiguous: {len(patterns)} formats match. Pass {remedy}."
    row_index = int(_find_mismatches(first, others[0]).argmax())
    raise create_error(row_index, problem, "ambiguous_time_format", option)


def _find_mismatches(first: ParsedTimes, second: ParsedTimes) -> np.ndarray:
    """Return a mask, [rows], of the rows that two patterns parse differently."""
    is_equal = np.isclose(first.values, second.values, rtol=0, atol=0, equal_nan=True)
    return ~is_equal | (first.is_invalid != second.is_invalid)
