"""The transforms from a panel to the model's inputs, and from its outputs to forecasts."""

from __future__ import annotations

from functools import partial
from typing import Any, Callable, Sequence

import numpy as np
import pandas as pd

from ...data import scaling
from ...data.batching import pad_sequences, predict_in_batches
from ...data.timeseries.panel import Panel
from .config import ForecastConfig
from .effects import compute_peak_effects
from .normalization import History, Normalization, TargetScaler
from .splits import Split

PADDING = -1  # the position that pads a row of a batch
_MAX_Z_SCORE = 10  # one outlier in a covariate must not dominate the forecasts
_MAX_ORIGINS_PER_ROW = 1_000
_MAX_STEPS_PER_BATCH = 30_000
_MAX_VALUES_PER_BATCH = 3_000_000  # steps times the inputs and the horizon
_TARGET_FEATURE_COUNT = 2  # x starts with the target's change, and then its level or change


class ScaledSeries:
    """One or many series under one normalization. Training and predict both get x from here.

    The model predicts changes: a future scaled target minus the scaled target at the origin,
    divided by `normalization.change_scale`.

    Args:
        config: The horizon and the features.
        normalization: The fitted statistics.
        panel: The series.
        known_inputs: The columns of `panel.values` that are known ahead.
        last_positions: [series]: the last observation from which a scaler is fitted, if
            `normalization` has none that matches. By default, each series' last.

    Attributes:
        target: [positions], in the original units, with NaN where missing.
        scaled_target: [positions], scaled, without its effects, with the missing values imputed.
        series_indices: [positions], indices into `panel.item_ids`.
    """

    def __init__(
        self,
        config: ForecastConfig,
        normalization: Normalization,
        panel: Panel,
        known_inputs: Sequence[int],
        last_positions: np.ndarray | None = None,
    ) -> None:
        self.config = config
        self.normalization = normalization
        self.panel = panel
        self.known_inputs = known_inputs
        self.target = panel.target
        self.series_indices = panel.series_indices
        self._series_starts = panel.offsets[self.series_indices]  # [positions]
        self._known = _standardize_known(normalization, panel, known_inputs)
        last_positions = panel.offsets[1:] - 1 if last_positions is None else last_positions
        histories = _get_histories(panel, self._known, last_positions)
        resolve_scaler = partial(normalization.resolve_scaler, config)
        scalers = list(map(resolve_scaler, panel.item_ids, histories))
        self._scalers = np.array(list(map(TargetScaler.from_json, scalers)))
        self._future_known = self._standardize_future_known()
        self._effects, self._future_effects = self._compute_effects(scalers)
        self._scaled_observations = self._get_scaler(slice(None)).transform(self.target)
        self._scaled_observations -= self._effects
        self.scaled_target = self._impute_missing(self._scaled_observations)
        self._features: np.ndarray | None = None

    @classmethod
    def fit(
        cls,
        config: ForecastConfig,
        panel: Panel,
        known_inputs: Sequence[int],
        last_positions: np.ndarray,
    ) -> ScaledSeries:
        """Fit the normalization to each series up to its entry in `last_positions`, inclusive."""
        normalization = Normalization()
        is_history = np.arange(len(panel.steps)) <= last_positions[panel.series_indices]
        known_history = panel.values[:, known_inputs][is_history]
        normalization.known_offset, normalization.known_scale = scaling.fit_scaler(known_history)
        known = _standardize_known(normalization, panel, known_inputs)
        normalization.fit(config, panel.item_ids, _get_histories(panel, known, last_positions))
        series = cls(config, normalization, panel, known_inputs, last_positions)
        features = series._compute_raw_features()[is_history]
        for column in features.T[:_TARGET_FEATURE_COUNT]:
            column[:] = config.winsorize(column)
        normalization.input_offset, normalization.input_scale = scaling.fit_scaler(features)
        normalization.change_scale = series._compute_rms_change(is_history)
        return series

    def _standardize_future_known(self) -> np.ndarray:
        """Return [series, horizon, known inputs] for the steps after each series."""
        if not self.known_inputs:
            return np.zeros([len(self.panel.item_ids), self.config.horizon, 0])
        future = self.panel.get_future_values(self.config.horizon)[..., self.known_inputs]
        normalization = self.normalization
        return scaling.apply_scaler(future, normalization.known_offset, normalization.known_scale)

    def _compute_effects(self, scalers: list[dict[str, Any]]) -> tuple[np.ndarray, np.ndarray]:
        """Return the scaled effects at each position, and after each series: [series, horizon]."""
        effects, future_effects = np.zeros(len(self.target)), np.zeros(self._future_known.shape[:2])
        for index, (scaler, positions) in enumerate(zip(scalers, self.panel.iter_slices())):
            if not scaler["known_effects"] and not scaler["annual_peaks"]:
                continue
            known = np.concatenate([self._known[positions], self._future_known[index]])
            steps = self.panel.steps[positions.start] + np.arange(len(known))
            total = known @ scaler["known_effects"]
            if scaler["annual_peaks"]:
                timestamps = self.config.time_axis.to_timestamps(steps)
                total += compute_peak_effects(scaler["annual_peaks"], timestamps)
            parts = np.split(total / scaler["scale"], [-self.config.horizon])
            effects[positions], future_effects[index] = parts
        return effects, future_effects

    def _gather_ahead(
        self, values: np.ndarray, future_values: np.ndarray, positions: np.ndarray
    ) -> np.ndarray:
        """Return what is known of the horizon after `positions`, [*positions.shape, horizon, ...].

        `values` has a row for each position, and `future_values` continues it after each series.
        """
        origins = positions[..., None] % len(values)  # PADDING becomes the last position
        ahead = origins + np.arange(1, self.config.horizon + 1)
        indices = np.broadcast_to(self.series_indices[origins], ahead.shape)
        steps_past_end = ahead - self.panel.offsets[indices + 1]
        is_future = steps_past_end >= 0
        result = values.take(ahead, axis=0, mode="clip")
        result[is_future] = future_values[indices[is_future], steps_past_end[is_future]]
        return result

    def _get_scaler(self, positions: np.ndarray | slice) -> TargetScaler:
        """Return a scaler whose fields are arrays of the shape of `positions`."""
        return TargetScaler(*np.moveaxis(self._scalers[self.series_indices[positions]], -1, 0))

    def _impute_missing(self, values: np.ndarray) -> np.ndarray:
        """Fill forward by `fill_period`, then by one step. What remains becomes the mean, 0."""
        period = self.normalization.fill_period
        phase_keys = self.series_indices * period + self.panel.steps % period
        filled = pd.Series(values).groupby(phase_keys).ffill().groupby(self.series_indices).ffill()
        return filled.fillna(0).to_numpy()

    def _compute_rms_change(self, is_history: np.ndarray) -> float:
        """Return the RMS change over the horizon. As the unit, it makes the outputs about 1."""
        history = np.where(is_history, self.scaled_target, np.nan)
        changes = []
        for lag in np.linspace(1, self.config.horizon, 4).astype(int):
            is_same_series = self.series_indices[lag:] == self.series_indices[:-lag]
            changes.append(self.config.winsorize((history[lag:] - history[:-lag])[is_same_series]))
        return float(np.sqrt(np.nanmean(np.concatenate(changes) ** 2))) or 1.0

    def _compute_raw_features(self) -> np.ndarray:
        """Return [positions, features] before standardization. No row depends on a later step."""
        by_series = pd.DataFrame(self.panel.values).groupby(self.series_indices)
        values = by_series.ffill().to_numpy(copy=True)
        values[:, 0] = self.scaled_target
        differences = np.diff(values, axis=0, prepend=np.nan)
        differences[self.panel.offsets[:-1]] = np.nan
        timestamps = self.config.time_axis.to_timestamps(self.panel.steps)
        phases = timestamps[:, None] / np.array(self.config.calendar_periods) % 1
        return np.column_stack([
            differences[:, 0],
            np.where(self.normalization.is_differenced, differences, values),
            np.isnan(self.target),
            np.sin(2 * np.pi * phases),
            np.cos(2 * np.pi * phases),
        ])  # fmt: skip

    def get_inputs(self, positions: np.ndarray) -> np.ndarray:
        """Return x, [*positions.shape, inputs].

        The inputs are the standardized features, the lags, and the known inputs of each step ahead.
        """
        normalization = self.normalization
        if self._features is None:
            features = scaling.apply_scaler(
                self._compute_raw_features(), normalization.input_offset, normalization.input_scale
            )
            covariates = features[:, _TARGET_FEATURE_COUNT:]
            covariates.clip(-_MAX_Z_SCORE, _MAX_Z_SCORE, out=covariates)
            self._features = features.astype(np.float32)
        lagged = self.scaled_target[self._get_lagged_positions(positions, self.config.lags)]
        inputs = [self._features[positions], self._to_changes(lagged, positions[..., None])]
        if self.known_inputs:
            ahead = self._gather_ahead(self._known, self._future_known, positions)
            inputs.append(ahead.clip(-_MAX_Z_SCORE, _MAX_Z_SCORE).reshape(*positions.shape, -1))
        return np.concatenate([block.astype(np.float32, copy=False) for block in inputs], axis=-1)

    def _get_lagged_positions(self, positions: np.ndarray, lags: Sequence[int]) -> np.ndarray:
        origins = positions[..., None]
        lagged = origins - np.array(lags, int)
        # A lag before the start of a series wraps into its first season, but not past the origin.
        starts = self._series_starts[positions]
        is_early = positions - starts < max(lags, default=0)
        early, starts = lagged[is_early], starts[is_early, None]
        wrapped = np.minimum(
            starts + (early - starts) % self.config.season_length, origins[is_early]
        )
        lagged[is_early] = np.where(early < starts, wrapped, early)
        return lagged

    def compute_baselines(self, split: Split) -> list[np.ndarray]:
        """Return the naive and the seasonal naive forecasts, each [origins, horizon]."""
        scaler = self._get_scaler(slice(None))
        imputed = scaler.inverse_transform(self._impute_missing(scaler.transform(self.target)))
        return [
            imputed[self._get_lagged_positions(split.origins, lags)]
            for lags in ([0] * self.config.horizon, self.config.seasonal_naive_lags)
        ]

    def _to_changes(self, scaled: np.ndarray, origins: np.ndarray) -> np.ndarray:
        return (scaled - self.scaled_target[origins]) / self.normalization.change_scale

    def _gather_future(self, values: np.ndarray, positions: np.ndarray, split: Split) -> np.ndarray:
        """Return the `values` of the horizon after each position; NaN outside `split`."""
        origins = positions[..., None]
        future = origins + np.arange(1, self.config.horizon + 1)
        indices = self.series_indices[origins]
        is_in_split = (future >= split.first_target[indices]) & (
            future <= split.last_target[indices]
        )
        return np.where(
            is_in_split & (origins != PADDING), values.take(future, mode="clip"), np.nan
        )

    def get_targets(self, split: Split) -> np.ndarray:
        """Return [origins, horizon] targets in the original units; NaN where not scored."""
        return self._gather_future(self.target, split.origins, split)

    def get_target_changes(self, split: Split, positions: np.ndarray | None = None) -> np.ndarray:
        """Return the targets as changes, [*positions.shape, horizon]; NaN where not scored.

        `positions` defaults to `split.origins`.
        """
        positions = split.origins if positions is None else positions
        future = self._gather_future(self._scaled_observations, positions, split)
        return self._to_changes(future, positions[..., None]).astype(np.float32)

    def to_forecasts(self, split: Split, changes: np.ndarray) -> np.ndarray:
        """Convert `changes`, [origins, horizon], to forecasts in the original units."""
        origins = split.origins[:, None]
        scaler = self._get_scaler(origins)
        scaled = (
            self.scaled_target[origins] + changes.astype(float) * self.normalization.change_scale
        )
        forecasts = scaler.inverse_transform(scaled + self._get_effects_ahead(split))
        # The lower bound does not apply to a series that is negative at the origin.
        is_negative = np.nan_to_num(self.target[origins]) < 0
        return np.where(is_negative, forecasts, np.fmax(forecasts, scaler.lower_bound))

    def _get_effects_ahead(self, split: Split) -> np.ndarray | float:
        if not self._effects.any() and not self._future_effects.any():
            return 0.0
        return self._gather_ahead(self._effects, self._future_effects, split.origins)

    def rescale_changes(self, split: Split, changes: np.ndarray, other: ScaledSeries) -> np.ndarray:
        """Express `changes`, [origins, horizon, components], in the normalization of `other`."""
        if other is self:
            return changes
        origins = split.origins[:, None]
        rescaled = np.empty_like(changes)
        for index in range(changes.shape[-1]):
            forecasts = self.to_forecasts(split, changes[..., index])
            scaled = other._get_scaler(origins).transform(forecasts) - other._get_effects_ahead(
                split
            )
            rescaled[..., index] = other._to_changes(scaled, origins)
        return rescaled

    def select_first_series(self) -> ScaledSeries:
        panel = self.panel.select_first_series()
        return ScaledSeries(self.config, self.normalization, panel, self.known_inputs)

    @property
    def values_per_step(self) -> int:
        """The approximate size of one step's inputs and targets, which limits a batch."""
        return len(self.config.lags) + self.config.horizon * (1 + len(self.known_inputs))

    @property
    def future_split(self) -> Split:
        """The split whose only origins are the last steps of the series."""
        ends = self.panel.offsets[1:]
        return Split(ends - 1, ends, ends)

    def format_time_range(self, split: Split) -> str:
        """Return the first and the last time on which `split` is scored, over all series."""
        has_targets = split.first_target <= split.last_target
        first_step = self.panel.steps[split.first_target[has_targets]].min()
        last_step = self.panel.steps[split.last_target[has_targets]].max()
        return " to ".join(self.config.time_axis.format_steps(np.array([first_step, last_step])))

    def format_future_steps(self) -> list[str]:
        """Return the labels of the `horizon` steps after each series, series by series."""
        last_steps = self.panel.steps[self.future_split.first_origin, None]
        steps = last_steps + np.arange(1, self.config.horizon + 1)
        return self.config.time_axis.format_steps(steps.ravel())

    def run_model(
        self, model: Callable[[np.ndarray], Sequence[np.ndarray]], split: Split
    ) -> list[np.ndarray]:
        """Evaluate `model` at every origin of `split`, after the context before that origin.

        Args:
            model: Maps x, [batch, time, inputs], to outputs of shape [batch, time, ...].
            split: The origins.

        Returns:
            An [origins, ...] array for each output.
        """
        origins = split.origins
        results: list[np.ndarray] = []

        def predict_batch(chunks: list[range]) -> list[None]:
            rows = list(map(self._prepend_context, chunks))
            outputs = model(self.get_inputs(pad_positions(rows)[0]))
            if not results:
                results.extend(
                    np.empty([len(origins), *out.shape[2:]], out.dtype) for out in outputs
                )
            for row_index, (row, chunk) in enumerate(zip(rows, chunks)):
                first = np.searchsorted(origins, chunk.start)
                steps = slice(chunk.start - row.start, len(row), chunk.step)
                for result, output in zip(results, outputs):
                    result[first : first + len(chunk)] = output[row_index, steps]
            return [None] * len(chunks)

        predict_in_batches(
            predict_batch,
            split.chunk_origins(_MAX_ORIGINS_PER_ROW),
            get_length=lambda chunk: len(self._prepend_context(chunk)),
            max_tokens=min(_MAX_STEPS_PER_BATCH, _MAX_VALUES_PER_BATCH // self.values_per_step + 1),
        )
        return results

    def _prepend_context(self, origins: range) -> range:
        """Extend `origins` back by the context. As in training, it excludes the warm-up."""
        minimum = self._series_starts[origins.start] + self.config.warmup_length
        context_start = max(minimum, origins.start + 1 - self.config.context_length)
        return range(min(origins.start, context_start), origins[-1] + 1)


def _standardize_known(
    normalization: Normalization, panel: Panel, known_inputs: Sequence[int]
) -> np.ndarray:
    """Return [positions, known inputs]. A missing value is filled forward, or else is the mean."""
    known = panel.values[:, known_inputs]
    if np.isnan(known).any():
        known = pd.DataFrame(known).groupby(panel.series_indices).ffill().to_numpy()
    return scaling.apply_scaler(known, normalization.known_offset, normalization.known_scale)


def _get_histories(panel: Panel, known: np.ndarray, last_positions: np.ndarray) -> list[History]:
    """Return each series of `panel` up to its entry in `last_positions`, inclusive."""
    return [
        History(panel.steps[positions], panel.values[positions], known[positions])
        for positions in map(slice, panel.offsets, last_positions + 1)
    ]


def pad_positions(rows: Sequence[range]) -> tuple[np.ndarray, np.ndarray]:
    """Return `rows` as [batch, max_length] positions that end in `PADDING`, and their lengths."""
    return pad_sequences([np.arange(row.start, row.stop) for row in rows], PADDING, np.int64)
