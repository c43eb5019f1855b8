"""Refusing a repeated value far outside all others, which may stand for a missing value.

Nothing here changes an observation. The user settles each case with --missing.
"""

from __future__ import annotations

import re
from typing import Iterator, Sequence

import numpy as np
import pandas as pd

from ...parsers.datetimes.units import DAY, YEAR
from .panel import SeriesRows
from .time_axis import TimeAxis

# Magnitudes that programs use as sentinels: 99, 999.9, 9998, the limits of integers, and 1e20.
_CONVENTIONAL = re.compile(r"99+8?(\.9+)?|999+\.\d+|3276[78]|65535|214748364[78]|.*e\+\d+")
_MAX_EXTREME_COUNT = 3  # the distinct values at each end that may be sentinels or spikes
_MIN_DISTINCT_VALUES = 12  # with fewer, the values are levels, and each of them repeats
_MIN_NEGATIVE_GAP = 9  # so that returns of -1 or -2 among counts are ordinary
_MIN_GAP_RATIO = 3  # for an unconventional positive value: its gap over the others' range


def validate_no_sentinels(
    rows: SeriesRows,
    axis: TimeAxis,
    declared_values: Sequence[str],
    accepted_range: Sequence[float],
    is_summed: bool,
) -> None:
    """Raise if a target of `rows` has a possible sentinel value. 0 is never one.

    Args:
        rows: The rows, before any aggregation.
        axis: The time axis of their steps.
        declared_values: The values of --missing, which the remedy must keep.
        accepted_range: The minimum and maximum of a run's training data; or empty. Only
            conventional sentinels are refused between the two.
        is_summed: Whether the rows are transactions, whose amounts repeat by nature.
    """
    minimum, maximum = accepted_range or (np.inf, -np.inf)
    option = " ".join(["--missing", *declared_values])
    for name, target in zip(rows.target_names, rows.values.T):
        for value in _iter_suspects(target, rows.item_ids.codes):
            is_match = target == value
            if not _is_conventional(value):
                is_plausible = value > 0 and (is_summed or _is_annual(axis, rows.steps[is_match]))
                if is_plausible or minimum <= value <= maximum:
                    continue
            raise rows.table.create_row_error(
                is_match.argmax(),
                f": {name} is {value:.15g} in {is_match.sum():,} cells, far outside the other "
                f"values.\nPass {option} {value:.15g} if it stands for a missing value, or "
                f"{option} none if it is an observation.",
                code="possible_sentinel",
                option="--missing",
            )


def _is_conventional(value: float) -> bool:
    return bool(_CONVENTIONAL.fullmatch(f"{abs(value):.15g}"))


def _iter_suspects(target: np.ndarray, series_codes: np.ndarray) -> Iterator[float]:
    """Yield the repeated values of `target`, [rows], that are far outside the others.

    A sentinel is a convention of the whole table, so one series among thousands is no evidence
    for an arbitrary value. A conventional one may lie within the range of a larger series.
    """
    is_observed = ~np.isnan(target)
    target, series_codes = target[is_observed], series_codes[is_observed]
    distinct, counts = np.unique(target, return_counts=True)

    def select_series(values: list[float]) -> np.ndarray:
        """Return a [rows] mask of the series that contain any of `values`."""
        return (np.bincount(series_codes, pd.Index(target).isin(values)) > 0)[series_codes]

    for value in _find_outlying_values(distinct, counts):
        peers = target[select_series([value])]
        if value in _find_outlying_values(*np.unique(peers, return_counts=True)):
            yield value
    repeated = distinct[(counts > 1) & ((distinct >= 999) | (distinct <= -99))]
    mantissas = np.abs(repeated) / 10 ** np.floor(np.log10(np.abs(repeated)))
    conventional = list(filter(_is_conventional, repeated[mantissas > 9.89]))  # a fast prefilter
    if not conventional or not series_codes.any():
        return
    is_in_series = select_series(conventional)
    for _, series in pd.Series(target[is_in_series]).groupby(series_codes[is_in_series]):
        outlying = _find_outlying_values(*np.unique(series, return_counts=True))
        yield from (value for value in outlying if value in conventional)


def _find_outlying_values(distinct: np.ndarray, counts: np.ndarray) -> list[float]:
    """Return the suspects among the sorted `distinct` values, each of which occurs `counts`."""
    if len(distinct) < 3:
        return []
    suspects = []
    is_only_negative = distinct[0] < 0 <= distinct[1] and counts[0] > 1
    if is_only_negative and distinct[1] - distinct[0] >= _MIN_NEGATIVE_GAP:
        suspects.append(distinct[0])
    is_continuous = len(distinct) >= _MIN_DISTINCT_VALUES
    extreme_count = min(_MAX_EXTREME_COUNT, len(distinct) // _MIN_DISTINCT_VALUES)
    for direction in (1, -1):  # the lowest values, then the highest
        values, value_counts = distinct[::direction], counts[::direction]
        for index in range(max(extreme_count, 1)):
            value, count = values[index], value_counts[index]
            is_outermost = not index or any(map(_is_conventional, values[: index + 1]))
            if count < 2 or not value or not is_outermost:
                continue
            inliers = values[index + 1 : len(values) - extreme_count]
            gap, spread = abs(inliers[0] - value), np.ptp(inliers)
            if value <= -1 and direction == 1:
                is_suspect = gap > spread
            elif _is_conventional(value) and value > inliers[0]:  # among a few levels, a price
                is_suspect = gap > (spread if is_continuous else _MIN_GAP_RATIO * abs(inliers[0]))
            else:
                is_minority = 2 < count < counts.sum() / 2
                is_suspect = is_continuous and is_minority and gap > _MIN_GAP_RATIO * spread
            if is_suspect:
                suspects.append(value)
    return suspects


def _is_annual(axis: TimeAxis, steps: np.ndarray) -> bool:
    """Return whether each of `steps` recurs a year before or after, as a holiday's peak does."""
    if not axis.has_calendar or axis.step_size > YEAR / 3:
        return False
    timestamps = axis.to_timestamps(np.unique(steps))
    tolerance = max(axis.step_size, 1.25 * DAY)

    def has_match(shift: int) -> np.ndarray:
        first, last = (
            np.searchsorted(timestamps, timestamps + shift + sign * tolerance) for sign in (-1, 1)
        )
        return last > first

    return bool((has_match(YEAR) | has_match(-YEAR)).all())
