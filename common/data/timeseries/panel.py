"""Panel data: one or many regular time series, and resampling a table's rows to them."""

from __future__ import annotations

from pathlib import Path
from typing import Iterator, NamedTuple, Sequence

import numpy as np
import pandas as pd

from ...errors import UserError, log_count
from ...parsers.files import validate_size_limit
from ...parsers.tables import Table
from ..columns import MAX_CELLS
from .item_ids import MAX_SERIES, ItemIds
from .time_axis import TimeAxis

_MAX_STEPS_PER_OBSERVATION = 10


class SeriesRows(NamedTuple):
    """The rows of `table`, each with its series and its step."""

    table: Table
    item_ids: ItemIds
    steps: np.ndarray  # [rows]
    values: np.ndarray  # [rows, columns]: the targets, then the covariates; NaN if missing
    target_names: list[str]

    def stack_targets(self) -> SeriesRows:
        """Make each target a series of its own. The rows then no longer match those of `table`."""
        target_count = len(self.target_names)
        if target_count == 1:
            return self
        names = [
            f"{item_id} / {target}" if item_id else target
            for item_id in self.item_ids.names
            for target in self.target_names
        ]
        validate_size_limit(self.table.path, len(names), MAX_SERIES, "series")
        targets, covariates = np.hsplit(self.values, [target_count])
        cell_count = targets.size * (1 + covariates.shape[1])
        validate_size_limit(self.table.path, cell_count, MAX_CELLS, "cells after encoding")
        codes = self.item_ids.codes[:, None] * target_count + np.arange(target_count)
        return self._replace(
            item_ids=ItemIds(names, codes.ravel()),
            steps=self.steps.repeat(target_count),
            values=np.column_stack([targets.ravel(), covariates.repeat(target_count, axis=0)]),
            target_names=self.target_names[:1],
        )


class FutureValues(NamedTuple):
    """The known covariates of the steps after each series' last observation."""

    series_indices: np.ndarray  # [steps]
    lead_times: np.ndarray  # [steps]; 1 is the step after the last observation
    values: np.ndarray  # [steps, columns], as in `Panel.values`; NaN in the other columns


class Panel(NamedTuple):
    """Concatenated series, with one row per step. A position is an index into those rows."""

    item_ids: list[str]
    offsets: np.ndarray  # [series + 1]: each series' first position, then the number of positions
    steps: np.ndarray  # [positions], on the time axis
    values: np.ndarray  # [positions, columns]: the target, then the covariates; NaN if missing
    future: FutureValues | None = None

    @property
    def target(self) -> np.ndarray:
        """A [positions] view of the first column."""
        return self.values[:, 0]

    @property
    def lengths(self) -> np.ndarray:
        """[series], in steps."""
        return np.diff(self.offsets)

    @property
    def series_indices(self) -> np.ndarray:
        """[positions], indices into `item_ids`."""
        return np.repeat(np.arange(len(self.item_ids)), self.lengths)

    def iter_slices(self) -> Iterator[slice]:
        """Yield the positions of each series."""
        return map(slice, self.offsets[:-1].tolist(), self.offsets[1:].tolist())

    def get_future_values(self, horizon: int) -> np.ndarray:
        """Return `future` as [series, horizon, columns], with NaN where a value is absent."""
        result = np.full([len(self.item_ids), horizon, self.values.shape[1]], np.nan)
        if self.future:
            series_indices, lead_times, values = self.future
            is_kept = (lead_times <= horizon) & (series_indices < len(self.item_ids))
            result[series_indices[is_kept], lead_times[is_kept] - 1] = values[is_kept]
        return result

    def select_first_series(self) -> Panel:
        end = self.offsets[1]
        return Panel(
            self.item_ids[:1], self.offsets[:2], self.steps[:end], self.values[:end], self.future
        )


