"""Recognizing a header that has a column for each period, such as 1960, 1961, ..."""

from __future__ import annotations

import re
from collections import Counter
from typing import Dict, NamedTuple, Sequence

import numpy as np

from ...parsers import cells, datetimes
from ...parsers.datetimes import numeric, recognition
from ...parsers.datetimes.parsing import TIME_OF_DAY, DatetimeParser
from ...parsers.datetimes.units import is_monotonic
from . import date_fields
from .time_axis import COUNTER

_MIN_PERIODS = 4
_MIN_YEAR, _MAX_YEAR = 1500, 2200
_MAX_YEARS_PER_STEP = 10
# R's prefix X, and a trailing note: "1960 [YR1960]", "2023 (p)", "2023*", "2023e".
_ANNOTATION = re.compile(r"^X(?=\d)|\s*(\[[^\]]*\]|\(\D*\)|\*+|(?<=\d{4}) ?[ep])$")
_AFFIXED_NUMBER = re.compile(r"(\D*)(\d{1,18})(?:\.0)?(\D*)")

Labels = Dict[int, str]  # by column index


class PeriodHeader(NamedTuple):
    """The step columns of a wide table, and how to parse their labels."""

    labels: Labels
    role: str  # as in `TimeAxis.columns`
    name: str = "the header"


def detect_period_header(names: Sequence[str], time_format: str | None) -> PeriodHeader | None:
    """Return the `names` that are years, dates or seasons, or None if too few are.

    `time_format` is the value of --time-format, or a run's pattern.
    """
    labels = {
        index: _ANNOTATION.sub("", name)
        for index, name in enumerate(names)
        if re.search(r"\d", name)
    }
    if len(labels) < _MIN_PERIODS:
        return None
    seasons = {index: text for index, text in labels.items() if date_fields.is_year_span(text)}
    candidates = [  # the first wins a tie: 2001/02 is a month too
        PeriodHeader(seasons, COUNTER, "season"),
        PeriodHeader(_select_years(labels), "year"),
        PeriodHeader(_select_dates(labels, time_format), "date"),
    ]
    header = max(candidates, key=lambda candidate: len(candidate.labels))
    return header if len(set(header.labels.values())) >= _MIN_PERIODS else None


def select_numbered_names(names: Sequence[str]) -> dict[int, int]:
    """Return the numbers, by index, of the largest group of `names` such as V1, V2, V3."""
    matches = {index: _AFFIXED_NUMBER.fullmatch(name) for index, name in enumerate(names)}
    affixes = Counter(match.group(1, 3) for match in matches.values() if match)
    [(modal_affixes, _)] = affixes.most_common(1) or [(("", ""), 0)]
    return {
        index: int(match[2])
        for index, match in matches.items()
        if match and match.group(1, 3) == modal_affixes
    }


def _select_years(labels: Labels) -> Labels:
    """Select labels such as 1960, Y1960 or 1960年, if they are sorted and mostly evenly spaced."""
    numbers = select_numbered_names(list(labels.values()))
    years = np.array(list(numbers.values()))
    if len(years) < _MIN_PERIODS or years.min() < _MIN_YEAR or years.max() > _MAX_YEAR:
        return {}
    intervals = np.abs(np.diff(years))
    is_regular = np.mean(intervals == np.median(intervals)) >= 0.5
    if not (is_monotonic(years) and is_regular and np.median(intervals) <= _MAX_YEARS_PER_STEP):
        return {}
    column_indices = list(labels)
    return {column_indices[position]: str(year) for position, year in numbers.items()}


def _select_dates(labels: Labels, time_format: str | None) -> Labels:
    texts = list(labels.values())
    sample = texts[:: len(texts) // 300 + 1]
    if time_format and datetimes.matches_pattern(sample, time_format):
        patterns = [time_format]
    else:
        patterns = recognition.find_best_patterns(sample, "")
    if not patterns or patterns[0] in (TIME_OF_DAY, "%Y", *numeric.FORMATS):
        return {}
    timestamps = DatetimeParser(texts).parse(patterns[0])
    if all(map(cells.is_number, sample)) and not is_monotonic(timestamps):
        return {}  # observations, of which some resemble 202401
    return {index: labels[index] for index, time in zip(labels, timestamps) if not np.isnan(time)}
