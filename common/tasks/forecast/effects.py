"""Effects on the target that are known ahead: those of the --known columns, and annual peaks.

The model forecasts a series without them, and they are added to its forecasts.
"""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np
import pandas as pd

from ...data.timeseries.time_axis import TimeAxis
from ...parsers.datetimes.units import DAY, SECOND, YEAR, to_month_indices, to_month_starts

_HUBER_ITERATIONS = 10
_BASELINE_WEEKS = 3  # on each side of a step
_THURSDAY = 3  # the weekday of timestamp 0


def fit_known_effects(
    known_changes: np.ndarray, target_changes: np.ndarray, prior: np.ndarray, penalty: float
) -> np.ndarray:
    """Return the [known inputs] coefficients of a ridge regression with a Huber loss.

    Args:
        known_changes: [steps, known inputs]. Changes, because two trends correlate by chance.
        target_changes: [steps], without NaN.
        prior: The coefficients towards which `penalty` shrinks the result.
        penalty: In steps: the prior counts as much as this many typical ones.
    """
    if not len(target_changes):
        return prior
    weighted, regularizer = known_changes, penalty * np.eye(len(prior))
    for _ in range(_HUBER_ITERATIONS):
        gram = weighted.T @ known_changes + regularizer
        coefficients = np.linalg.solve(gram, weighted.T @ target_changes + penalty * prior)
        residuals = np.abs(target_changes - known_changes @ coefficients)
        limit = 2 * np.quantile(residuals, 0.85)
        if not limit:
            break
        weighted = known_changes * (limit / np.maximum(residuals, limit))[:, None]
    return coefficients


def find_annual_peaks(
    axis: TimeAxis, steps: np.ndarray, values: np.ndarray
) -> list[dict[str, Any]]:
    """Return the dates on which one series was extreme, in one direction, in its last two years.

    A longer step than a day needs none of this: its season is a year.

    Args:
        axis: The time axis of `steps`.
        steps: [steps], consecutive.
        values: [steps], with NaN where missing.

    Returns:
        For each peak or dip: its "date", the number MMDDhhmmss; the timestamp "since" which it
        has recurred; and its "effects" on `values` for each weekday, from Monday.
    """
    if not axis.has_calendar or axis.step_size > DAY:
        return []
    timestamps, week_length = axis.to_timestamps(steps), axis.count_steps("week")
    if np.ptp(timestamps) < YEAR - DAY:
        return []
    # The baseline of a step is the median of the same time in the nearest weeks.
    padded = np.pad(values, _BASELINE_WEEKS * week_length, constant_values=np.nan)
    neighbors = [
        padded[week * week_length :][: len(values)] for week in range(2 * _BASELINE_WEEKS + 1)
    ]
    del neighbors[_BASELINE_WEEKS]
    baselines = pd.DataFrame(np.column_stack(neighbors)).median(axis=1)
    levels = baselines.rolling(week_length, center=True, min_periods=1).mean()
    table = pd.DataFrame({
        "timestamp": timestamps,
        "date": _to_dates(timestamps),
        "weekday": _to_weekdays(timestamps),
        "time": timestamps % DAY,
        "residual": values - baselines,
        "weekly_offset": baselines - levels,
    }).dropna()  # fmt: skip
    threshold = 2 * table.residual.abs().quantile(0.95)
    table["direction"] = np.sign(table.residual) * (table.residual.abs() > threshold)
    direction_sums = table.groupby("date").tail(2).groupby("date").direction.sum()
    occurrences = table[table.date.isin(direction_sums.index[direction_sums.abs() == 2])]
    weekly_offsets = table.groupby(["time", "weekday"]).weekly_offset.mean()
    return [
        _describe_peak(rows, weekly_offsets[rows.time.iloc[0]].reindex(range(7), fill_value=0))
        for _, rows in occurrences.groupby("date")
    ]


def _describe_peak(rows: pd.DataFrame, weekly_offsets: pd.Series) -> dict[str, Any]:
    """`rows` are the occurrences of one date, and `weekly_offsets` has one for each weekday."""
    is_recurrence = (rows.direction == rows.direction.iloc[-1])[::-1].cummin()
    rows = rows[is_recurrence[::-1]]
    # A peak either adds to the weekly pattern, or replaces it, as a closure does.
    heights = rows.residual + rows.weekly_offset
    if heights.std() < rows.residual.std():
        effects = heights.tail(2).mean() - weekly_offsets
    else:
        effects = np.full(7, rows.residual.tail(2).mean())
    return {
        "date": int(rows.date.iloc[0]),
        "since": int(rows.timestamp.iloc[0]),
        "effects": effects.tolist(),
    }


def compute_peak_effects(peaks: Sequence[dict[str, Any]], timestamps: np.ndarray) -> np.ndarray:
    """Return the effect of `peaks`, from `find_annual_peaks`, at each of `timestamps`."""
    effects = np.zeros(len(timestamps))
    dates, weekdays = _to_dates(timestamps), _to_weekdays(timestamps)
    for peak in peaks:
        is_peak = (dates == peak["date"]) & (timestamps >= peak["since"])
        effects[is_peak] = np.take(peak["effects"], weekdays[is_peak])
    return effects


def _to_dates(timestamps: np.ndarray) -> np.ndarray:
    """Return each timestamp without its year, as the decimal number MMDDhhmmss."""
    months = to_month_indices(timestamps)
    days, milliseconds = np.divmod(timestamps - to_month_starts(months), DAY)
    minutes, seconds = np.divmod(milliseconds // SECOND, 60)
    fields = [months % 12 + 1, days + 1, minutes // 60, minutes % 60, seconds]
    return np.column_stack(fields).astype(np.int64) @ 100 ** np.arange(4, -1, -1, dtype=np.int64)


def _to_weekdays(timestamps: np.ndarray) -> np.ndarray:
    return (timestamps // DAY + _THURSDAY) % 7
