"""Reading a wide table, in which a row is a series and a column is a step."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ...data import columns
from ...data.columns import Column
from ...data.timeseries import alignment
from ...data.timeseries.alignment import Observations
from ...data.timeseries.item_ids import ItemIds, detect_key_columns, parse_item_ids
from ...data.timeseries.panel import SeriesRows
from ...data.timeseries.timestamps import parse_timestamps
from ...data.timeseries.wide_layout import read_table_start, resolve_wide_layout
from ...data.timeseries.wide_table import VALUE, WideTable, parse_values, parse_wide_table
from ...errors import UserError, log_count
from ...parsers.column_lookup import find_column_indices, get_column_index
from ...parsers.datetimes import TimeFormat
from ...parsers.files import DecodedText
from ...parsers.names import format_list
from ...parsers.read_options import ReadOptions
from ...parsers.tables import Table, clear_sentinels, read_table_text
from .options import SeriesOptions
from .panel_spec import PanelSpec


def read_wide_rows(
    path: Path,
    decoded: DecodedText | None,
    spec: PanelSpec,
    read_options: ReadOptions,
    options: SeriesOptions | None,
) -> tuple[SeriesRows, list[str]]:
    """Return a row for each observation. The parameters and results are as in `read_long_rows`."""
    decoded = decoded or read_table_text(path, read_options, spec.table.encoding, spec.table.sheet)
    start = read_table_start(path, decoded, read_options.time_format or spec.time_axis.time_format)
    id_columns = None if options and not spec.id_columns else spec.id_columns
    layout = resolve_wide_layout(start, read_options._replace(id=id_columns), spec.ignored_columns)
    if options:
        _validate_options(path, layout.names, options)
    wide = parse_wide_table(start, decoded, layout)
    clear_sentinels(wide.cells, read_options, [0])
    decimal = columns.detect_decimal_separator(
        wide.cells, [0], read_options.decimal, spec.table.decimal
    )
    values = parse_values(wide, read_options._replace(decimal=decimal))
    if options:
        table_spec = columns.create_table_spec(wide.cells, VALUE, [Column(VALUE)], decimal)
        spec.table = replace(table_spec, sheet=read_options.sheet)

    keys, is_kept = wide.keys, ~np.isnan(values)
    _skip_empty_rows(keys, wide.key_rows[is_kept])
    if id_columns is None:
        spec.id_columns = detect_key_columns(keys, spec.ignored_columns)
    if spec.target_columns:
        _skip_unnamed_series(keys, spec)
        is_kept &= np.isin(wide.key_rows, keys.rows.index)
    period_steps = _align_periods(wide, wide.period_rows[is_kept], spec, read_options, options)
    steps = period_steps[wide.period_rows]
    log_count(
        "Observations skipped in an incomplete step, or on an excluded weekday or time of day",
        np.isnan(steps[is_kept]).sum(),
    )
    is_kept &= ~np.isnan(steps)
    wide = wide.select_cells(is_kept)
    _skip_empty_rows(keys, wide.key_rows)
    names, row_codes = _parse_series_names(keys, spec)
    if not spec.aggregate:
        _validate_unique_ids(keys, ItemIds(names, row_codes))
    keys.log_summary()

    item_ids = ItemIds(names, row_codes[keys.rows.index.get_indexer(pd.Index(wide.key_rows))])
    rows = SeriesRows(
        wide.cells, item_ids, steps[is_kept].astype(np.int64), values[is_kept, None], [VALUE]
    )
    unused = [
        name
        for index, name in enumerate(keys.names)
        if name not in [*spec.id_columns, *spec.ignored_columns] and not keys.is_empty(index).all()
    ]
    message = f"Excluded, as neither an id nor a step: {format_list(unused)}."
    return rows, [message] if options and unused else []


def _validate_options(path: Path, names: list[str], options: SeriesOptions) -> None:
    for name in options.ignore:
        get_column_index(path, names, name, option="--ignore")
    for name in ("time", "known", "categorical"):
        if getattr(options, name):
            raise UserError(
                f"--{name} does not apply to {path}, in which each row is a series. "
                "Remove it, or pass --layout long if each row is a step.",
                code="option_conflict",
                path=path,
                option=f"--{name}",
            )


def _skip_empty_rows(keys: Table, observed_rows: np.ndarray) -> None:
    """Skip the rows of `keys` whose labels are not among `observed_rows`."""
    if not len(observed_rows):
        raise UserError(f"{keys.path} has no observation.", code="no_observations", path=keys.path)
    keys.skip_rows(~keys.rows.index.isin(pd.unique(observed_rows)), "for having no observation")


def _parse_series_names(keys: Table, spec: PanelSpec) -> ItemIds:
    if spec.id_columns:
        return parse_item_ids(keys, spec.id_columns, allow_empty=len(spec.id_columns) > 1)
    codes = np.arange(len(keys.rows))
    return ItemIds([f"line {line}" for line in keys.line_numbers[keys.rows.index]], codes)


def _skip_unnamed_series(keys: Table, spec: PanelSpec) -> None:
    """Skip the rows of `keys` whose id is not a value of --target."""
    names, codes = _parse_series_names(keys, spec)
    selected_codes = []
    for target in spec.target_columns:
        matches = find_column_indices(names, target)
        if not matches:
            raise UserError(
                f"each row of {keys.path} is a series, and none with observations is {target!r}. "
                f"Omit --target, or name some of {format_list(names)}.",
                code="series_not_found",
                path=keys.path,
                option="--target",
            )
        selected_codes += matches
    keys.skip_rows(~np.isin(codes, selected_codes), "for not being in --target")


def _validate_unique_ids(keys: Table, item_ids: ItemIds) -> None:
    is_duplicate = pd.Index(item_ids.codes).duplicated()
    if is_duplicate.any():
        row = is_duplicate.argmax()
        raise keys.create_row_error(
            row,
            f": the series {item_ids.names[item_ids.codes[row]]!r} has an earlier row too.\n"
            "Name the id columns with --id, or pass --aggregate sum or --aggregate mean.",
            code="duplicate_series_id",
            option="--id",
        )


def _align_periods(
    wide: WideTable,
    observed_periods: np.ndarray,
    spec: PanelSpec,
    read_options: ReadOptions,
    options: SeriesOptions | None,
) -> np.ndarray:
    """Return the step of each row of `wide.periods`; NaN if it is skipped.

    The periods are aligned like the rows of a single series in a long table. `observed_periods`
    has the index of each observation's period.
    """
    periods, axis = wide.periods, spec.time_axis
    time_columns = {wide.time_role: periods.names[0]}
    if options:
        axis.columns = time_columns
    elif axis.columns != time_columns:
        raise UserError(
            f"the header of {periods.path} has other periods than the training table's. "
            f"{axis.format_summary()}",
            code="frequency_mismatch",
            path=periods.path,
        )
    period_count = len(periods.rows)
    is_observed = np.bincount(observed_periods, minlength=period_count) > 0
    override = TimeFormat(read_options.time_format, read_options.dates)
    timestamps = parse_timestamps(periods, axis, override, is_observed, fit_format=bool(options))
    series_codes = np.zeros(period_count, np.int64)
    # No two periods have the same target, so any two in one step are reported.
    targets = np.where(is_observed, np.arange(period_count), np.nan)[:, None]
    observations = alignment.trim_series(
        periods, Observations(timestamps, targets), series_codes, VALUE
    )
    if options:
        alignment.fit_time_axis(
            periods, axis, observations, options.step, spec.aggregate, options.resume
        )
    _, aligned_steps = alignment.align_rows(periods, observations, axis, [], spec.aggregate)
    steps = np.full(period_count, np.nan)
    steps[periods.rows.index] = aligned_steps
    return steps
