"""Timestamps whose fields, such as the year and the month, are in separate columns."""

from __future__ import annotations

import re
from typing import NamedTuple, Sequence

import numpy as np

from ...parsers import cells
from ...parsers.datetimes.normalization import MONTH_NAMES, normalize_datetime_text
from ...parsers.datetimes.units import (
    DAY,
    WEEK,
    ParsedTimes,
    mask_invalid,
    to_month_indices,
    to_month_starts,
    to_years,
)
from ...parsers.names import split_name


class _DateField(NamedTuple):
    name_pattern: str  # matches the column's name, as lowercase words
    minimum: int
    maximum: int


_DATE_FIELDS = {
    "day of year": _DateField("doy|yday|day ?of ?year|julian day", 1, 366),
    "year": _DateField(r"(\w+ )?(year|yr|yyyy)|jahr|año|年份?|年度", 100, 9999),
    "quarter": _DateField(r"(\w+ )?(quarter|qtr)|quartal|季度?", 1, 4),
    "month": _DateField(
        r"(\w+ month|month|mo|mon|mnth|mm)( (no|num|number|name))?|monat|mes|月份?", 1, 12
    ),
    "week": _DateField(r"(\w+ )?(week|wk|kw) ?(no|nr|num|number|of year)?|周次?", 1, 53),
    "day": _DateField(r"(\w+ )?day|dd|dy|dom|(day|date) ?of ?(the )?month|tag|día|日", 1, 31),
    "hour": _DateField("hour|hr|hh|hour of day|hour ending|小?时", 0, 24),
    "minute": _DateField("minute|分钟?", 0, 59),
    "second": _DateField("second|秒", 0, 60),
}
MONTH_NUMBERS = {name[:3]: str(number) for number, name in enumerate(MONTH_NAMES, 1)}
_AFFIXED_INTEGER = re.compile(r"[^\d.,-]*(\d+)[^\d.,]*")  # Q1, week 12, 3月
_YEAR_SPAN = re.compile(r"\D{0,8}([12]\d{3}) ?[-/\u2013] ?((?:[12]\d)?\d\d)\D{0,8}")
_MIN_COUNTER_LENGTH = 10


def match_field_name(column_name: str) -> str | None:
    """Return the field that `column_name` denotes, such as "year" for "Yr", or None."""
    words = " ".join(split_name(column_name))
    for name, field in _DATE_FIELDS.items():
        if re.fullmatch(field.name_pattern, words):
            return name
    return None


def is_year_span(text: str) -> bool:
    """Return whether `text` is two consecutive years, as the season 2020/21 is."""
    match = _YEAR_SPAN.fullmatch(text)
    return match is not None and str(int(match[1]) + 1).endswith(match[2])


def is_descending(texts: Sequence[str]) -> bool:
    """Return whether `texts` count down by a fixed interval.

    Labels such as "2020 H2" count by their year, or else by their first number, and may repeat.
    """
    if len(texts) < _MIN_COUNTER_LENGTH:
        return False
    if all(map(cells.is_number, texts)):
        intervals = np.diff(parse_counter(texts).values)
        if np.isnan(intervals).any() or (intervals >= 0).any():
            return False
    else:
        matches = [re.search(r"[12]\d{3}", text) or re.search(r"\d{1,18}", text) for text in texts]
        intervals = np.diff([int(match[0]) for match in matches if match])
        intervals = intervals[intervals != 0]
        if not all(matches) or len(intervals) < 3:
            return False
    return bool(np.median(intervals) < 0 and np.mean(intervals == np.median(intervals)) > 0.8)


def parse_counter(texts: Sequence[str]) -> ParsedTimes:
    """Parse `texts` as numbers. An integer may have a prefix or a suffix, as in "week 12".

    The season 2020/21 is 2020.
    """
    if all(map(cells.is_number, texts[:100])):
        numerals = [text.replace(",", ".") for text in texts]
    else:
        matches = (
            (_YEAR_SPAN if is_year_span(text) else _AFFIXED_INTEGER).fullmatch(text)
            for text in texts
        )
        numerals = [match[1] if match else text for match, text in zip(matches, texts)]
    values = cells.parse_numbers(numerals, "point")
    return mask_invalid(values, np.isinf(values))


def parse_field(texts: Sequence[str], field_name: str) -> ParsedTimes:
    """Parse `texts` as integers in the range of `field_name`. A month may be given by its name."""
    if field_name == "month":
        texts = [
            MONTH_NUMBERS.get(normalize_datetime_text(text).rstrip("."), text) for text in texts
        ]
    elif field_name == "quarter":  # such as 第一季度
        texts = list(map(normalize_datetime_text, texts))
    values, is_invalid = parse_counter(texts)
    if field_name == "year":  # the calendar year of a month in 2020/21 is unknown
        is_invalid |= np.fromiter(map(is_year_span, texts), bool, len(texts))
    _, minimum, maximum = _DATE_FIELDS[field_name]
    filled = np.nan_to_num(values, nan=minimum)
    is_in_range = (filled >= minimum) & (filled <= maximum) & (filled % 1 == 0)
    return mask_invalid(values, is_invalid | ~is_in_range)


def assemble_dates(fields: dict[str, np.ndarray]) -> ParsedTimes:
    """Return the timestamps of midnight. A nonexistent date, such as 30 February, is invalid.

    Args:
        fields: [rows] arrays without NaN, by field name: "year", and any finer fields.
    """
    if "week" in fields:
        return _assemble_iso_weeks(fields["year"], fields["week"])
    months = 12 * (fields["year"] - 1970)
    if "day of year" in fields:
        dates = to_month_starts(months) + (fields["day of year"] - 1) * DAY
        return mask_invalid(dates, to_years(dates) != fields["year"])
    if "month" in fields:
        months = months + fields["month"] - 1
    elif "quarter" in fields:
        months = months + 3 * (fields["quarter"] - 1)
    dates = to_month_starts(months) + (fields.get("day", 1) - 1) * DAY
    return mask_invalid(dates, to_month_indices(dates) != months)


def _assemble_iso_weeks(years: np.ndarray, weeks: np.ndarray) -> ParsedTimes:
    """Return the Monday of each ISO week. Week 1 is the one that contains 4 January."""
    january_4 = to_month_starts(12 * (years - 1970)) + 3 * DAY
    weekday = (january_4 // DAY + 3) % 7  # 1 January 1970 was a Thursday
    mondays = january_4 - weekday * DAY + (weeks - 1) * WEEK
    return mask_invalid(mondays, to_years(mondays + 3 * DAY) != years)
