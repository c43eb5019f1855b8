"""Choosing among patterns that all parse the same number of cells."""

from __future__ import annotations

import re

import numpy as np

from .patterns import get_field_order
from .units import is_monotonic, to_years

_MIN_INTERVAL_COUNT = 10  # between distinct timestamps, for their spacing to count as evidence
_MIN_DAYS_PER_MONTH = 28


def is_rare(pattern: str) -> bool:
    """Return whether `pattern` is unconventional.

    By convention the month is not first in 01.02.2024, nor the year in 05-Jan-24 or 01.02.24.
    """
    if "%y" in pattern and re.search("%[dy]%H", pattern):  # 05032011 has no hour
        return True
    if "%b" in pattern:
        return pattern.startswith("%y") and "%d" in pattern
    return bool(re.match(r"%[my]\.", pattern)) and get_field_order(pattern) is not None


def drop_rare_patterns(patterns: list[str]) -> list[str]:
    """Remove the unconventional members of `patterns`, unless no other remains."""
    return [pattern for pattern in patterns if not is_rare(pattern)] or patterns


def has_days_as_years(pattern: str, timestamps: np.ndarray) -> bool:
    """Return whether the two-digit years that `pattern` parsed cover 01 to about 31, as days do."""
    if "%y" not in pattern:
        return False
    short_years = np.unique(to_years(timestamps[np.isfinite(timestamps)]) % 100)
    return len(short_years) >= _MIN_DAYS_PER_MONTH and short_years[0] >= 1 and short_years[-1] <= 31


def disambiguate_format(timestamps_by_pattern: dict[str, np.ndarray]) -> str | None:
    """Return the pattern that the spacing and order of its timestamps single out, or None.

    For example, with day and month swapped, a monthly series becomes 12 days in each January.

    Args:
        timestamps_by_pattern: For each of two or more patterns, [rows] in row order, or NaN.
    """
    valid_timestamps = {
        pattern: timestamps[np.isfinite(timestamps)]
        for pattern, timestamps in timestamps_by_pattern.items()
    }
    intervals = {
        pattern: np.diff(np.unique(timestamps)) for pattern, timestamps in valid_timestamps.items()
    }
    if min(map(len, intervals.values())) < _MIN_INTERVAL_COUNT:
        return None
    monotonic_patterns = [
        pattern for pattern, timestamps in valid_timestamps.items() if is_monotonic(timestamps)
    ]
    irregularity = {pattern: gaps.max() / np.median(gaps) for pattern, gaps in intervals.items()}
    best, second_best, *_ = sorted(irregularity, key=irregularity.__getitem__)
    is_much_more_regular = irregularity[second_best] >= 5 * irregularity[best]
    if is_much_more_regular and (best in monotonic_patterns or not monotonic_patterns):
        return best
    # Rows sorted as text are monotonic under a wrong pattern, but that one has a longer span.
    spans = {pattern: gaps.sum() for pattern, gaps in intervals.items()}
    if len(monotonic_patterns) == 1 and spans[monotonic_patterns[0]] == min(spans.values()):
        return monotonic_patterns[0]
    return None
