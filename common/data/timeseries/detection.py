"""Detecting the time columns of a table.

A column's role is "date", "time", `COUNTER`, or the name of a date field such as "month".
"""

from __future__ import annotations

import re
from typing import Sequence

import numpy as np
import pandas as pd

from ...errors import UserError
from ...parsers import datetimes
from ...parsers.datetimes import TimeFormat, numeric, recognition
from ...parsers.datetimes.normalization import normalize_datetime_text
from ...parsers.datetimes.parsing import (
    TIME_OF_DAY,
    DatetimeParser,
    parse_plain_numbers,
    parse_times_of_day,
)
from ...parsers.datetimes.units import YEAR, is_monotonic
from ...parsers.names import format_excerpt, format_list, split_name
from ...parsers.tables import Table
from . import date_fields, field_inference
from .time_axis import COUNTER, TimeAxis

ROW_ORDER = "rows"  # the value of --time that makes each row one step

_UNUSABLE = "unusable"  # the role of a column that resembles a time but cannot be parsed as one
_SEASON = "season"  # the role of years such as 2020/21, which serve as a counter
_INTRADAY_FIELDS = ["hour", "minute", "second"]
_INTRAYEAR_FIELD_SETS = [["month", "day"], ["day of year"], ["week"], ["month"], ["quarter"], []]
# Without a time-like name, numbers count as timestamps only from 1700 (Unix time: 2001) to 2100.
_MIN_TIMESTAMP, _MIN_UNIX_TIMESTAMP, _MAX_TIMESTAMP = -271 * YEAR, 31 * YEAR, 130 * YEAR
_REMEDY = (
    f"Pass --time COLUMN, --time-format PATTERN, or --time {ROW_ORDER} if the oldest row is first."
)


def detect_time_axis(
    table: Table, column_indices: Sequence[int], override: TimeFormat, is_observed: np.ndarray
) -> TimeAxis:
    """Select the time columns: a date or a year, and the columns that refine it.

    The fallbacks are a numeric timestamp, a counter, and no column at all.

    Args:
        table: The training table.
        column_indices: The candidate columns.
        override: The format from the command line.
        is_observed: A [rows] mask of the rows that have a target.

    Returns:
        A time axis with only `columns` set.
    """
    roles = _infer_roles(table, column_indices, override, is_explicit=False)
    date_indices = [index for index, role in roles.items() if role == "date"]
    index_by_role: dict[str, int] = {}
    for index, role in roles.items():
        if role not in (None, "date", _UNUSABLE):
            index_by_role.setdefault(str(role), index)

    if date_indices:
        selected = _select_date_column(table, date_indices, index_by_role)
    else:
        selected = (
            _select_date_fields(index_by_role)
            or _select_numeric_timestamp(table, column_indices)
            or _select_counter(table, index_by_role, is_explicit=False)
        )
    if not selected:
        _validate_row_order(table, roles)
    axis = _create_axis(table, selected)
    day_index = field_inference.find_day_column(table, axis, column_indices, override, is_observed)
    if day_index is None:
        return axis
    intraday = _select_intraday_columns(index_by_role)
    return _create_axis(table, {**selected, "day": day_index, **intraday})


def resolve_time_columns(
    table: Table, column_indices: Sequence[int], override: TimeFormat, is_observed: np.ndarray
) -> TimeAxis:
    """Assign a role to each column of --time, or raise. The rest is as in `detect_time_axis`."""
    roles = _infer_roles(table, column_indices, override, is_explicit=True)
    if len(roles) == 1:
        [(index, role)] = roles.items()
        selected = {str(role): index}
        if role not in ("date", "year"):
            counter = {} if role in (None, _UNUSABLE) else selected
            selected = _select_numeric_timestamp(table, [index]) or _select_counter(
                table, counter, is_explicit=True
            )
        if not selected:
            raise _create_unusable_error(table, [index])
        return _create_axis(table, selected)

    index_by_role: dict[str, int] = {}
    for index, role in roles.items():
        sample = datetimes.sample_distinct_texts(table, index)
        if role in ("date", COUNTER) and all(re.fullmatch(r"[12]\d{3}", text) for text in sample):
            role = "year"
        if role not in (None, COUNTER, _UNUSABLE):
            index_by_role.setdefault(str(role), index)
    for index in [index for index in roles if index not in index_by_role.values()]:
        axis = _create_axis(table, index_by_role)
        is_day = field_inference.find_day_column(table, axis, [index], override, is_observed)
        role = field_inference.infer_next_field(
            table, index, index_by_role, index == column_indices[-1]
        )
        index_by_role.setdefault("day" if is_day is not None else role or _UNUSABLE, index)
    selected = _select_date_fields(index_by_role)
    if "date" in index_by_role:
        selected = {"date": index_by_role["date"]}
        axis = _create_axis(table, selected)
        days = [index_by_role["day"]] if "day" in index_by_role else []
        if field_inference.find_day_column(table, axis, days, override, is_observed) is not None:
            selected["day"] = days[0]
        if not _has_time_of_day(table, selected["date"]):
            selected.update(_select_intraday_columns(index_by_role))
    unused = [table.names[index] for index in roles if index not in selected.values()]
    if unused:
        raise UserError(
            f"{table.path}: {format_list(unused)} of --time cannot be part of the timestamp. "
            "Name a date or a year, and only the finer fields that refine it.",
            code="unusable_time_column",
            path=table.path,
            option="--time",
        )
    return _create_axis(table, selected)


