"""The value of --step, such as day or 15min."""

from __future__ import annotations

import re
from argparse import ArgumentTypeError

from ...parsers.datetimes.units import MONTH, UNIT_MILLISECONDS, YEAR

_ABBREVIATIONS = dict(ms="millisecond", s="second", sec="second", min="minute", h="hour", d="day")
_UNITS = {**UNIT_MILLISECONDS, "quarter": 3 * MONTH}
_MAX_STEP_SIZE = 100 * YEAR


def parse_step_size(text: str) -> int:
    """Return the milliseconds in `text`. A month has the mean length, `MONTH`."""
    match = re.fullmatch(r"([1-9]\d*)? ?([a-z]+)", text.strip().lower())
    if match:
        unit = _UNITS.get(_ABBREVIATIONS.get(match[2], re.sub("s$", "", match[2])), 0)
        step_size = int(match[1] or 1) * unit
        if 0 < step_size <= _MAX_STEP_SIZE:
            return step_size
    raise ArgumentTypeError(
        f"{text!r} is not a step such as 30s, 15min, hour, day, week, month, quarter or year"
    )


def validate_step(text: str) -> str:
    """Return `text` if `parse_step_size` accepts it. This is the argparse type of --step."""
    parse_step_size(text)
    return text
