"""The horizon, season and features of a forecaster, chosen from the frequency and the series."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...data.timeseries.panel import Panel
from ...data.timeseries.time_axis import TimeAxis
from ...errors import UserError
from ...parsers.datetimes.units import DAY, WEEK, YEAR
from .statistics import clip_extremes, detect_season_length, is_intermittent, select_sample

_MAX_CONSECUTIVE_LAGS = 168  # a week of hours
_MAX_HORIZON_FOR_WEEKLY_LAGS = 48
_MIN_CONTEXT_LENGTH = 200
_HOURS_PER_DAY = 24
_MAX_FORECASTS_WITHOUT_STRIDE = 4_000_000  # steps times horizon


@dataclass
class ForecastConfig:
    """The settings that both stages of training share. Lengths are in steps."""

    time_axis: TimeAxis
    horizon: int
    season_length: int
    context_length: int  # the steps that the model reads up to a forecast origin
    lags: list[int]  # x ends with the target at these lags, minus the current target
    calendar_periods: list[int]  # of the sine and cosine features, in milliseconds
    origin_stride: int  # the steps between the origins at which the held-out splits are scored
    intermittent_fraction: float  # of the series
    is_robust: bool  # whether an extreme observation has a bounded influence on the scales
    has_annual_peaks: bool  # whether the scalers look for peaks on the same date of each year

    @property
    def has_full_season_lags(self) -> bool:
        """Whether `lags` covers the whole last season, which it does not for a very long one."""
        return set(range(self.season_length + 1)) <= set(self.lags)

    @property
    def seasonal_naive_lags(self) -> list[int]:
        """For each step ahead, the latest lag that precedes it by whole seasons."""
        return [self.season_length - 1 - step % self.season_length for step in range(self.horizon)]

    @property
    def seasonal_lag_pairs(self) -> list[tuple[int, int]]:
        """The pairs of `lags` that are a season apart, the most recent first."""
        pairs = [(lag, lag + self.season_length) for lag in self.lags]
        return [pair for pair in pairs if pair[1] in self.lags]

    @property
    def warmup_length(self) -> int:
        """The steps before a series' first training origin, so that its lags span a season."""
        return self.season_length - 1 if self.lags else 0

    def winsorize(self, values: np.ndarray) -> np.ndarray:
        """Prepare `values` for a mean or a scale: clip their extremes if `is_robust`."""
        return clip_extremes(values) if self.is_robust else values


def create_config(
    axis: TimeAxis, panel: Panel, season_override: int, horizon_override: int, is_robust: bool
) -> ForecastConfig:
    """Choose the settings for the series of `panel`.

    Args:
        axis: The time axis, with its frequency.
        panel: The training table.
        season_override: The value of --season; 0 selects the default.
        horizon_override: The value of --horizon; 0 selects the default.
        is_robust: False for --no-robust.
    """
    max_length = int(panel.lengths.max())
    targets = [panel.target[series_slice] for series_slice in panel.iter_slices()]
    for flag, value in (("--season", season_override), ("--horizon", horizon_override)):
        if value > max_length // 2:
            raise UserError(
                f"{flag} {value} exceeds half of the longest series. "
                f"Pass at most {max_length // 2}.",
                code="series_too_short",
                option=flag,
            )
    season_length = season_override or _infer_season_length(axis, targets)
    horizon = horizon_override or _infer_horizon(season_length, max_length)
    intermittent_count = sum(is_intermittent(target, season_length) for target in targets)
    forecast_count = len(panel.steps) * horizon
    return ForecastConfig(
        time_axis=axis,
        horizon=horizon,
        season_length=season_length,
        context_length=max(_MIN_CONTEXT_LENGTH, 5 * min(season_length, _MAX_CONSECUTIVE_LAGS)),
        lags=_select_lags(axis, season_length, horizon, max_length),
        calendar_periods=_select_calendar_periods(axis, max_length),
        # A stride of at most the horizon still scores every observation.
        origin_stride=min(forecast_count // _MAX_FORECASTS_WITHOUT_STRIDE + 1, horizon),
        intermittent_fraction=intermittent_count / len(targets),
        is_robust=is_robust,
        has_annual_peaks=True,
    )


def _infer_season_length(axis: TimeAxis, targets: list[np.ndarray]) -> int:
    """Return the length of the first period that has several steps and occurs twice, or 1."""
    if not axis.has_calendar:
        return detect_season_length(select_sample(targets))
    max_length = max(map(len, targets))
    lengths = [axis.count_steps(period) for period in ("day", "week", "year", "hour", "minute")]
    return next((length for length in lengths if 2 <= length <= max_length / 2), 1)


def _infer_horizon(season_length: int, max_length: int) -> int:
    if season_length == 1:
        return min(5, max_length // 2)
    return season_length if season_length <= 52 else 24


def _select_lags(axis: TimeAxis, season_length: int, horizon: int, max_length: int) -> list[int]:
    """Return the recent lags, and those that precede the forecast steps by a season or a week."""
    candidates = (max(2 * season_length, 8), season_length, 24)
    max_recent_lag = next(lag for lag in candidates if lag <= _MAX_CONSECUTIVE_LAGS)
    lags = set(range(max_recent_lag + 1))
    lags.update(range(max(season_length - horizon, 0), season_length + 1))
    week_length = axis.count_steps("week")
    if not axis.has_calendar and season_length % _HOURS_PER_DAY == 0:  # the season is a day
        week_length = 7 * season_length
    has_weekly_pattern = axis.step_size < DAY and 0 < 3 * week_length <= max_length
    if has_weekly_pattern and horizon <= _MAX_HORIZON_FOR_WEEKLY_LAGS:
        lags.update(range(max(week_length - horizon, 0), week_length + 1))
    # Each lag is one of a pair that is a season apart, so that an outlier shows as a difference.
    unpaired = {lag for lag in lags if not {lag - season_length, lag + season_length} & lags}
    return sorted(lags | {lag + season_length for lag in unpaired | {1}})


def _select_calendar_periods(axis: TimeAxis, max_length: int) -> list[int]:
    """Return the periods that occur about three times, and therefore twice in the train split."""
    if not axis.has_calendar:
        return []
    duration = np.ptp(axis.to_timestamps(np.array([0, max_length - 1])))
    periods = (DAY, WEEK, YEAR)
    return [period for period in periods if 2 * axis.step_size < period <= 0.35 * duration]
