"""Parsing the time columns of a table into one timestamp per row."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ...parsers.datetimes import TimeFormat, parse_datetime_column
from ...parsers.datetimes.parsing import parse_times_of_day
from ...parsers.datetimes.units import (
    DAY,
    UNIT_MILLISECONDS,
    ParsedTimes,
    is_monotonic,
    mask_invalid,
    to_month_indices,
)
from ...parsers.names import format_excerpt, format_list
from ...parsers.tables import Table
from . import date_fields
from .time_axis import COUNTER, TICKS_PER_COUNT, TimeAxis


def parse_timestamps(
    table: Table,
    axis: TimeAxis,
    override: TimeFormat,
    is_required: np.ndarray,
    fit_format: bool = False,
) -> np.ndarray:
    """Return the [rows] timestamps of `table`; NaN for a row that has none and requires none.

    Args:
        table: A table that contains `axis.columns`.
        axis: The time columns. Without any, a row's timestamp is its index.
        override: The format from the command line. It takes precedence over that of `axis`.
        is_required: A [rows] mask of the rows that must have a timestamp.
        fit_format: Whether to detect the date column's format and store it in `axis`.
    """
    if not axis.columns:
        return np.arange(len(table.rows), dtype=float)
    values_by_role = {}
    for role, name in axis.columns.items():
        column_index = table.get_column_index(name)
        if role == "date":
            stored = TimeFormat(axis.time_format, axis.dates, axis.last_year)
            values, is_invalid, detected = parse_datetime_column(
                table, column_index, override, None if fit_format else stored
            )
            if fit_format:
                axis.time_format, axis.dates, axis.last_year = detected
        else:
            texts, codes = table.factorize(column_index)
            values, is_invalid = (array[codes] for array in _parse_texts(texts, role))
        pattern = axis.time_format if role == "date" else None
        _validate_cells(table, column_index, is_invalid, pattern)
        values_by_role[role] = values

    timestamps = _assemble_timestamps(values_by_role)
    if _is_missing(timestamps)[is_required].any() and len(values_by_role) > 1:
        timestamps = _fill_coarsest_column(values_by_role) or timestamps
    lacks_timestamp = _is_missing(timestamps) & is_required
    for is_error, code, cause in (
        (lacks_timestamp, "missing_timestamp", "observation without a timestamp"),
        (timestamps.is_invalid & is_required, "invalid_timestamp", "the date does not exist"),
    ):
        if is_error.any():
            row = is_error.argmax()
            names = format_list(list(axis.columns.values()))
            raise table.create_row_error(
                row,
                f": {cause}. Correct {names} in that line.",
                code=code,
            )
    return timestamps.values


def _is_missing(timestamps: ParsedTimes) -> np.ndarray:
    return np.isnan(timestamps.values) & ~timestamps.is_invalid


def _parse_texts(texts: list[str], role: str) -> ParsedTimes:
    if role == "time":
        return parse_times_of_day(texts)
    if role == COUNTER:
        counts, is_invalid = date_fields.parse_counter(texts)
        ticks = counts * TICKS_PER_COUNT
        return ParsedTimes(ticks, is_invalid | np.isinf(ticks))  # the product may overflow
    return date_fields.parse_field(texts, role)


def _validate_cells(
    table: Table, column_index: int, is_invalid: np.ndarray, pattern: str | None
) -> None:
    if not is_invalid.any():
        return
    row = int(is_invalid.argmax())
    cell = format_excerpt(table.get_row(row)[column_index])
    cause = f"does not match the column's format, {pattern}" if pattern else "is not a valid time"
    raise table.create_row_error(
        row,
        f", column {table.names[column_index]!r}: {cell} {cause}. "
        "Correct the cell, or pass --time-format PATTERN.",
        code="invalid_cell",
        option="--time-format",
    )


def _assemble_timestamps(values_by_role: dict[str, np.ndarray]) -> ParsedTimes:
    """Combine the [rows] arrays, the coarsest first. A row with any NaN has no timestamp."""
    is_complete = ~np.any([np.isnan(values) for values in values_by_role.values()], axis=0)
    complete = {role: values[is_complete] for role, values in values_by_role.items()}
    is_invalid = np.zeros(len(is_complete), bool)
    coarsest_role = next(iter(complete))
    if coarsest_role == "year":
        total, is_invalid[is_complete] = date_fields.assemble_dates(complete)
    else:
        total = complete[coarsest_role]
        if "day" in complete:  # the date column has only the year and the month
            months = to_month_indices(total)
            total = total + (complete["day"] - 1) * DAY
            total, is_invalid[is_complete] = mask_invalid(total, to_month_indices(total) != months)
    total = total + complete.get("time", 0)
    for unit in ("hour", "minute", "second"):
        total = total + complete.get(unit, 0) * UNIT_MILLISECONDS[unit]
    timestamps = np.full(len(is_complete), np.nan)
    timestamps[is_complete] = np.round(total)
    return ParsedTimes(timestamps, is_invalid)


def _fill_coarsest_column(values_by_role: dict[str, np.ndarray]) -> ParsedTimes | None:
    """Fill in a year or a date that a report writes once for several rows.

    Returns:
        The timestamps after a forward or a backward fill, or None unless one of the two makes
        them strictly monotonic.
    """
    coarsest_role = next(iter(values_by_role))
    column = pd.Series(values_by_role[coarsest_role])
    for filled in (column.ffill().to_numpy(), column.bfill().to_numpy()):
        timestamps = _assemble_timestamps({**values_by_role, coarsest_role: filled})
        valid = timestamps.values[~np.isnan(timestamps.values)]
        if not np.isnan(filled).any() and is_monotonic(valid) and np.diff(valid).all():
            return timestamps
    return None
