"""Inferring the frequency of timestamps, which may have jitter and missing steps."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from ...parsers.datetimes.units import (
    DAY,
    HOUR,
    MINUTE,
    MONTH,
    SECOND,
    WEEK,
    to_month_indices,
    to_month_starts,
)
from .time_axis import FIRST_MONDAY, MONTH_END, TimeAxis

_STANDARD_STEP_SIZES = np.array(
    [count * unit for unit in (1, 100, SECOND, MINUTE) for count in (1, 2, 5, 10, 15, 20, 30)]
    + [count * HOUR for count in (1, 2, 3, 4, 6, 8, 12, 24, 48, 72, 168, 336)]
)
_MIN_SPAN_FOR_INACTIVE_SLOTS = 3 * WEEK
_RECENT_WEEK_COUNT = 4


def fit_frequency(
    axis: TimeAxis, timestamps: np.ndarray, step_size: int | None, allow_inactive_slots: bool
) -> None:
    """Set the frequency fields of `axis` in place.

    Args:
        axis: A time axis whose `columns` are set.
        timestamps: [rows], in any order and without NaN.
        step_size: The value of --step, in milliseconds; None infers it. Timestamps that already
            have this frequency keep their phase, such as Sundays. Others are binned.
        allow_inactive_slots: Whether to exclude the weekdays and times of day that have no rows.
    """
    timestamps = np.sort(pd.unique(timestamps)).astype(np.int64)
    inferred = replace(axis)
    _infer_frequency(inferred, timestamps)
    if step_size and (inferred.step_size != step_size or not is_regular(inferred, timestamps)):
        axis.step_size, axis.is_binned = step_size, True
        axis.months_per_step = 0 if step_size % MONTH else step_size // MONTH
        axis.offset = 0 if step_size % WEEK or axis.months_per_step else FIRST_MONDAY
    else:
        vars(axis).update(vars(inferred))
    divides_day = axis.has_calendar and DAY % axis.step_size == 0 and axis.step_size >= MINUTE
    if allow_inactive_slots and divides_day and np.ptp(timestamps) >= _MIN_SPAN_FOR_INACTIVE_SLOTS:
        _fit_active_slots(axis, timestamps)


def is_regular(axis: TimeAxis, timestamps: np.ndarray) -> bool:
    """Return whether `timestamps` follow the steps of `axis`, rather than being times of events.

    They may have jitter. Within a day, most steps must occur too: events that are recorded to the
    minute all lie on steps of a minute.
    """
    timestamps = np.sort(pd.unique(timestamps)).astype(np.int64)
    if not axis.has_calendar or len(timestamps) < 2:
        return True
    axis = replace(axis, active_slots=[])
    steps = axis.round_timestamps(timestamps)
    phases = (timestamps - axis.to_timestamps(steps)) / axis.step_size
    phase_concentration = np.abs(np.exp(2j * np.pi * phases).mean())  # 0 if uniform, 1 if equal
    intervals = np.diff(np.unique(steps))
    is_dense = axis.step_size >= DAY or np.sum(intervals == 1) >= 0.7 * len(intervals)
    return bool(phase_concentration > 0.7 and is_dense)


def _infer_frequency(axis: TimeAxis, timestamps: np.ndarray) -> None:
    """Set the step of `axis` to the typical interval of the sorted, distinct `timestamps`."""
    if not axis.columns or len(timestamps) < 2:
        return
    intervals = np.diff(timestamps)
    axis.step_size, regular_fraction = _compute_mode(intervals)
    if not axis.has_calendar:
        axis.offset, _ = _compute_mode(timestamps % axis.step_size)
        return
    is_irregular = regular_fraction < 0.8
    if _fit_months(axis, timestamps) or (is_irregular and _fit_days_of_month(axis, timestamps)):
        return

    median_interval = float(np.median(intervals))
    log_ratios = np.log(_STANDARD_STEP_SIZES / median_interval)
    standard_size = int(_STANDARD_STEP_SIZES[np.abs(log_ratios).argmin()])
    is_near_standard = abs(axis.step_size / standard_size - 1) < 0.2
    if is_irregular and median_interval < WEEK and not (intervals % DAY).any():
        axis.step_size = int(np.gcd.reduce(intervals))  # such as Mondays and Fridays
    elif regular_fraction < 0.3 or (is_irregular and is_near_standard):
        axis.step_size = standard_size  # the timestamps have jitter
    offset, offset_fraction = _compute_mode(timestamps % axis.step_size)
    axis.offset = offset if offset_fraction > 0.3 else 0


def _compute_mode(values: np.ndarray) -> tuple[int, float]:
    """Return the most frequent element of `values` and its relative frequency."""
    distinct, counts = np.unique(values, return_counts=True)
    return int(distinct[counts.argmax()]), counts.max() / len(values)


def _get_days_of_month(timestamps: np.ndarray) -> np.ndarray:
    return (timestamps - to_month_starts(to_month_indices(timestamps))) // DAY + 1


def _fit_months(axis: TimeAxis, timestamps: np.ndarray) -> bool:
    """Set a step of whole months if `timestamps` have one, and return whether they do."""
    intervals = np.diff(timestamps)
    median_months = float(np.median(intervals)) / MONTH
    month_count = round(median_months)
    is_whole_weeks = (  # such as every 4 or 13 weeks
        _compute_mode(intervals)[1] > 0.9 and not np.median(intervals) % WEEK and month_count < 12
    )
    if not month_count or abs(median_months - month_count) >= 0.07 or is_whole_weeks:
        return False
    axis.months_per_step = month_count
    axis.step_size = month_count * MONTH
    axis.offset, _ = _compute_mode(to_month_indices(timestamps) % month_count)
    is_near_month_end = (
        np.mean(to_month_indices(timestamps + 3 * DAY) > to_month_indices(timestamps)) > 0.5
    )
    axis.anchor_day, anchor_fraction = _compute_mode(_get_days_of_month(timestamps))
    if is_near_month_end and (anchor_fraction < 0.9 or axis.anchor_day > 28):
        axis.anchor_day = MONTH_END
    return True


def _fit_days_of_month(axis: TimeAxis, timestamps: np.ndarray) -> bool:
    """Set 2 to 4 steps a month, such as the 1st and the 15th, and return whether they fit."""
    is_month_end = to_month_indices(timestamps + DAY) > to_month_indices(timestamps)
    days, counts = np.unique(
        np.where(is_month_end, MONTH_END, _get_days_of_month(timestamps)), return_counts=True
    )
    month_count = len(np.unique(to_month_indices(timestamps)))
    is_frequent = counts > month_count / 2
    covers_most_rows = counts[is_frequent].sum() >= 0.65 * len(timestamps)
    if month_count < 4 or not 2 <= is_frequent.sum() <= 4 or not covers_most_rows:
        return False
    axis.days_of_month = days[is_frequent].tolist()
    axis.step_size = MONTH // len(axis.days_of_month)
    return True


def _fit_active_slots(axis: TimeAxis, timestamps: np.ndarray) -> None:
    """Activate the slots whose weekday and time of day are both active."""
    steps_per_day = DAY // axis.step_size
    days, steps_of_day = np.divmod(axis.round_timestamps(timestamps), steps_per_day)
    weeks, weekdays = np.divmod(days, 7)
    is_active = np.outer(
        _detect_active_bins(weekdays, weeks, 7),
        _detect_active_bins(steps_of_day, weeks, steps_per_day),
    )
    axis.active_slots = [] if is_active.all() else np.flatnonzero(is_active).tolist()


def _detect_active_bins(bins: np.ndarray, weeks: np.ndarray, bin_count: int) -> np.ndarray:
    """Return a [bin_count] mask of the weekdays or times of day that still get rows.

    `bins` and `weeks` contain the bin and the week of each timestamp.
    """
    _, week_indices = np.unique(weeks, return_inverse=True)
    has_rows = np.zeros([week_indices.max() + 1, bin_count], bool)  # [weeks, bins]
    has_rows[week_indices, bins] = True
    week_counts = has_rows.sum(axis=0)
    weeks_since_last_row = has_rows[::-1].argmax(axis=0)
    is_frequent = week_counts > week_counts.max() / 10
    is_recent = has_rows[-_RECENT_WEEK_COUNT:].sum(axis=0) >= 2
    # A bin has ended if its final absence is improbable at its earlier rate of absence.
    absence_rate = 1 - week_counts / (len(has_rows) - weeks_since_last_row)
    absence_probability = absence_rate**weeks_since_last_row
    has_ended = (weeks_since_last_row > _RECENT_WEEK_COUNT) & (absence_probability < 1e-3)
    return (is_frequent & ~has_ended) | is_recent
