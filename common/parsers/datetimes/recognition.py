"""Detecting whether texts are datetimes, and which patterns are candidates for them."""

from __future__ import annotations

import re
from typing import Sequence

import numpy as np

from .. import cells
from ..names import normalize_name, split_name
from . import numeric
from .disambiguation import is_rare
from .normalization import normalize_datetime_text
from .parsing import TIME_OF_DAY, DatetimeParser, parse_plain_numbers
from .patterns import generate_patterns, get_required_length
from .units import ParsedTimes, to_years

_TIME_COLUMN_NAME = re.compile(
    r"(\w+ )*(date|datetime|timestamp|datum|fecha)( \w+)*|\w+ (at|on)|\w*(日期|时间戳?)"
    r"|((unix|epoch|open|close|start|end|event|local|utc) )?(time|zeit)( (utc|stamp|s|sec|ms))?"
    r"|created|updated|epoch|unix|(time )?period|ts|ds|dt|t|when|day"
    r"|(year ?)?(month|week)|yyyymm(dd)?|年?月份?"
)
# Layouts that are used only for dates, even if no pattern parses them.
_DATE_SHAPE = re.compile(
    r"(?<![\d.-])(\d\d?([-/.])\d\d?\2(\d\d){1,2}|[12]\d{3}([-/.])\d\d?\4\d\d?)(?![\d.-])"
    r"|^\d\d?\.?[ -](de )?[^\W\d]{3,10}\.?[ -](de )?[12]\d{3}\b|\d年\d+月|\d月\d+日"
)
_COMPACT_DATE = re.compile(r"(19|20)\d{6}(\d\d){0,3}")
_MAX_TEXT_LENGTH = 60
_MAX_SHAPE_COUNT = 3
_MODERN_YEARS, _HISTORICAL_YEARS, _ALL_YEARS = (1678, 2261), (1000, 2500), (1, 9999)


def is_time_column_name(column_name: str) -> bool:
    """Return whether `column_name` suggests dates or timestamps, as "created_at" does."""
    return bool(_TIME_COLUMN_NAME.fullmatch(" ".join(split_name(column_name))))


def is_time_of_day_name(column_name: str) -> bool:
    """Return whether `column_name` suggests times of day, as "local time" does."""
    regex = "(local |utc )?(time|zeit)( of day| utc)?|hhmm|时间"
    return bool(re.fullmatch(regex, normalize_name(column_name)))


def is_mostly_numeric(texts: Sequence[str]) -> bool:
    """Return whether more than half of `texts` are numbers."""
    return sum(map(cells.is_number, texts)) > len(texts) / 2


def has_date_shape(texts: Sequence[str]) -> bool:
    """Return whether more than half of the non-missing `texts` are laid out as dates."""
    match_count = sum(
        len(text) <= _MAX_TEXT_LENGTH and bool(_DATE_SHAPE.match(text)) for text in texts
    )
    return match_count > len(texts) / 2


def detect_formats(texts: Sequence[str], column_name: str, is_named: bool = False) -> list[str]:
    """Return the candidate patterns of a column, or [] if it does not hold datetimes.

    Numbers count as datetimes only if they are compact dates such as 20241231, or if the column
    is known to hold times.

    Args:
        texts: A sample of the column's non-missing texts.
        column_name: The column's header.
        is_named: Whether the column is known to hold times, whatever `column_name` suggests.
    """
    if is_mostly_numeric(texts[:50]) and not (is_named or is_time_column_name(column_name)):
        if sum(bool(_COMPACT_DATE.fullmatch(text)) for text in texts) <= 0.9 * len(texts):
            return []
        patterns = find_best_patterns(texts, column_name)
        return [pattern for pattern in patterns if pattern.startswith("%Y%m%d")]
    return find_best_patterns(texts, column_name)