def resample_rows(
    rows: SeriesRows,
    axis: TimeAxis,
    aggregate: str | None,
    fills_zeros: bool,
    max_length: int = 0,
    known_inputs: Sequence[int] = (),
) -> Panel:
    """Build a panel in which each series runs from its first observation to its last.

    Args:
        rows: With one target.
        axis: The time axis of their steps.
        aggregate: With "sum", the targets of one step are summed. All other values of one step
            are averaged.
        fills_zeros: Whether a step without rows is 0, up to the table's last observation.
        max_length: If not 0, keep only this many of each series' latest steps.
        known_inputs: The columns of `rows.values` to keep after the last observations.
    """
    path, codes, steps, values = rows.table.path, rows.item_ids.codes, rows.steps, rows.values
    observed_steps = pd.Series(steps).where(~np.isnan(values[:, 0]))
    last_steps = observed_steps.groupby(codes).max().to_numpy()
    if np.isnan(last_steps).any():
        item_id = rows.item_ids.names[np.isnan(last_steps).argmax()]
        raise UserError(
            f"{path} has no observation of the series {item_id!r}. {axis.format_summary()}",
            code="no_observations",
            path=path,
        )
    if fills_zeros:
        last_steps = np.full(len(last_steps), last_steps.max())
    if max_length:
        observed_steps = observed_steps.where(steps > last_steps[codes] - max_length)
    first_steps = observed_steps.groupby(codes).min().fillna(pd.Series(last_steps)).to_numpy()
    lengths = (last_steps - first_steps + 1).astype(np.int64)
    offsets = np.append(0, np.cumsum(lengths))
    step_count = int(offsets[-1])
    _validate_density(path, axis, observed_steps.dropna().to_numpy(), step_count, fills_zeros)
    validate_size_limit(path, step_count * values.shape[1], MAX_CELLS, "cells after resampling")

    shifts = (first_steps - offsets[:-1]).astype(np.int64)  # step = position + shift
    is_in_range = (steps >= first_steps[codes]) & (steps <= last_steps[codes])
    positions = (steps - shifts[codes])[is_in_range]
    resampled = np.full([step_count, values.shape[1]], np.nan)
    if fills_zeros:
        resampled[:, 0] = 0
    resampled[positions] = values[is_in_range]
    row_counts = np.bincount(positions, minlength=step_count)
    is_shared = row_counts[positions] > 1
    if is_shared.any():
        by_position = pd.DataFrame(values[is_in_range][is_shared]).groupby(positions[is_shared])
        resampled[row_counts > 1] = by_position.mean()
        if aggregate == "sum":
            resampled[row_counts > 1, 0] = by_position[0].sum(min_count=1)
    merged_count = len(positions) - np.count_nonzero(row_counts)
    log_count("Rows aggregated with another row of the same step", merged_count)
    panel_steps = np.arange(step_count) + np.repeat(shifts, lengths)
    future = _collect_future_values(rows, last_steps, known_inputs) if known_inputs else None
    return Panel(rows.item_ids.names, offsets, panel_steps, resampled, future)


def _collect_future_values(
    rows: SeriesRows, last_steps: np.ndarray, known_inputs: Sequence[int]
) -> FutureValues:
    lead_times = (rows.steps - last_steps[rows.item_ids.codes]).astype(np.int64)
    is_future = lead_times > 0
    known = pd.DataFrame(rows.values[is_future][:, known_inputs])
    means = known.groupby([rows.item_ids.codes[is_future], lead_times[is_future]]).mean()
    values = np.full([len(means), rows.values.shape[1]], np.nan)
    values[:, known_inputs] = means
    series_indices, lead_times = np.array(means.index.tolist(), np.int64).reshape(-1, 2).T
    return FutureValues(series_indices, lead_times, values)


def _validate_density(
    path: Path, axis: TimeAxis, observed_steps: np.ndarray, step_count: int, fills_zeros: bool
) -> None:
    max_ratio = _MAX_STEPS_PER_OBSERVATION ** (2 if fills_zeros else 1)
    if step_count > max_ratio * len(observed_steps):
        extremes = np.array([observed_steps.min(), observed_steps.max()], np.int64)
        first, last = axis.format_steps(extremes)
        raise UserError(
            f"{path} has observations at only {len(observed_steps):,} of the {step_count:,} "
            f"steps from {first} to {last}.\n"
            "Correct any wrong date, or pass a longer --step with --aggregate.",
            code="series_too_sparse",
            path=path,
        )