def _create_axis(table: Table, index_by_role: dict[str, int]) -> TimeAxis:
    return TimeAxis({role: table.names[index] for role, index in index_by_role.items()})


def _infer_roles(
    table: Table, column_indices: Sequence[int], override: TimeFormat, is_explicit: bool
) -> dict[int, str | None]:
    roles = {}
    for index in column_indices:
        sample = datetimes.sample_distinct_texts(table, index)
        name = table.names[index]
        roles[index] = _infer_role(name, sample, override, is_explicit) if sample else None
    return roles


def _infer_role(
    name: str, sample: list[str], override: TimeFormat, is_explicit: bool
) -> str | None:
    """Return the role of the column `name`, given a `sample` of its distinct cells, or None."""
    field = date_fields.match_field_name(name)
    has_time_name = is_explicit or recognition.is_time_column_name(name)
    if override.pattern and datetimes.matches_pattern(sample, override.pattern):
        return "date"
    if len(sample) > 1 and all(map(date_fields.is_year_span, sample)):
        return _SEASON
    if field and _is_mostly_valid(date_fields.parse_field(sample, field).values):
        return field
    has_time_of_day_name = field == "hour" or recognition.is_time_of_day_name(name)
    is_time_of_day = has_time_of_day_name and _is_mostly_valid(parse_times_of_day(sample).values)
    if is_time_of_day and not recognition.is_mostly_numeric(sample):  # plain digits may be years
        return "time"
    formats = recognition.detect_formats(sample, name, has_time_name or field == "year")
    if formats == [TIME_OF_DAY]:
        return "time"
    if formats or recognition.has_date_shape(sample):
        return "date"
    if has_time_name or (field and len(split_name(name)) == 1):
        if is_time_of_day:
            return "time"
        return COUNTER if _is_mostly_valid(date_fields.parse_counter(sample).values) else _UNUSABLE
    # Normalization removes the name of a weekday, and abbreviates that of a month.
    has_calendar_names = all(
        not text or text in date_fields.MONTH_NUMBERS
        for text in map(normalize_datetime_text, sample[:20])
    )
    return _UNUSABLE if has_calendar_names and len(sample) > 2 else None


def _is_mostly_valid(values: np.ndarray) -> bool:
    return bool(np.mean(~np.isnan(values)) > 0.9)


def _select_date_column(
    table: Table, date_indices: list[int], index_by_role: dict[str, int]
) -> dict[str, int]:
    """Select the date column with the most distinct values, and its time of day if it needs one."""
    date_index = date_indices[0]
    if len(date_indices) > 1:
        date_index = max(date_indices, key=lambda index: len(table.factorize(index)[0]))
    selected = {"date": date_index}
    if _has_time_of_day(table, date_index):
        return selected
    if not index_by_role or len(table.factorize(date_index)[0]) == len(table.rows):
        return selected
    return {**selected, **_select_intraday_columns(index_by_role)}


def _has_time_of_day(table: Table, date_index: int) -> bool:
    """A constant time of day is no information: Excel appends 00:00 to every date."""
    sample = datetimes.sample_distinct_texts(table, date_index)
    return len(pd.unique(DatetimeParser(sample).split.time_offsets)) > 1


def _select_intraday_columns(index_by_role: dict[str, int]) -> dict[str, int]:
    if "time" in index_by_role:
        return {"time": index_by_role["time"]}
    selected = {}
    for field in _INTRADAY_FIELDS:
        if field not in index_by_role:
            break
        selected[field] = index_by_role[field]
    return selected


