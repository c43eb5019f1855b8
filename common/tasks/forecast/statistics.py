"""Statistics of a series. `values` and `target` are [steps] arrays, with NaN where missing."""

from __future__ import annotations

from typing import TypeVar

import numpy as np

Series = TypeVar("Series")

_SAMPLE_SERIES_COUNT = 200
# A series is intermittent if it averages over 1.32 steps from one demand to the next.
_MAX_DEMAND_INTERVAL = 1.32
_MIN_SWITCH_FRACTION = 0.25  # of the demands; at that interval, random zeros give twice as many
_MIN_STEPS_FOR_TEST = 9
_MAX_DETECTED_SEASON = 400  # covers a year of days
_MIN_SEASONAL_AUTOCORRELATION = 0.1


def select_sample(all_series: list[Series]) -> list[Series]:
    """Return up to 200 evenly spaced series, which suffice for a statistic that all share."""
    return all_series[:: len(all_series) // _SAMPLE_SERIES_COUNT + 1]


def clip_extremes(values: np.ndarray) -> np.ndarray:
    """Winsorize `values` for a robust mean or scale. A recurring peak stays as it is.

    A value is extreme if its distance from the median is over ten times the typical one, and over
    twice that of all but the farthest two values and 1%. One spike makes two extreme differences.
    """
    observed = np.sort(values[~np.isnan(values)])
    rank = _count_extremes(len(observed))
    if len(observed) < 2 * rank:
        return values
    median = observed[len(observed) // 2]
    distances = np.sort(np.abs(observed - median))
    first_nonzero = np.searchsorted(distances, 0, side="right")
    typical = distances[min((first_nonzero + len(distances)) // 2, len(distances) - 1)]
    limit = max(10 * typical, 2 * distances[-rank])
    return values.clip(median - limit, median + limit)


def compute_recurring_size(errors: np.ndarray) -> float:
    """Return the size that 1% of `errors`, and three more, reach; 0 if there are too few."""
    rank = _count_extremes(len(errors))
    return float(np.sort(np.abs(errors))[-rank]) if len(errors) >= 2 * rank else 0.0


def _count_extremes(value_count: int) -> int:
    return 3 + value_count // 100


def compute_naive_errors(values: np.ndarray, lag: int) -> np.ndarray:
    """Return the errors of repeating the value at `lag`, wherever both values are observed."""
    errors = values[lag:] - values[:-lag]
    return errors[~np.isnan(errors)]


def compute_naive_mae(values: np.ndarray, lag: int) -> float:
    """Return the mean absolute error of repeating the value at `lag`; NaN if no pair exists."""
    errors = compute_naive_errors(values, lag)
    return float(np.abs(errors).mean()) if len(errors) else np.nan


def has_trend(values: np.ndarray) -> bool:
    """Return whether the means of the four quarters explain over 40% of the variance."""
    observed = values[~np.isnan(values)]
    if len(observed) < _MIN_STEPS_FOR_TEST:
        return False
    means = [quarter.mean() for quarter in np.array_split(observed, 4)]
    return bool(np.var(means) > 0.4 * observed.var())


def is_heteroscedastic(target: np.ndarray) -> bool:
    """Return whether `target` is positive, has a trend, and varies in proportion to its level."""
    observed = target[~np.isnan(target)]
    if observed.min() <= 0 or not has_trend(observed):
        return False
    levels, changes = observed[1:], np.abs(np.diff(observed))
    is_high = levels > np.median(levels)
    if not is_high.any():
        return False
    level_ratio = levels[is_high].mean() / levels[~is_high].mean()
    return bool(changes[is_high].mean() > np.sqrt(level_ratio) * changes[~is_high].mean())


def is_intermittent(target: np.ndarray, season_length: int) -> bool:
    """Return whether `target` is often 0, and not just at the same steps of every season."""
    if not (target == 0).any():
        return False
    has_demand = np.abs(np.sign(target))
    has_demand = has_demand[np.argmax(has_demand == 1) :]  # leading zeros precede a launch
    step_count, demand_count = np.count_nonzero(~np.isnan(has_demand)), np.nansum(has_demand)
    is_often_zero = step_count >= max(_MIN_STEPS_FOR_TEST, _MAX_DEMAND_INTERVAL * demand_count)
    switch_count = np.count_nonzero(compute_naive_errors(has_demand, season_length))
    return bool(is_often_zero and switch_count > _MIN_SWITCH_FRACTION * demand_count)


def detect_season_length(targets: list[np.ndarray]) -> int:
    """Return the first strong peak of the autocorrelation of the `targets`' changes, or 1."""
    max_lag = min(max(map(len, targets)) // 3, _MAX_DETECTED_SEASON)
    sums, change_count = np.zeros(max_lag + 2), 0
    for target in targets:
        changes = clip_extremes(np.diff(target))
        if len(changes) < _MIN_STEPS_FOR_TEST or np.isnan(changes).all():
            continue
        changes = np.nan_to_num(changes - np.nanmean(changes))
        spectrum = np.abs(np.fft.rfft(changes, 2 * len(changes))) ** 2
        products = np.fft.irfft(spectrum)[: min(len(changes), len(sums))]
        if products[0]:
            sums[: len(products)] += products / products[0] * len(changes)
            change_count += len(changes)
    if not change_count or max_lag < 2:
        return 1
    autocorrelations = sums / change_count
    # A smooth series correlates at every short lag, so a peak counts from the trough before it.
    troughs = np.minimum.accumulate(autocorrelations).clip(0)
    is_peak = autocorrelations[2:-1] >= np.maximum(autocorrelations[1:-2], autocorrelations[3:])
    heights = np.where(is_peak, (autocorrelations - troughs)[2:-1], 0)  # from lag 2
    noise_level = 4 / np.sqrt(change_count)
    # A multiple of the season may be a little higher than the season itself.
    is_strong = heights >= max(_MIN_SEASONAL_AUTOCORRELATION, noise_level, 0.7 * heights.max())
    return int(np.argmax(is_strong)) + 2 if is_strong.any() else 1
