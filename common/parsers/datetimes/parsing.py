"""Parsing texts into timestamps with a known pattern, through pandas."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import compress
from typing import NamedTuple, Sequence

import numpy as np
import pandas as pd

from ...errors import UserError
from .. import cells
from . import numeric
from .normalization import normalize_datetime_text
from .patterns import get_required_length
from .units import (
    DAY,
    HOUR,
    MINUTE,
    SECOND,
    ParsedTimes,
    add_months,
    mask_invalid,
    to_month_indices,
)

TIME_OF_DAY = "time-of-day"  # the pattern of texts that have no date

_TIME_START = re.compile(r"(?:[上下]午 ?)?(?<![\d:])\d\d?[:：]\d\d")
_TIME_AND_REMAINDER = re.compile(r"(\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: [ap]m)?)(.*)")
# It follows the time directly, so the -2024 of "10:30 05-03-2024" is none.
_UTC_OFFSET = re.compile(r"(?i):\d\d(?:[.,]\d+)?[ a-z]*([-+])(\d\d?):?(\d\d)?(?![\d/.-])")
# Four digits, at the start or the end of a number, that may be a year outside pandas' range.
_DISTANT_YEAR = r"(?:0\d{3}|1[0-5]\d\d|16[0-7]\d|22[6-9]\d|2[3-9]\d\d|[3-9]\d{3})"
_HAS_DISTANT_YEAR = re.compile(rf"(?<!\d){_DISTANT_YEAR}|{_DISTANT_YEAR}(?!\d)")
_TIME_PATTERNS = ["%H:%M:%S", "%H:%M", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p", "%I:%M:%S.%f %p"]
_STRPTIME_DEFAULT_DATE = -2_208_988_800_000  # 1900-01-01
_NON_ISO_PREFIX = "|"  # pandas is lenient with a pattern that starts like ISO 8601


class DateTimeSplit(NamedTuple):
    """Texts split into a date and a time of day, so that each distinct part is parsed once."""

    dates: list[str]  # distinct
    date_indices: np.ndarray  # [texts], into `dates`
    time_offsets: np.ndarray  # [texts], milliseconds since midnight; 0 if absent, NaN if invalid
    has_time: np.ndarray  # [texts]


class DatetimeParser:
    """Parses the same texts with any number of patterns, sharing the work between them.

    Args:
        texts: The distinct texts of a column.
        as_utc: Whether to subtract UTC offsets. Otherwise they are ignored.
    """

    def __init__(self, texts: Sequence[str], as_utc: bool = False) -> None:
        self._texts = texts
        self._as_utc = as_utc
        self._split: DateTimeSplit | None = None

    @property
    def split(self) -> DateTimeSplit:
        self._split = self._split or _split_date_and_time(self._texts, self._as_utc)
        return self._split

    def parse(self, pattern: str) -> np.ndarray:
        """Return the timestamps for `pattern`, [texts], with NaN for missing and invalid texts."""
        return self.parse_with_mask(pattern).values

    def parse_with_mask(self, pattern: str) -> ParsedTimes:
        """Parse every text with `pattern`.

        Args:
            pattern: A strptime pattern, TIME_OF_DAY, or one of `numeric.FORMATS`. If a strptime
                pattern has no hour, the texts may also have a time of day in any common notation.
        """
        if pattern in numeric.FORMATS:
            return numeric.convert_to_timestamps(parse_plain_numbers(self._texts), pattern)
        if re.search("%[HIXc]", pattern):
            return _parse_with_normalization(self._texts, pattern)
        dates, date_indices, time_offsets, has_time = self.split
        lacks_date = np.array([cells.is_missing(date) for date in dates])[date_indices]
        if pattern == TIME_OF_DAY:
            midnights = np.where(has_time, 0, np.nan)
            is_invalid = ~lacks_date
        else:
            parsed_dates = _parse_with_normalization(dates, pattern)
            midnights = parsed_dates.values[date_indices]
            is_invalid = parsed_dates.is_invalid[date_indices] | (lacks_date & has_time)
        return mask_invalid(midnights + time_offsets, is_invalid | np.isnan(time_offsets))


def _split_date_and_time(texts: Sequence[str], as_utc: bool) -> DateTimeSplit:
    time_starts = _find_time_starts(texts)
    prefixes = [text[:start] for text, start in zip(texts, time_starts)]
    suffix_indices, suffixes = _factorize([text[start:] for text, start in zip(texts, time_starts)])
    time_offsets, remainders = _parse_leading_times(suffixes)
    if as_utc:
        time_offsets -= [_parse_utc_offset(suffix) for suffix in suffixes]
    if any(remainders):  # the year, or the whole date, follows the time
        prefixes = [prefix + remainders[index] for prefix, index in zip(prefixes, suffix_indices)]
    date_indices, dates = _factorize(prefixes)
    has_time = np.array([bool(suffix) for suffix in suffixes])
    return DateTimeSplit(
        dates, date_indices, time_offsets[suffix_indices], has_time[suffix_indices]
    )


def _find_time_starts(texts: Sequence[str]) -> list[int]:
    """Return the index at which each text's time of day starts, or its length if it has none."""

    def find_start(text: str) -> int:
        match = _TIME_START.search(text)
        return match.start() if match else len(text)

    are_aligned = len(set(map(len, texts))) == len({text.find(":") for text in texts}) == 1
    if are_aligned and len(set(map(find_start, texts[:: len(texts) // 1000 + 1]))) == 1:
        return [find_start(texts[0])] * len(texts)  # the common case; 5 times faster
    return list(map(find_start, texts))


def _factorize(texts: list[str]) -> tuple[np.ndarray, list[str]]:
    indices, distinct_texts = pd.factorize(np.array(texts, object))
    return indices, distinct_texts.tolist()


def parse_plain_numbers(texts: Sequence[str]) -> np.ndarray:
    """Parse `texts` as `cells.parse_numbers` does, with a point or a comma as decimal separator."""
    return cells.parse_numbers([text.replace(",", ".") for text in texts], "point")


def _parse_with_normalization(texts: Sequence[str], pattern: str) -> ParsedTimes:
    """Parse `texts` as they are, then retry the failures with text and `pattern` normalized."""
    timestamps = _parse_strptime(texts, re.sub(" ?%[zZ]", "", pattern))
    failed_indices = np.flatnonzero(np.isnan(timestamps)).tolist()
    if not failed_indices:
        return ParsedTimes(timestamps, np.zeros(len(texts), bool))
    normalized_pattern = re.sub(r"%[aAzZ]|[, ]", " ", pattern.replace("%B", "%b"))
    timestamps[failed_indices] = _parse_strptime(
        [normalize_datetime_text(texts[index]) for index in failed_indices],
        " ".join(normalized_pattern.split()),
    )
    is_invalid = np.isnan(timestamps)
    missing_indices = [index for index in failed_indices if cells.is_missing(texts[index])]
    timestamps[missing_indices] = np.nan
    is_invalid[missing_indices] = False
    return ParsedTimes(timestamps, is_invalid)


def _parse_strptime(texts: Sequence[str], pattern: str) -> np.ndarray:
    """Return the timestamps of `texts`, with NaN where `pattern` does not match.

    This extends strptime: %q is a quarter, and an ISO week without a weekday is its Monday.
    """
    required_length = get_required_length(pattern)
    suffix, suffix_pattern = ("|1", "|%u") if "%V" in pattern and "%u" not in pattern else ("", "")
    full_texts = [
        _NON_ISO_PREFIX + text + suffix if required_length in (None, len(text)) else None
        for text in texts
    ]
    full_pattern = _NON_ISO_PREFIX + pattern.replace("%q", "%m") + suffix_pattern
    try:
        datetimes = pd.to_datetime(
            pd.Series(full_texts, dtype=object), "coerce", format=full_pattern
        )
    except (ValueError, re.error) as error:
        raise UserError(
            f"--time-format {pattern!r} is not a valid strptime pattern: {error}.",
            code="invalid_time_format",
            option="--time-format",
        ) from None
    is_match = datetimes.notna().to_numpy()
    timestamps = np.full(len(texts), np.nan)
    timestamps[is_match] = datetimes[is_match].to_numpy().astype("datetime64[ms]").astype(np.int64)
    if re.search("%[YG]", pattern):  # pandas counts nanoseconds, so it covers only 1677 to 2262
        for index in np.flatnonzero(~is_match).tolist():
            text = full_texts[index]
            if text and _HAS_DISTANT_YEAR.search(text):
                with suppress(ValueError):
                    elapsed = datetime.strptime(text, full_pattern) - datetime(1970, 1, 1)
                    timestamps[index], is_match[index] = elapsed // timedelta(milliseconds=1), True
    if "%q" in pattern:
        quarter_indices = to_month_indices(timestamps[is_match]) % 12  # %q was parsed as a month
        quarter_starts = add_months(timestamps[is_match], 2 * quarter_indices)
        timestamps[is_match] = np.where(quarter_indices < 4, quarter_starts, np.nan)
    return timestamps


def _parse_leading_times(texts: list[str]) -> tuple[np.ndarray, list[str]]:
    """Parse the time of day at the start of each text.

    Returns:
        Milliseconds since midnight, [texts], with 0 for an empty text and NaN for an invalid one;
        and the remainder of each text.
    """
    time_offsets = np.zeros(len(texts))
    remainders = [""] * len(texts)
    pending = {}  # index -> the text of a time that is not parsed yet
    for index, text in enumerate(texts):
        match = _TIME_AND_REMAINDER.fullmatch(text)
        if text and (not match or match[2]):
            match = _TIME_AND_REMAINDER.fullmatch(normalize_datetime_text(text))
        if match:
            pending[index], remainders[index] = match.groups()
        elif text:
            time_offsets[index] = np.nan
    for index, time_text in list(pending.items()):
        if re.fullmatch("24:00(:00)?", time_text):
            time_offsets[index] = DAY
            del pending[index]
    for pattern in _TIME_PATTERNS:
        if not pending:
            break
        indices = list(pending)
        timestamps = _parse_strptime(list(pending.values()), pattern)
        time_offsets[indices] = timestamps - _STRPTIME_DEFAULT_DATE
        pending = {index: pending[index] for index in compress(indices, np.isnan(timestamps))}
    return time_offsets, remainders


def _parse_utc_offset(text: str) -> int:
    """Return the UTC offset of the time in `text`, in milliseconds, or 0 if there is none."""
    match = _UTC_OFFSET.search(text)
    if not match:
        return 0
    magnitude = int(match[2]) * HOUR + int(match[3] or 0) * MINUTE
    return -magnitude if match[1] == "-" else magnitude


def parse_times_of_day(texts: Sequence[str]) -> ParsedTimes:
    """Parse a time-of-day column into milliseconds since midnight.

    Args:
        texts: Such as 13:30, 1:30 PM, 1 PM or 13.30.00; or only digits, such as 1330 or 13.
    """
    present_texts = [text for text in texts if not cells.is_missing(text)]
    if not present_texts or not all(text.isdecimal() for text in present_texts):
        return DatetimeParser([_insert_colons(text) for text in texts]).parse_with_mask(TIME_OF_DAY)
    hhmmss = parse_plain_numbers(texts)
    digit_count = max(map(len, present_texts))
    if digit_count <= 2:
        hhmmss = hhmmss * 10_000
    elif digit_count <= 4:
        hhmmss = hhmmss * 100
    hours, minutes, seconds = hhmmss // 10_000, hhmmss // 100 % 100, hhmmss % 100
    time_offsets = hours * HOUR + minutes * MINUTE + seconds * SECOND
    has_overflow = np.nan_to_num(np.maximum(minutes, seconds)) > 59
    return mask_invalid(time_offsets, has_overflow | (np.nan_to_num(time_offsets) > DAY))


def _insert_colons(text: str) -> str:
    """Rewrite a time such as 1 PM, 13h30 or 13.30.00 with colons."""
    text = re.sub(r"(?i)^(\d\d?) ?([ap]\.?m|时|点)", r"\1:00 \2", text)
    text = re.sub(r"^(\d\d?)[.h](\d\d)\b", r"\1:\2", text)
    text = re.sub(r"^(\d\d?:\d\d)\.(\d\d)$", r"\1:\2", text)
    return text.rstrip(" 时点")
