"""Numeric time formats: Unix time, Excel serial days and decimal years."""

from __future__ import annotations

import numpy as np

from .units import DAY, SECOND, ParsedTimes, mask_invalid, to_month_starts

UNIX_UNITS = {
    "unix-s": SECOND,
    "unix-ms": 1,
    "unix-us": 1e-3,
    "unix-ns": 1e-6,
}  # milliseconds per unit
EXCEL_DAYS = "excel-days"
DECIMAL_YEARS = "decimal-years"
FORMATS = [*UNIX_UNITS, EXCEL_DAYS, DECIMAL_YEARS]

_EXCEL_DAY_OF_UNIX_EPOCH = 25_569
_MIN_UNIX_TIMESTAMP, _MAX_UNIX_TIMESTAMP = 1e11, 5e12  # 1973 and 2128
_MAX_TIMESTAMP = 1e14


def detect_numeric_format(numbers: np.ndarray) -> str | None:
    """Return the member of FORMATS whose range contains the finite `numbers`, or None."""
    minimum, maximum = numbers.min(), numbers.max()
    for format_name, unit in UNIX_UNITS.items():
        if _MIN_UNIX_TIMESTAMP <= max(maximum, -minimum) * unit < _MAX_UNIX_TIMESTAMP:
            return format_name
    if minimum >= 10_000 and maximum < 75_000:
        return EXCEL_DAYS
    if minimum >= 1000 and maximum < 2200 and (numbers % 1).any():
        gaps = np.diff(np.unique(numbers))
        if not len(gaps) or gaps.min() > 0.6 * np.median(gaps):
            return DECIMAL_YEARS
    return None


def convert_to_timestamps(numbers: np.ndarray, format_name: str) -> ParsedTimes:
    """Convert `numbers`, in one of FORMATS. NaN is missing; a number out of range is invalid."""
    timestamps = numbers.copy()
    is_finite = np.isfinite(numbers)
    if format_name in UNIX_UNITS:
        timestamps[is_finite] = np.round(numbers[is_finite] * UNIX_UNITS[format_name])
    elif format_name == EXCEL_DAYS:
        days = numbers[is_finite] - _EXCEL_DAY_OF_UNIX_EPOCH
        timestamps[is_finite] = np.round(days * DAY / SECOND) * SECOND
    else:
        timestamps[is_finite] = _convert_decimal_years(numbers[is_finite].clip(0, 9999))
    return mask_invalid(timestamps, np.abs(np.nan_to_num(timestamps)) > _MAX_TIMESTAMP)


def _convert_decimal_years(years: np.ndarray) -> np.ndarray:
    """Round to months if all `years` start a twelfth, or all are midway in one; else to days."""
    months = 12 * (years - 1970)
    for offset in (0, 0.5):
        if (np.abs(months - offset - np.round(months - offset)) < 0.1).all():
            return to_month_starts(np.round(months - offset))
    year_start = to_month_starts(12 * (np.floor(years) - 1970))
    year_end = to_month_starts(12 * (np.floor(years) - 1969))
    return np.floor((year_start + years % 1 * (year_end - year_start)) / DAY + 0.25) * DAY
