"""Inferring the century of two-digit years.

A pivot year is the latest year that two digits can denote: with 2040, 41 is 1941.
"""

from __future__ import annotations

from datetime import date

import numpy as np

from .units import add_months, is_monotonic, to_years

_MAX_YEAR_STEP = 10  # between adjacent rows of a column that counts as sorted
_MONTH_NAME_PIVOT_YEAR = 2040


def assign_centuries(timestamps: np.ndarray, pivot_year: int | None) -> np.ndarray:
    """Shift timestamps that were parsed from two-digit years into their centuries.

    Args:
        timestamps: [rows], in row order. NaN is passed through.
        pivot_year: If given, and the years span less than a century, each year is resolved
            against it independently. Otherwise the years keep their order and spacing, and end
            no later than `pivot_year`, or than next year if it is None.

    Returns:
        The shifted timestamps, [rows].
    """
    is_present = np.isfinite(timestamps)
    if not is_present.any():
        return timestamps
    parsed_years = to_years(timestamps[is_present])
    years = _unwrap_years(parsed_years % 100)
    if pivot_year and np.ptp(years) < 100:
        years = pivot_year - (pivot_year - years) % 100
    else:
        max_year = pivot_year or date.today().year + 1
        years += (max_year - years.max()) // 100 * 100
    shifted = timestamps.copy()
    shifted[is_present] = add_months(timestamps[is_present], 12 * (years - parsed_years))
    return shifted


def _unwrap_years(short_years: np.ndarray) -> np.ndarray:
    """Unwrap years modulo 100. The result is correct up to one common multiple of 100."""
    steps = (np.diff(short_years, prepend=short_years[0]) + 50) % 100 - 50  # 99 to 00 is +1
    years = short_years[0] + np.cumsum(steps)
    if is_monotonic(years) and np.abs(steps).max() <= _MAX_YEAR_STEP:
        return years
    # The rows are unsorted: the range ends where the largest gap between years begins.
    distinct_years = np.unique(short_years)
    gaps = np.diff(distinct_years, append=distinct_years[0] + 100)
    latest_year = distinct_years[gaps.argmax()]
    return latest_year - (latest_year - short_years) % 100


def fit_pivot_year(timestamps: np.ndarray) -> int:
    """Return the last year of the 100-year window that is centered on `timestamps`."""
    years = to_years(timestamps[np.isfinite(timestamps)])
    return int(years.max() + max((100 - np.ptp(years)) // 2, 1))


def get_default_pivot_year(pattern: str) -> int:
    """Return the pivot year for `pattern` when the stored format has only a field order."""
    return _MONTH_NAME_PIVOT_YEAR if "%b" in pattern else date.today().year + 49