def find_best_patterns(texts: Sequence[str], column_name: str) -> list[str]:
    """Return the patterns that parse the most of the non-missing `texts`, if more than half."""
    plausible_texts = [
        text for text in texts if len(text) <= _MAX_TEXT_LENGTH and re.search(r"\d", text)
    ]
    if len(plausible_texts) <= len(texts) / 2:
        return []
    parser = DatetimeParser(plausible_texts)
    parsed_by_pattern = {
        pattern: parser.parse_with_mask(pattern)
        for pattern in _generate_candidates(parser.split.dates, column_name)
    }
    invalid_counts = _count_invalid_texts(parsed_by_pattern, len(texts))
    min_invalid_count = min(invalid_counts.values(), default=len(texts))
    # Some numbers match a date pattern by coincidence, so 90% of them must.
    if is_mostly_numeric(plausible_texts) and min_invalid_count > len(texts) / 10:
        numbers = parse_plain_numbers(plausible_texts)
        numbers = numbers[np.isfinite(numbers)]
        numeric_format = numeric.detect_numeric_format(numbers) if len(numbers) else None
        return [numeric_format] if numeric_format else []
    if min_invalid_count >= len(texts) / 2:
        return []
    return [pattern for pattern, count in invalid_counts.items() if count == min_invalid_count]


def _count_invalid_texts(
    parsed_by_pattern: dict[str, ParsedTimes], text_count: int
) -> dict[str, int]:
    """Count the texts that each pattern cannot parse, or to which it gives an implausible year.

    A distant year is plausible only if no pattern gives modern ones: 120105 is not May 1201.
    """

    def count(pattern: str, year_range: tuple[int, int]) -> int:
        timestamps, is_invalid = parsed_by_pattern[pattern]
        years = to_years(np.nan_to_num(timestamps))
        return int((is_invalid | (years < year_range[0]) | (years > year_range[1])).sum())

    counts = {pattern: count(pattern, _MODERN_YEARS) for pattern in parsed_by_pattern}
    if any(counts[pattern] <= text_count / 10 for pattern in counts if not is_rare(pattern)):
        return counts
    return {pattern: count(pattern, _get_year_range(pattern)) for pattern in parsed_by_pattern}


def _get_year_range(pattern: str) -> tuple[int, int]:
    """Return the years that `pattern` may give. Codes, counters and Unix times match some."""
    if get_required_length(pattern):
        return _HISTORICAL_YEARS if pattern.startswith("%Y%m") else _MODERN_YEARS
    if "%d" in pattern:
        return _ALL_YEARS
    return _MODERN_YEARS if pattern == "%Y" else _HISTORICAL_YEARS


def _generate_candidates(dates: list[str], column_name: str) -> list[str]:
    """Return the patterns for the most frequent shapes (digit and letter layouts) of `dates`."""
    dates_by_shape: dict[str, list[str]] = {}
    for date in map(normalize_datetime_text, dates):
        shape = re.sub(r"[a-z]{3}", "a", re.sub(r"(?<!\d)\d\d?(?!\d)", "0", date))
        dates_by_shape.setdefault(re.sub(r"\d", "0", shape), []).append(date)
    is_week_column = bool(re.search("(?i)week|周", column_name))
    patterns = []
    for group in sorted(dates_by_shape.values(), key=len, reverse=True)[:_MAX_SHAPE_COUNT]:
        if group[0]:
            # The shortest text excludes the most patterns: 1/2/24 cannot start with a year.
            patterns += generate_patterns(min(group, key=len), is_week_column)
        else:
            patterns.append(TIME_OF_DAY)
    if any(re.fullmatch(r"\d{4}\.\d", date) for date in dates):  # 1871.1 may be October
        patterns = [pattern for pattern in patterns if pattern != "%Y.%m"]
    if is_week_column and any("%V" in pattern for pattern in patterns):
        patterns = [pattern for pattern in patterns if "%V" in pattern or "%d" in pattern]
    return list(dict.fromkeys(patterns))
