"""A directory of tables that continue each other in time: train, then valid, then test."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...data.columns import MAX_CELLS
from ...data.timeseries.panel import Panel
from ...errors import UserError
from ...parsers.files import validate_size_limit
from ...parsers.read_options import ReadOptions
from .panel_spec import PanelSpec
from .reading import load_panel


class JoinedPanel(NamedTuple):
    panel: Panel
    lengths_by_split: dict[str, np.ndarray]  # the [series] steps that "valid" and "test" added


def append_held_out_tables(
    panel: Panel, tables: dict[str, Path], spec: PanelSpec, read_options: ReadOptions
) -> JoinedPanel:
    """Continue each series of `panel`, the train table, with the valid and test `tables`."""
    lengths_by_split: dict[str, np.ndarray] = {}
    for split_name in ("valid", "test"):
        if split_name in tables:
            path, previous_lengths = tables[split_name], panel.lengths
            panel = _append_panel(panel, load_panel(path, spec, read_options), spec, path)
            lengths_by_split[split_name] = panel.lengths - previous_lengths
    return JoinedPanel(panel, lengths_by_split)


def _append_panel(earlier: Panel, later: Panel, spec: PanelSpec, path: Path) -> Panel:
    """Return `earlier` with the new steps of `later`, which was read from `path`."""
    later_slices = dict(zip(later.item_ids, later.iter_slices()))
    unknown_ids = sorted(later_slices.keys() - set(earlier.item_ids))
    if unknown_ids:
        raise UserError(
            f"{path} has the series {unknown_ids[0]!r}, and the train table does not. Each series "
            "is split by time: add its earlier rows there, or remove it.",
            code="unknown_series",
            path=path,
        )
    parts, step_count = [], 0
    for item_id, positions in zip(earlier.item_ids, earlier.iter_slices()):
        steps, values = earlier.steps[positions], earlier.values[positions]
        gap_length, new_values = 0, values[:0]
        if item_id in later_slices:
            new_values = later.values[later_slices[item_id]]
            gap_length = later.steps[later_slices[item_id].start] - steps[-1] - 1
        if gap_length < 0:
            if _repeats_target(values[gap_length:, 0], new_values[:-gap_length, 0], -gap_length):
                new_values = new_values[-gap_length:]
            elif (
                spec.time_axis.has_calendar
            ):  # without dates, each table counts from its first step
                [label] = spec.time_axis.format_steps(steps[-1:])
                raise UserError(
                    f"{path} has observations of {item_id or spec.table.target} up to {label}, "
                    "where the earlier table ends. Split the tables by time, not at random.",
                    code="splits_overlap",
                    path=path,
                )
            gap_length = 0
        step_count += len(values) + gap_length + len(new_values)
        validate_size_limit(path, step_count * values.shape[1], MAX_CELLS, "cells after resampling")
        gap = np.full([gap_length, values.shape[1]], np.nan)
        parts.append(np.concatenate([values, gap, new_values]))

    lengths = list(map(len, parts))
    if step_count == len(earlier.steps):
        raise UserError(
            f"{path} has no observation after the earlier table's.",
            code="splits_overlap",
            path=path,
        )
    offsets = np.append(0, np.cumsum(lengths))
    shifts = earlier.steps[earlier.offsets[:-1]] - offsets[:-1]
    future = later.future
    if future:
        index_by_id = {item_id: index for index, item_id in enumerate(earlier.item_ids)}
        indices = np.array([index_by_id[item_id] for item_id in later.item_ids])
        future = future._replace(series_indices=indices[future.series_indices])
    steps = np.arange(step_count) + np.repeat(shifts, lengths)
    return Panel(earlier.item_ids, offsets, steps, np.concatenate(parts), future)


def _repeats_target(earlier: np.ndarray, later: np.ndarray, overlap_length: int) -> bool:
    """Return whether both have the same `overlap_length` values, as if one included the other."""
    if not len(earlier) == len(later) == overlap_length:
        return False
    return np.allclose(earlier, later, rtol=0, atol=0, equal_nan=True)
