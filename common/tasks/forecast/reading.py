"""Reading a table of time series into a panel, for training, predict and score."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...data.columns import TableSpec
from ...data.timeseries.panel import Panel, resample_rows
from ...data.timeseries.sentinels import validate_no_sentinels
from ...data.timeseries.time_axis import TimeAxis
from ...data.timeseries.wide_layout import LONG, WIDE, detect_layout, read_table_start
from ...datasets.download import fetch_dataset
from ...datasets.registry import BEIJING_PM25
from ...errors import UserError, log_info
from ...parsers.files import validate_path_exists
from ...parsers.names import format_list, normalize_name
from ...parsers.read_options import ReadOptions
from ...parsers.tables import NO_SENTINELS, read_table_text
from .long_rows import read_long_rows
from .options import SeriesOptions
from .panel_spec import PanelSpec
from .wide_rows import read_wide_rows

__all__ = ["LoadedPanel", "PanelSpec", "has_future_values", "load_panel", "load_training_panel"]


class LoadedPanel(NamedTuple):
    """A panel, and the decisions that produced it from the file `path`."""

    panel: Panel
    spec: PanelSpec
    path: Path


def load_training_panel(options: SeriesOptions, path: Path | None = None) -> LoadedPanel:
    """Read `path`, or else `options.data`, or else Beijing's PM2.5, and infer its spec."""
    target_names = options.target_names
    if options.data:
        path = path or validate_path_exists(options.data)
    else:
        path = fetch_dataset(BEIJING_PM25) / "hourly_beijing_pm.csv"
        target_names = target_names or ["pm2.5"]
    spec = PanelSpec(
        table=TableSpec("", []),
        time_axis=TimeAxis(),
        id_columns=list(options.id),
        aggregate=options.aggregate,
        layout=options.layout or LONG,
        target_columns=target_names,
        known_columns=list(options.known),
        ignored_columns=list(options.ignore),
        checks_sentinels=NO_SENTINELS not in (options.missing or ()),
        target_range=[],
    )
    read_options = ReadOptions.from_mapping(options.to_dict())
    panel = _read_panel(path, spec, read_options, options.latest_steps, options)
    return LoadedPanel(panel, spec, path)


def load_panel(
    path: Path, spec: PanelSpec, read_options: ReadOptions, max_length: int = 0
) -> Panel:
    """Read the table `path` as the run of `spec` read its training table.

    Args:
        path: The table.
        spec: The run's decisions.
        read_options: The overrides from the command line.
        max_length: If not 0, keep only this many of each series' latest steps.
    """
    _validate_overrides(spec, read_options)
    return _read_panel(path, spec, read_options, max_length)


def validate_future_values(path: Path, panel: Panel, spec: PanelSpec, horizon: int) -> None:
    """Raise unless `panel`, read from `path`, has the known covariates of `horizon` more steps."""
    absent_values = _find_absent_future_values(panel, spec, horizon)
    if len(absent_values):
        series_index, lead_index, known_index = absent_values[0]
        last_step = panel.steps[panel.offsets[series_index + 1] - 1]
        [label] = spec.time_axis.format_steps(np.array([last_step + lead_index + 1]))
        name = spec.table.input_names[spec.known_inputs[known_index]]
        column = next(known for known in spec.known_columns if f"{name}=".startswith(f"{known}="))
        series = f" of {panel.item_ids[series_index]!r}" if spec.has_item_ids else ""
        raise UserError(
            f"{path} has no {column} for {label}{series}, or a category that training did not "
            f"have. Add {horizon} rows after the last observation, with "
            f"{format_list(spec.known_columns)} and an empty {spec.table.target}.",
            code="missing_known_values",
            path=path,
            option="--known",
        )


def has_future_values(panel: Panel, spec: PanelSpec, horizon: int) -> bool:
    """Return whether each series has every known covariate for its next `horizon` steps."""
    return not len(_find_absent_future_values(panel, spec, horizon))


def _find_absent_future_values(panel: Panel, spec: PanelSpec, horizon: int) -> np.ndarray:
    """Return [values, 3]: the indices of the series, the step ahead and the known input."""
    future_values = panel.get_future_values(horizon if spec.known_columns else 0)
    return np.argwhere(np.isnan(future_values[:, :, spec.known_inputs]))


def _validate_overrides(spec: PanelSpec, read_options: ReadOptions) -> None:
    """Raise if --layout or --id of predict contradicts the run, whose model depends on both."""
    layout = [read_options.layout] if read_options.layout else []
    for option, override, stored in (
        ("--layout", layout, [spec.layout]),
        ("--id", read_options.id, spec.id_columns),
    ):
        if override and [*map(normalize_name, override)] != [*map(normalize_name, stored)]:
            raise UserError(
                f"{option} {' '.join(override)} contradicts this run, which has "
                f"{format_list(stored) or 'none'}. Omit it.",
                code="option_conflict",
                option=option,
            )


def _read_panel(
    path: Path,
    spec: PanelSpec,
    read_options: ReadOptions,
    max_length: int,
    options: SeriesOptions | None = None,
) -> Panel:
    """Read `path`. With the training `options`, make each decision and store it in `spec`."""
    read_options = read_options._replace(missing=read_options.missing or spec.table.missing)
    decoded = None
    if options and not (options.layout or options.time):
        decoded = read_table_text(path, read_options)
        start = read_table_start(path, decoded, read_options.time_format)
        spec.layout = detect_layout(start, spec.target_columns)
    read_rows = read_wide_rows if spec.layout == WIDE else read_long_rows
    rows, messages = read_rows(path, decoded, spec, read_options, options)
    del decoded  # lowers the peak memory of resampling

    is_summed, missing = spec.aggregate == "sum", read_options.missing or []
    if spec.checks_sentinels and NO_SENTINELS not in missing:
        validate_no_sentinels(rows, spec.time_axis, missing, spec.target_range, is_summed)
    rows = rows.stack_targets()
    fills_zeros = is_summed and spec.layout == LONG  # an empty cell of a wide table is missing
    panel = resample_rows(
        rows, spec.time_axis, spec.aggregate, fills_zeros, max_length, spec.known_inputs
    )
    if options:
        spec.target_range = [float(bound(rows.values[:, 0])) for bound in (np.nanmin, np.nanmax)]
    if options and options.data:
        _log_decisions(spec, panel)
    for message in messages if not options or options.data else ():
        log_info(message)
    return panel


def _log_decisions(spec: PanelSpec, panel: Panel) -> None:
    log_info(spec.time_axis.format_summary())
    if spec.has_item_ids:
        sources = spec.id_columns or ["their line numbers"] * (spec.layout == WIDE)
        if spec.target_columns and spec.layout == LONG:
            sources = [*sources, "their target columns"]
        log_info(f"Read {len(panel.item_ids):,} series, identified by {format_list(sources)}.")
    covariates = spec.table.columns[1:]
    for label, names in (
        ("Numeric", [column.name for column in covariates if not column.categories]),
        ("Categorical", [column.name for column in covariates if column.categories]),
        ("Known future", spec.known_columns),
    ):
        if names:
            log_info(f"{label} covariates: {format_list(names)}.")
