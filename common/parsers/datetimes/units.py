"""Time units and calendar arithmetic. A timestamp is in milliseconds since the Unix epoch."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY
YEAR = 31_556_952_000  # the mean Gregorian year
MONTH = YEAR // 12
UNIT_MILLISECONDS = {"year": YEAR, "month": MONTH, "week": WEEK, "day": DAY, "hour": HOUR}
UNIT_MILLISECONDS.update(minute=MINUTE, second=SECOND, millisecond=1)


class ParsedTimes(NamedTuple):
    """The result of parsing texts as timestamps."""

    values: np.ndarray  # [texts]; NaN where the text is missing or invalid
    is_invalid: np.ndarray  # [texts]; true where the text is present but does not parse


def mask_invalid(values: np.ndarray, is_invalid: np.ndarray) -> ParsedTimes:
    """Pair `values` with `is_invalid`, replacing the invalid ones with NaN."""
    return ParsedTimes(np.where(is_invalid, np.nan, values), is_invalid)


def to_month_indices(timestamps: np.ndarray) -> np.ndarray:
    """Return the month index of each of `timestamps`. January 1970 is 0."""
    datetimes = timestamps.astype(np.int64).astype("datetime64[ms]")
    return datetimes.astype("datetime64[M]").astype(np.int64)


def to_month_starts(month_indices: np.ndarray) -> np.ndarray:
    """Return the timestamp at which each of `month_indices` starts. January 1970 is 0."""
    months = month_indices.astype(np.int64).astype("datetime64[M]")
    return months.astype("datetime64[ms]").astype(np.int64)


def to_years(timestamps: np.ndarray) -> np.ndarray:
    """Return the calendar year of each of `timestamps`."""
    return 1970 + to_month_indices(timestamps) // 12


def add_months(timestamps: np.ndarray, month_counts: np.ndarray) -> np.ndarray:
    """Shift `timestamps` by `month_counts`, keeping the day of the month and the time of day."""
    month_indices = to_month_indices(timestamps)
    return (
        timestamps - to_month_starts(month_indices) + to_month_starts(month_indices + month_counts)
    )


def is_monotonic(values: np.ndarray) -> bool:
    """Return whether the 1-D array `values` is non-decreasing or non-increasing."""
    differences = np.diff(values)
    return bool((differences >= 0).all() or (differences <= 0).all())
