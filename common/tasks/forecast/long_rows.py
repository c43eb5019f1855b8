"""Reading a long table, in which a row is a step of a series."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from ...data import columns
from ...data.columns import Column
from ...data.timeseries import alignment, detection
from ...data.timeseries.alignment import Observations
from ...data.timeseries.field_inference import find_day_column
from ...data.timeseries.item_ids import detect_id_columns, parse_item_ids
from ...data.timeseries.panel import SeriesRows
from ...data.timeseries.timestamps import parse_timestamps
from ...errors import UserError
from ...parsers.column_lookup import resolve_target
from ...parsers.datetimes import TimeFormat
from ...parsers.files import DecodedText, validate_size_limit
from ...parsers.names import format_list
from ...parsers.read_options import ReadOptions
from ...parsers.tables import Table, clear_sentinels, read_table
from .options import SeriesOptions
from .panel_spec import PanelSpec

MAX_INPUTS = 500  # after one-hot encoding
_MAX_CATEGORIES = 50


def read_long_rows(
    path: Path,
    decoded: DecodedText | None,
    spec: PanelSpec,
    read_options: ReadOptions,
    options: SeriesOptions | None,
) -> tuple[SeriesRows, list[str]]:
    """Read the table `path`, and assign each row its series and its step.

    With the training `options`, infer the fields of `spec` in place. Otherwise follow them.
    `decoded` is the text of `path`, if layout detection has read it.

    Returns:
        The rows, and messages about the columns that are not used.
    """
    override = TimeFormat(read_options.time_format, read_options.dates)
    if options:
        table, candidates = _read_training_table(path, decoded, spec, read_options, options)
        read_options = read_options._replace(decimal=spec.table.decimal or "point")
    else:
        full_spec = replace(spec.table, columns=[*_get_targets(spec), *spec.table.columns[1:]])
        key_columns = [*spec.time_axis.columns.values(), *spec.id_columns]
        table = full_spec.read_table(path, read_options, key_columns)
    axis, target_names = spec.time_axis, [column.name for column in _get_targets(spec)]
    target_label = " or ".join(target_names)

    remedy = "Correct the cell; the target must be numeric."
    targets = _encode_rows(table, spec, _get_targets(spec), read_options, remedy)
    is_observed = ~np.isnan(targets).all(axis=1)
    timestamps = parse_timestamps(table, axis, override, is_observed, fit_format=bool(options))
    observations = Observations(timestamps, targets)
    observations = alignment.skip_untimed_rows(table, observations, target_label)
    if options and not spec.id_columns and not spec.aggregate:
        day_index = find_day_column(table, axis, candidates, override, observations.is_observed)
        unknown = {*candidates} - {day_index, *map(table.get_column_index, spec.known_columns)}
        spec.id_columns = detect_id_columns(table, sorted(unknown), observations.timestamps)
    series_codes = parse_item_ids(table, spec.id_columns).codes
    messages = [] if options else _report_unused_future(table, spec, observations)
    observations = alignment.trim_series(
        table, observations, series_codes, target_label, keeps_future=bool(spec.known_columns)
    )
    if options:
        alignment.fit_time_axis(
            table, axis, observations, options.step, spec.aggregate, options.resume
        )
    item_ids, steps = alignment.align_rows(
        table, observations, axis, spec.id_columns, spec.aggregate
    )

    remedy = "Correct the cell."
    if options:
        candidates = [index for index in candidates if table.names[index] not in spec.id_columns]
        history = table
        if spec.known_columns:  # the model cannot learn a value that only future rows have
            last_step = steps[_detect_observed_rows(table, target_names)].max()
            history = replace(table, rows=table.rows[steps <= last_step])
        messages = _select_covariates(history, candidates, spec, read_options, options)
        remedy = "Correct the cell, or pass --ignore {0!r}."
    all_columns = [*_get_targets(spec), *spec.table.columns[1:]]
    values = _encode_rows(table, spec, all_columns, read_options, remedy)
    if not options or options.data:
        table.log_summary()
    return SeriesRows(table, item_ids, steps, values, target_names), messages


def _report_unused_future(table: Table, spec: PanelSpec, observations: Observations) -> list[str]:
    """Return a message if covariates that are not known ahead have values after the targets."""
    timestamps = observations.timestamps
    is_future = timestamps > timestamps[observations.is_observed].max(initial=-np.inf)
    names = [
        column.name
        for column in spec.table.columns[1:]
        if column.name not in spec.known_columns
        and not table.is_missing(table.get_column_index(column.name))[is_future].all()
    ]
    message = (
        f"{table.path} has values of {format_list(names)} after its last observation. "
        "The model uses future covariates only if it was trained with them as --known."
    )
    return [message] if names else []


def _get_targets(spec: PanelSpec) -> list[Column]:
    return [Column(name) for name in spec.target_columns or [spec.table.target]]


def _encode_rows(
    table: Table, spec: PanelSpec, selected: list[Column], read_options: ReadOptions, remedy: str
) -> np.ndarray:
    values, invalid_cells = replace(spec.table, columns=selected).encode(table, read_options)
    columns.validate_cells(table, invalid_cells, remedy)
    return values


def _read_training_table(
    path: Path,
    decoded: DecodedText | None,
    spec: PanelSpec,
    read_options: ReadOptions,
    options: SeriesOptions,
) -> tuple[Table, list[int]]:
    """Parse the table, and set the targets and the time columns of `spec`.

    Returns:
        The table, and the indices of the columns that may be ids or covariates.
    """
    text_columns = [*options.categorical, *options.time, *options.id]
    unmasked = read_options._replace(missing=None)  # --missing 0 must not clear hour 0
    table = read_table(path, spec.target_columns or [""], text_columns, unmasked, decoded=decoded)
    time_columns = list(options.time)
    if time_columns == [detection.ROW_ORDER] and detection.ROW_ORDER not in table.names:
        time_columns = []
    indices = _resolve_options(
        table,
        {
            "--target": spec.target_columns or [resolve_target(path, table.names, None, None)],
            "--time": time_columns,
            "--id": spec.id_columns,
            "--known": spec.known_columns,
        },
    )
    target_names, _, spec.id_columns, spec.known_columns = (
        [table.names[index] for index in group] for group in indices.values()
    )
    spec.target_columns = target_names if len(target_names) > 1 else []
    ignored_indices = [*map(table.get_column_index, options.ignore)]
    excluded = {*indices["--target"], *indices["--id"], *ignored_indices}
    candidates = [index for index in range(len(table.names)) if index not in excluded]

    clear_sentinels(table, read_options, indices["--target"])
    override = TimeFormat(options.time_format, options.dates)
    is_observed = _detect_observed_rows(table, target_names)
    if time_columns:
        spec.time_axis = detection.resolve_time_columns(
            table, indices["--time"], override, is_observed
        )
    elif not options.time:
        unknown = [index for index in candidates if index not in indices["--known"]]
        spec.time_axis = detection.detect_time_axis(table, unknown, override, is_observed)
    time_indices = {*map(table.get_column_index, spec.time_axis.columns.values())}
    candidates = [index for index in candidates if index not in time_indices]
    clear_sentinels(table, read_options, candidates)

    numeric_indices = [*indices["--target"], *candidates]
    separator = columns.detect_decimal_separator(table, numeric_indices, options.decimal)
    target_name = target_names[0]
    spec.table = columns.create_table_spec(table, target_name, [Column(target_name)], separator)
    return table, candidates


def _detect_observed_rows(table: Table, target_names: list[str]) -> np.ndarray:
    """Return a [rows] mask of the rows that have any target, without parsing the numbers."""
    indices = map(table.get_column_index, target_names)
    return ~np.all([table.is_missing(index) for index in indices], axis=0)


def _resolve_options(table: Table, names_by_option: dict[str, list[str]]) -> dict[str, list[int]]:
    """Return the column indices of each option. No column may have two roles."""
    option_by_index: dict[int, str] = {}
    for option, names in names_by_option.items():
        for index in map(table.get_column_index, names):
            if option_by_index.setdefault(index, option) != option:
                raise UserError(
                    f"column {table.names[index]!r} is in both {option_by_index[index]} and "
                    f"{option}. Name it in only one.",
                    code="option_conflict",
                    option=option,
                )
    return {
        option: [index for index, owner in option_by_index.items() if owner == option]
        for option in names_by_option
    }


def _select_covariates(
    table: Table,
    candidates: list[int],
    spec: PanelSpec,
    read_options: ReadOptions,
    options: SeriesOptions,
) -> list[str]:
    """Append the useful `candidates` to `spec.table`, and return messages about the others."""
    covariates, exclusion_messages = columns.select_input_columns(
        table,
        candidates,
        read_options,
        set(map(table.get_column_index, options.categorical)),
        exclude_dates=True,
        max_categories=_MAX_CATEGORIES,
        ignore_invalid_cells=True,
    )
    spec.table.columns += [covariate.column for covariate in covariates]
    validate_size_limit(table.path, len(spec.table.input_names), MAX_INPUTS, "inputs")
    covariate_names = {column.name for column in spec.table.columns}
    unusable = [name for name in spec.known_columns if name not in covariate_names]
    if unusable:
        raise UserError(
            f"{format_list(unusable)} of --known cannot be a covariate: it is ignored, constant, a "
            f"time, an id, or has over {_MAX_CATEGORIES} categories.\n"
            "Remove it from --known, or pass --categorical too.",
            code="unusable_known_column",
            path=table.path,
            option="--known",
        )
    return exclusion_messages
