"""Validating the steps of a table's rows. `steps`, `timestamps` and `target` are [rows]."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ...errors import UserError
from ...parsers.datetimes.units import DAY, HOUR, YEAR, is_monotonic, to_month_indices
from ...parsers.names import format_list
from ...parsers.tables import Table
from .frequency import is_regular
from .item_ids import ItemIds
from .time_axis import TimeAxis

_MAX_ISOLATED_STEPS = 3
_DST_TRANSITION_MONTHS = (1, 2, 3, 8, 9, 10)  # 0 is January


def validate_row_order(
    table: Table, axis: TimeAxis, series_codes: np.ndarray, timestamps: np.ndarray
) -> None:
    """Raise if the rows are in order, except that their times wrap around within a year or a day.

    In a fiscal year 2023, January follows December, and sorting would move it before April.
    `series_codes` is [rows].
    """
    is_ascending = (np.diff(timestamps) >= 0) | (np.diff(series_codes) != 0)
    is_sorted_by_series = is_monotonic(series_codes) and is_ascending.all()
    if not axis.has_calendar or is_sorted_by_series or is_monotonic(timestamps):
        return
    rows = pd.DataFrame({"series": series_codes, "time": timestamps}).drop_duplicates()
    differences = rows.time.groupby(rows.series).diff().dropna()
    if differences.median() < 0:  # the newest row is first
        differences = -differences
    step_size, backward = differences.median(), differences[differences < 0]
    for period, name, tolerance in ((YEAR, "year", 5 * DAY), (DAY, "date", 0)):
        wraps = len(backward) and ((backward + period - step_size).abs() <= tolerance).all()
        if wraps and 0 < step_size < period / 3:
            raise table.create_row_error(
                backward.index[0],
                f": the rows are in order, but {format_list(list(axis.columns.values()))} jumps "
                f"by almost a {'year' if period == YEAR else 'day'} against it, as in a fiscal "
                f"period.\nWrite the calendar {name} in each row, or pass --time rows if the "
                "oldest row is first.",
                code="times_out_of_order",
                option="--time",
            )


def validate_regular_times(table: Table, axis: TimeAxis, timestamps: np.ndarray) -> None:
    """Raise if `timestamps` have no frequency of their own, for --aggregate to use."""
    if not is_regular(axis, timestamps):
        raise UserError(
            f"the times in {table.path} are irregular, so --aggregate needs a frequency. "
            "Pass --step day, or another such as 15min, hour, week or month.",
            code="irregular_times",
            path=table.path,
            option="--step",
        )


def validate_no_isolated_steps(table: Table, axis: TimeAxis, steps: np.ndarray) -> None:
    """Raise if a few `steps` lie far before or after all others, as with a mistyped year."""
    distinct = np.unique(steps)
    intervals = np.diff(distinct)
    if len(intervals) <= 4 * _MAX_ISOLATED_STEPS:
        return
    gap_index = intervals.argmax()
    if _MAX_ISOLATED_STEPS <= gap_index < len(intervals) - _MAX_ISOLATED_STEPS:
        return
    is_isolated = (
        steps > distinct[gap_index]
        if gap_index >= _MAX_ISOLATED_STEPS
        else steps <= distinct[gap_index]
    )
    largest, second_largest = intervals[gap_index], np.delete(intervals, gap_index).max()
    is_distant = largest > max(10, 5 * second_largest)
    breaks_order = is_monotonic(steps[~is_isolated]) and not is_monotonic(steps)
    if is_distant or (breaks_order and largest > max(2, second_largest)):
        row = int(is_isolated.argmax())
        [label] = axis.format_steps(steps[[row]])
        raise table.create_row_error(
            row,
            f": {label} is {largest:,} steps from the other rows. "
            "Correct the timestamp, or delete the line.",
            code="isolated_timestamp",
        )


def validate_no_duplicate_steps(
    table: Table,
    axis: TimeAxis,
    item_ids: ItemIds,
    steps: np.ndarray,
    timestamps: np.ndarray,
    target: np.ndarray,
) -> None:
    """Raise if a series has different `target` values at one step.

    Events differ by their timestamps too, since equal amounts are separate sales.
    The hour that repeats at the end of daylight saving time is exempt.
    """
    keys = (steps - steps.min()) * len(item_ids.names) + item_ids.codes
    if pd.Index(keys).is_unique:
        return
    are_events = axis.is_binned or not is_regular(axis, timestamps)
    rows = pd.DataFrame({"key": keys, "target": target, "time": timestamps * are_events})
    rows = rows.dropna().drop_duplicates()
    duplicates = rows[rows.duplicated("key", keep=False)]
    if duplicates.empty:
        return
    has_only_pairs = duplicates.key.value_counts().max() == 2
    if has_only_pairs and _is_dst_overlap(axis, np.unique(steps[duplicates.index])):
        return
    first_row, second_row, *_ = duplicates.index[duplicates.key == duplicates.key.iloc[0]]
    [label] = axis.format_steps(steps[[first_row]])
    first_line, second_line = map(table.get_line_number, (first_row, second_row))
    sources = f" and line {second_line}" if first_line != second_line else ": two columns"
    raise table.create_row_error(
        first_row,
        f"{sources} have different observations for {label}.\n"
        "Pass --aggregate sum or --aggregate mean, or name the series' id columns with --id.",
        code="duplicate_timestamp",
        option="--aggregate",
    )


def _is_dst_overlap(axis: TimeAxis, duplicate_steps: np.ndarray) -> bool:
    """Return whether `duplicate_steps` fit one hour of one night a year, in spring or autumn."""
    if not axis.has_calendar or axis.step_size > HOUR:
        return False
    timestamps = axis.to_timestamps(duplicate_steps)
    is_at_night = (timestamps + HOUR) % DAY <= 4 * HOUR
    is_in_transition_month = np.isin(to_month_indices(timestamps) % 12, _DST_TRANSITION_MONTHS)
    days = np.unique(timestamps // DAY)
    is_annual = (np.diff(days) > 300).all()
    fits_one_hour = len(timestamps) <= len(days) * HOUR // axis.step_size
    return bool(is_at_night.all() and is_in_transition_month.all() and is_annual and fits_one_hour)


def validate_frequency(table: Table, axis: TimeAxis, item_ids: ItemIds, steps: np.ndarray) -> None:
    """Raise if the rows have a lower frequency than `axis`: no series has two consecutive steps.

    Weekly series fail on a daily axis, even if each of them falls on a different weekday.
    """
    order = np.lexsort([steps, item_ids.codes])
    intervals = np.diff(steps[order])[np.diff(item_ids.codes[order]) == 0]
    if (intervals > 1).any() and not (intervals == 1).any():
        raise UserError(
            f"the rows of {table.path} are more than one step apart. {axis.format_summary()}",
            code="frequency_mismatch",
            path=table.path,
        )
