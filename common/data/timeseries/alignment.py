"""Assigning each row of a table to a series and a step, for both training and predict."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple, Sequence

import numpy as np
import pandas as pd

from ...errors import UserError
from ...parsers.tables import Table
from . import validation
from .frequency import fit_frequency
from .item_ids import ItemIds, parse_item_ids
from .step_sizes import parse_step_size
from .time_axis import TimeAxis

_MIN_MISSING_EVENTS = 8  # fewer may be absent by chance


class Observations(NamedTuple):
    """The rows that a table has not skipped, with NaN where a value is missing."""

    timestamps: np.ndarray  # [rows]
    targets: np.ndarray  # [rows, targets]

    @property
    def is_observed(self) -> np.ndarray:
        """A [rows] mask of the rows that have any target."""
        return ~np.isnan(self.targets).all(axis=1)


def _skip_rows(
    table: Table, observations: Observations, is_skipped: np.ndarray, reason: str
) -> Observations:
    table.skip_rows(is_skipped, reason)
    return Observations(observations.timestamps[~is_skipped], observations.targets[~is_skipped])


def skip_untimed_rows(table: Table, observations: Observations, target_name: str) -> Observations:
    """Skip the rows of `table` that have no timestamp, and return the remaining observations.

    `parse_timestamps` accepts such a row only if its target is missing too.
    """
    is_untimed = np.isnan(observations.timestamps)
    return _skip_rows(table, observations, is_untimed, f"for having no {target_name}")


def trim_series(
    table: Table,
    observations: Observations,
    series_codes: np.ndarray,
    target_name: str,
    keeps_future: bool = False,
) -> Observations:
    """Skip the rows before each series' first observation and after its last.

    Rows with a missing target between the two remain, and with `keeps_future` the later ones too.
    Every row must have a timestamp. `series_codes` is [rows].
    """
    if not observations.is_observed.any():
        raise UserError(
            f"{table.path} has no observation of {target_name}.",
            code="no_observations",
            path=table.path,
        )
    timestamps = pd.Series(observations.timestamps)
    observed = timestamps.where(observations.is_observed)
    by_series = observed.groupby(series_codes)
    end = np.inf if keeps_future else by_series.transform("max")
    is_in_range = timestamps.between(by_series.transform("min"), end)
    return _skip_rows(table, observations, ~is_in_range.to_numpy(), f"for having no {target_name}")


def fit_time_axis(
    table: Table,
    axis: TimeAxis,
    observations: Observations,
    step: str | None,
    aggregate: str | None,
    is_resumed: bool,
) -> None:
    """Set the frequency of `axis` from the training table, or from `step`, the value of --step.

    A resumed run keeps the frequency that it started with, even on irregular times.
    """
    if step and not axis.has_calendar:
        raise UserError(
            f"--step {step} needs dates, and {table.path} has none. Remove it, or name the dates "
            "with --time. --season N sets the season of numbered steps.",
            code="option_conflict",
            path=table.path,
            option="--step",
        )
    step_size = parse_step_size(step) if step else None
    fit_frequency(axis, observations.timestamps, step_size, allow_inactive_slots=aggregate != "sum")
    if aggregate and not step and not is_resumed:
        validation.validate_regular_times(table, axis, observations.timestamps)


def align_rows(
    table: Table,
    observations: Observations,
    axis: TimeAxis,
    id_columns: Sequence[str],
    aggregate: str | None,
) -> tuple[ItemIds, np.ndarray]:
    """Skip the rows of `table` in inactive slots of `axis`, and validate the steps of the others.

    Returns:
        The series and the [rows] steps of the remaining rows.
    """
    is_inactive = np.isnan(axis.to_steps(observations.timestamps))
    observations = _skip_rows(
        table, observations, is_inactive, "on an excluded weekday or time of day"
    )
    if axis.is_binned and aggregate:
        is_partial = _detect_partial_steps(axis, observations)
        observations = _skip_rows(table, observations, is_partial, "in an incomplete step")
    timestamps, targets = observations
    item_ids = parse_item_ids(table, id_columns)
    if not observations.is_observed.any():
        raise UserError(
            f"{table.path} has no observation at any step. {axis.format_summary()}",
            code="no_observations",
            path=table.path,
        )
    steps = axis.to_steps(timestamps).astype(np.int64)
    if id_columns and not axis.columns:  # each series numbers its own rows
        steps[:] = pd.Series(steps).groupby(item_ids.codes).cumcount()
    validation.validate_no_isolated_steps(table, axis, steps)
    if not aggregate:
        for target in targets.T:
            validation.validate_no_duplicate_steps(table, axis, item_ids, steps, timestamps, target)
    validation.validate_row_order(table, axis, item_ids.codes, timestamps)
    if aggregate != "sum":
        validation.validate_frequency(table, axis, item_ids, steps)
    return item_ids, steps


def _detect_partial_steps(axis: TimeAxis, observations: Observations) -> np.ndarray:
    """Return a [rows] mask of the first or last step, if the table covers only a part of it.

    The total of half a month would otherwise be read as a sudden drop. A step is incomplete if
    nearly every other step has observations nearer to its start, or to its end.
    """
    all_steps = axis.to_steps(observations.timestamps)
    is_partial = np.zeros(len(all_steps), bool)
    timestamps = np.unique(observations.timestamps[observations.is_observed]).astype(np.int64)
    steps = axis.to_steps(timestamps).astype(np.int64)
    other_step_count = len(np.unique(steps)) - 1
    if other_step_count < 2:
        return is_partial
    intervals = np.diff(timestamps)
    has_fixed_interval = np.mean(np.abs(intervals / np.median(intervals) - 1) < 0.12) > 0.6
    calendar = replace(axis, active_slots=[])
    slots = calendar.round_timestamps(timestamps)
    for edge, distances in (
        (0, timestamps - calendar.to_timestamps(slots)),
        (-1, calendar.to_timestamps(slots + 1) - timestamps),
    ):
        # An interval of months varies by three days, and a schedule may have jitter.
        is_nearer = distances < distances[edge] - np.median(intervals) / 2
        is_unusual = len(np.unique(steps[is_nearer])) > 0.9 * other_step_count
        missing_count = is_nearer.sum() / other_step_count
        if is_unusual and (has_fixed_interval or missing_count >= _MIN_MISSING_EVENTS):
            is_partial |= (all_steps == steps[edge]) & observations.is_observed
    return is_partial
