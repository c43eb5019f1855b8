"""Scaling each series separately, so that one model can learn from all of them.

A `target` or `values` argument is one [steps] series, with NaN where it is missing.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .config import ForecastConfig
from .effects import compute_peak_effects, find_annual_peaks, fit_known_effects
from .statistics import (
    clip_extremes,
    compute_naive_errors,
    compute_naive_mae,
    compute_recurring_size,
    has_trend,
    is_heteroscedastic,
    is_intermittent,
    select_sample,
)

_MIN_RELATIVE_SCALE = 0.01  # bounds the scale of a constant or exactly periodic series
_MAX_RECURRING_ERROR = 5  # in scales, so that regular bursts, as in traffic, are not outliers
_SHARED_EFFECT_PENALTY = 0.1  # only keeps collinear known inputs solvable
_OWN_EFFECT_PENALTY = 10  # the shared effects count as much as this many of a series' own steps
_PURE_LOG_FACTOR = 0.1  # of the log_unit: asinh then equals a logarithm over the series' range


class History(NamedTuple):
    """The steps of one series to which statistics are fitted."""

    steps: np.ndarray  # [steps]
    values: np.ndarray  # [steps, columns], with the target first
    known: np.ndarray  # [steps, known inputs], standardized, without NaN

    @property
    def target(self) -> np.ndarray:
        return self.values[:, 0]


class TargetScaler(NamedTuple):
    """The transform (asinh(target / log_unit) - center) / scale.

    asinh resembles a logarithm, but is defined at 0 and below. A `log_unit` of 0 omits it.
    Each field is a number, or an array that broadcasts against the target.
    """

    log_unit: float
    center: float
    scale: float
    lower_bound: float  # of the forecasts: 0 if the series is never negative, otherwise NaN

    def transform(self, target: np.ndarray) -> np.ndarray:
        logs = np.arcsinh(target / np.where(self.log_unit, self.log_unit, 1))
        return (np.where(self.log_unit, logs, target) - self.center) / self.scale

    def inverse_transform(self, scaled: np.ndarray) -> np.ndarray:
        values = scaled * self.scale + self.center
        exponentiated = np.sinh(np.where(self.log_unit, values, 0).clip(-100, 100)) * self.log_unit
        return np.where(self.log_unit, exponentiated, values)

    def to_json(self) -> dict[str, float | None]:
        return {key: None if np.isnan(value) else value for key, value in self._asdict().items()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> TargetScaler:
        return cls(*(np.nan if stored[key] is None else stored[key] for key in cls._fields))


@dataclass
class Normalization:
    """The statistics that are fitted to the observations. Its fields are keys of model.json."""

    fill_period: int = 1  # a missing target is imputed with the one this many steps before
    seasonal_error_ratio: float = 1.0  # seasonal naive MAE over naive MAE; the series' median
    uses_log_transform: bool = False
    is_differenced: list[bool] = field(default_factory=list)  # for each column of the panel
    scalers: dict[str, dict[str, Any]] = field(default_factory=dict)  # of `fit_scaler`, by item id
    change_scale: float = 1.0  # the unit of the lag features and of the model's outputs
    input_offset: list[float] = field(default_factory=list)  # for each feature except the lags
    input_scale: list[float] = field(default_factory=list)
    zero_scale: float = _MIN_RELATIVE_SCALE  # the scale of a series that has only been 0
    known_offset: list[float] = field(default_factory=list)  # for each known input
    known_scale: list[float] = field(default_factory=list)
    shared_effects: list[float] = field(default_factory=list)  # over all series, relative to size

    def fit(self, config: ForecastConfig, item_ids: list[str], histories: list[History]) -> None:
        """Fit the statistics of the target. `histories` has an element for each of `item_ids`."""
        sample = select_sample(histories)
        columns = [[config.winsorize(column) for column in history.values.T] for history in sample]
        targets = [series_columns[0] for series_columns in columns]
        self.seasonal_error_ratio = _compute_seasonal_error_ratio(targets, config.season_length)
        self.fill_period = config.season_length if self.seasonal_error_ratio < 1 else 1
        # A quarter suffices, because the test is often inconclusive in the other series.
        self.uses_log_transform = bool(np.mean(list(map(is_heteroscedastic, targets))) > 0.25)
        self.is_differenced = [
            bool(np.mean(list(map(has_trend, column))) > 0.5) for column in zip(*columns)
        ]
        if config.intermittent_fraction:
            demands = np.abs(np.nan_to_num(np.concatenate(targets)))
            self.zero_scale = float(np.median(demands[demands > 0])) if demands.any() else 1.0
        if self.known_scale:
            changes = [
                self._compute_changes(history.known, history.target / _compute_size(history.target))
                for history in sample
            ]
            known_changes, target_changes = map(np.concatenate, zip(*changes))
            no_effects = np.zeros(len(self.known_scale))
            self.shared_effects = fit_known_effects(
                known_changes, target_changes, no_effects, _SHARED_EFFECT_PENALTY
            ).tolist()
        for item_id, history in zip(item_ids, histories):
            self.scalers[item_id] = self.fit_scaler(config, history)

    def resolve_scaler(
        self, config: ForecastConfig, item_id: str, history: History
    ) -> dict[str, Any]:
        """Return the stored scaler if `history` is at training's scale, and otherwise fit one."""
        stored = self.scalers.get(item_id)
        if stored and (not stored["summary"] or _matches_summary(history, **stored["summary"])):
            return stored
        return self.fit_scaler(config, history)

    def fit_scaler(self, config: ForecastConfig, history: History) -> dict[str, Any]:
        """Return the fields of a TargetScaler, the series' effects, and a summary of `history`."""
        target = history.target
        observed = np.sort(target[~np.isnan(target)])
        first_decile = float(observed[len(observed) // 10]) if observed[0] > 0 else 0.0
        log_unit = first_decile if self.uses_log_transform else 0.0
        known_effects = np.zeros(0)
        if self.known_scale:
            # The effects either add to the target or multiply it.
            log_units = sorted({log_unit, _PURE_LOG_FACTOR * first_decile})
            _, log_unit, known_effects = min(
                (self._fit_own_effects(history, candidate) for candidate in log_units),
                key=lambda fit: fit[0],
            )
        values = (
            np.arcsinh(target / log_unit) if log_unit else target
        ) - history.known @ known_effects
        axis = config.time_axis
        peaks = find_annual_peaks(axis, history.steps, values) if config.has_annual_peaks else []
        if peaks:
            values = values - compute_peak_effects(peaks, axis.to_timestamps(history.steps))
        has_rare_demand = bool(config.intermittent_fraction) and is_intermittent(
            target, config.season_length
        )
        center, scale = self._fit_center_and_scale(
            config, config.winsorize(values), has_rare_demand
        )
        scaler = TargetScaler(log_unit, center, scale, 0.0 if observed[0] >= 0 else np.nan)
        tail_count = len(observed) // 20
        return {
            **scaler.to_json(),
            "known_effects": known_effects.tolist(),
            "annual_peaks": peaks,
            "summary": {
                "step_range": history.steps[[0, -1]].tolist(),
                "mean": float(observed.mean()),
                "typical_range": observed[[tail_count, -1 - tail_count]].tolist(),
            },
        }

    def _fit_center_and_scale(
        self, config: ForecastConfig, values: np.ndarray, has_rare_demand: bool
    ) -> tuple[float, float]:
        """The scale is the seasonal naive MAE, as in MASE; a short series gets an estimate."""
        observed = values[~np.isnan(values)]
        center = float(observed.mean())
        errors = config.winsorize(compute_naive_errors(values, config.season_length))
        if not len(errors):
            scale = float(np.nan_to_num(self.seasonal_error_ratio * compute_naive_mae(values, 1)))
        elif has_rare_demand:  # a rare demand is many times the MAE
            scale = float(np.sqrt(np.mean(errors**2)))
        else:
            scale = float(np.abs(errors).mean())
        if config.is_robust:
            scale = max(scale, compute_recurring_size(errors) / _MAX_RECURRING_ERROR)
        return center, (
            max(scale, _MIN_RELATIVE_SCALE * float(observed.std()))
            or _MIN_RELATIVE_SCALE * abs(center)
            or self.zero_scale
        )

    def _fit_own_effects(
        self, history: History, log_unit: float
    ) -> tuple[float, float, np.ndarray]:
        """Return the error in the target's units, `log_unit`, and the known inputs' effects."""
        scaler, target = TargetScaler(log_unit, 0, 1, np.nan), history.target
        values = scaler.transform(target)
        prior = np.multiply(self.shared_effects, 1 if log_unit else _compute_size(target))
        changes = self._compute_changes(history.known, values)
        effects = fit_known_effects(*changes, prior, _OWN_EFFECT_PENALTY)
        # Forecast each value from the one a period before, with the effects of its own step.
        period, step_effects = self.fill_period, history.known @ effects
        forecasts = (values - step_effects)[:-period] + step_effects[period:]
        errors = clip_extremes(scaler.inverse_transform(forecasts) - target[period:])
        return float(np.nansum(np.abs(errors))), log_unit, effects

    def _compute_changes(
        self, known: np.ndarray, values: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the changes of `known` and of `values` over `fill_period`, where observed."""
        period = self.fill_period
        changes = values[period:] - values[:-period]
        is_observed = ~np.isnan(changes)
        return (known[period:] - known[:-period])[is_observed], changes[is_observed]


def _compute_size(target: np.ndarray) -> float:
    """Return the robust mean of the absolute `target`; 1 if that is 0."""
    return float(np.nanmean(np.abs(clip_extremes(target)))) or 1.0


def _matches_summary(
    history: History, step_range: list[int], mean: float, typical_range: list[float]
) -> bool:
    """Return whether `history` is at the scale of the training series with this summary.

    If it spans that series' steps, it must have the same mean there. Otherwise its own mean must
    be typical of that series.
    """
    start, last = (step - history.steps[0] for step in step_range)
    if start >= 0 and last < len(history.steps):
        overlap = history.target[start : last + 1]
        overlap = overlap[~np.isnan(overlap)]
        tolerance = 1e-3 * np.ptp(typical_range) + 1e-9 * abs(mean)
        return bool(len(overlap) and abs(overlap.mean() - mean) <= tolerance)
    return bool(typical_range[0] <= np.nanmean(clip_extremes(history.target)) <= typical_range[1])


def _compute_seasonal_error_ratio(targets: list[np.ndarray], season_length: int) -> float:
    ratios = []
    for target in targets:
        seasonal_mae = compute_naive_mae(target, season_length)
        naive_mae = compute_naive_mae(target, 1)
        if seasonal_mae >= 0 and naive_mae > 0:  # false if either is NaN
            ratios.append(seasonal_mae / naive_mae)
    return float(np.median(ratios)) if ratios else 1.0
