"""Recognizing a date field by its values, in a column whose name does not denote one."""

from __future__ import annotations

from dataclasses import replace
from typing import Collection, Sequence

import numpy as np
import pandas as pd

from ...parsers import datetimes
from ...parsers.datetimes import TimeFormat
from ...parsers.datetimes.parsing import parse_times_of_day
from ...parsers.datetimes.units import DAY, to_month_indices, to_month_starts
from ...parsers.tables import Table
from . import date_fields
from .time_axis import TimeAxis
from .timestamps import parse_timestamps

_FIELD_BY_MAXIMUM = {4: "quarter", 12: "month", 52: "week", 53: "week"}  # of a year's parts
_FIELD_BY_MAXIMUM.update({365: "day of year", 366: "day of year"})


def find_day_column(
    table: Table,
    axis: TimeAxis,
    column_indices: Sequence[int],
    override: TimeFormat,
    is_observed: np.ndarray,
) -> int | None:
    """Return the index of a column with the day of the month, if `axis` gives only the month.

    Unlike the ids of 31 shops, it has no 31 in April. Unlike a count of rainy days, it is uniform.

    Args:
        table: The training table.
        axis: Its time columns.
        column_indices: The candidates.
        override: The format from the command line.
        is_observed: A [rows] mask. A form may have an empty row for 30 February.
    """
    if set(axis.columns) not in ({"year", "month"}, {"date"}) or not is_observed.any():
        return None
    for index in column_indices:
        if (
            table.get_float_values(index) is not None
            or not 20 <= len(table.factorize(index)[0]) <= 32
        ):
            continue
        texts, codes = table.factorize(index)
        days = date_fields.parse_field(texts, "day").values[codes][is_observed]
        if days.max() != 31:  # or it is NaN
            continue
        starts = parse_timestamps(table, replace(axis), override, is_observed, fit_format=True)
        starts = starts[is_observed]
        months, dates = to_month_indices(starts), starts + (days - 1) * DAY
        if (to_month_starts(months) != starts).any() or (to_month_indices(dates) != months).any():
            continue
        counts = np.bincount(days.astype(int))[1:29]
        is_uniform = pd.Index(dates).is_unique or counts.min() >= 0.6 * counts.max()
        if is_uniform and len(np.unique(dates)) >= 10 * len(np.unique(months)):
            return index
    return None


def infer_next_field(
    table: Table, column_index: int, roles: Collection[str], is_last: bool
) -> str | None:
    """Return the role in which a column of --time refines the coarser `roles`, or None.

    `is_last` says that it is the last column. One between a year and a day is the month.
    """
    texts = table.factorize(column_index)[0]

    def get_maximum(field_name: str) -> float:
        """Return the column's largest value, or -1 unless every cell is in the field's range."""
        values, is_invalid = date_fields.parse_field(texts, field_name)
        return -1 if is_invalid.any() else np.nan_to_num(values).max()

    if "hour" in roles:
        field = "second" if "minute" in roles else "minute"
        return field if get_maximum(field) >= 30 else None
    if {"date", "day", "day of year"}.intersection(roles):
        if get_maximum("hour") >= 12:
            return "hour"
        sample = datetimes.sample_distinct_texts(table, column_index)
        is_hhmm = max(map(len, sample), default=0) > 2
        return "time" if is_hhmm and not parse_times_of_day(sample).is_invalid.any() else None
    if "month" in roles:
        return "day" if get_maximum("day") > 0 else None
    if "year" in roles and not is_last and get_maximum("month") > 0:
        return "month"
    if "year" in roles:
        return _FIELD_BY_MAXIMUM.get(int(max(get_maximum("month"), get_maximum("day of year"))))
    return None