def _select_date_fields(index_by_role: dict[str, int]) -> dict[str, int]:
    """Select a year column and the columns that refine it."""
    if "year" not in index_by_role:
        return {}
    if COUNTER in index_by_role and len(index_by_role) == 2:
        return {}  # such as a year with periods 1 to 13, which fit no calendar
    fields = next(fields for fields in _INTRAYEAR_FIELD_SETS if set(fields) <= set(index_by_role))
    selected = {field: index_by_role[field] for field in ["year", *fields]}
    has_days = "day" in selected or "day of year" in selected
    return {**selected, **_select_intraday_columns(index_by_role)} if has_days else selected


def _select_numeric_timestamp(table: Table, column_indices: Sequence[int]) -> dict[str, int]:
    """Select a numeric column of any name that has regular timestamps or sorted Unix times."""
    for index in column_indices:
        sample = datetimes.sample_distinct_texts(table, index)
        if not _may_be_numeric_timestamp(table, index, sample):
            continue
        for pattern in recognition.find_best_patterns(sample, ""):
            timestamps = DatetimeParser(table.factorize(index)[0]).parse(pattern)
            timestamps = timestamps[~np.isnan(timestamps)]
            intervals = np.diff(np.unique(timestamps))
            is_unix = pattern in numeric.UNIX_UNITS
            minimum = _MIN_UNIX_TIMESTAMP if is_unix else _MIN_TIMESTAMP
            if len(intervals) < 2:
                continue
            if timestamps.min() < minimum or timestamps.max() > _MAX_TIMESTAMP:
                continue
            is_regular = np.mean(np.abs(intervals / np.median(intervals) - 1) < 0.12) > 0.6
            is_dense = is_regular and len(timestamps) > len(table.rows) / 2
            if is_monotonic(timestamps) and (is_regular or is_unix):
                return {"date": index}
            if is_dense and (is_unix or intervals.max() < 4 * intervals.min()):
                return {"date": index}
    return {}


def _may_be_numeric_timestamp(table: Table, column_index: int, sample: list[str]) -> bool:
    """Return whether the column's numbers are long, and sorted or evenly spaced.

    Trying the patterns costs a hundred times more, and a table may have thousands of columns.
    """
    if not recognition.is_mostly_numeric(sample[:50]) or min(map(len, sample)) < 4:
        return False
    numbers = parse_plain_numbers(table.factorize(column_index)[0])
    numbers = numbers[np.isfinite(numbers)]
    intervals = np.diff(np.unique(numbers))
    if len(intervals) < 2:
        return False
    return (
        is_monotonic(numbers) or np.mean(np.abs(intervals / np.median(intervals) - 1) < 0.12) > 0.4
    )


def _select_counter(
    table: Table, index_by_role: dict[str, int], is_explicit: bool
) -> dict[str, int]:
    """Select a column that numbers the steps. A cyclic one, such as the hour, gives no order."""
    for role, index in index_by_role.items():
        texts, codes = table.factorize(index)
        counts = date_fields.parse_counter(texts).values
        if not _is_mostly_valid(counts):
            continue
        intervals = np.diff(np.unique(counts[~np.isnan(counts)]))
        if not len(intervals):
            continue
        is_regular = np.mean(np.isclose(intervals, np.median(intervals), rtol=0.05)) > 0.5
        is_mostly_unique = len(texts) > 0.9 * len(codes)
        is_only_season = role == _SEASON and len(index_by_role) == 1  # no month refines it
        if is_regular and (role == COUNTER or is_only_season or is_mostly_unique or is_explicit):
            return {COUNTER: index}
    return {}


def _validate_row_order(table: Table, roles: dict[int, str | None]) -> None:
    """Raise if a column suggests that the rows are not in chronological order."""
    for index, role in roles.items():
        first_cells = [str(cell) for cell in table.rows[index].iloc[:50].tolist()]
        if not role and date_fields.is_descending(first_cells):
            raise UserError(
                f"{table.path}, column {table.names[index]!r} is a descending counter, so the "
                f"newest row may be first.\n{_REMEDY}",
                code="descending_counter",
                path=table.path,
                option="--time",
            )
    time_like_indices = [index for index, role in roles.items() if role]
    if time_like_indices:
        raise _create_unusable_error(table, time_like_indices)


def _create_unusable_error(table: Table, column_indices: list[int]) -> UserError:
    names = format_list([table.names[index] for index in column_indices])
    example, *_ = datetimes.sample_distinct_texts(table, column_indices[0]) or [""]
    return table.create_row_error(
        0,
        f": {format_excerpt(example)} in {names} resembles a time, but the rows "
        f"cannot be sorted by it.\n{_REMEDY}",
        code="unusable_time_column",
        option="--time",
    )
