"""Parsing missing values and spreadsheet-formatted numbers: 1,234.5, 1.234,5, $12, (12), 5%."""

from __future__ import annotations

import math
import re
import unicodedata
from contextlib import suppress
from functools import lru_cache
from typing import Sequence

import numpy as np

# In lower case. These mean a missing value in any column.
MISSING = {"", "?", "na", "n/a", "#n/a", "nan", "null", "\\n"}
# In a column of numbers or times, so do these.
_MISSING_NUMERIC = MISSING | {"-", "--", "\u2013", "\u2014", ".", "..", "none"}
_MISSING_NUMERIC |= {"#null!", "#div/0!", "#value!", "#num!", "#ref!"}  # Excel's error values


def _compile_number_pattern(decimal_separator: str, group_separator: str) -> re.Pattern[str]:
    """Return a pattern whose groups are the sign, integer part, fraction and exponent."""
    separator = rf"[{group_separator} '\u2019]"
    integer = rf"[1-9]\d{{0,2}}(?:{separator}\d{{2,3}})*{separator}\d{{3}}|\d*"
    return re.compile(rf"([-+]?)({integer})(?:[{decimal_separator}](\d*))?([eE][-+]?\d+)?")


_NUMBER_PATTERNS = {
    "point": _compile_number_pattern(".", ","),
    "comma": _compile_number_pattern(",", "."),
}
_CURRENCY_SYMBOL = re.compile(r"\s*[$€£¥₹]\s*")
_NON_FLOAT_CHARACTER = re.compile(r"[^-+0-9.eE\0]")


def parse_number(cell: str, decimal: str) -> float:
    """Return the value of `cell`: NaN if it is missing, and infinity if it is invalid.

    `decimal` is the decimal separator: "point" or "comma".
    """
    text = unicodedata.normalize("NFKC", cell).replace("\u2212", "-")
    text, symbol_count = _CURRENCY_SYMBOL.subn("", text)
    if text.lower() in _MISSING_NUMERIC:
        return 0.0 if symbol_count and text == "-" else math.nan  # "$ -" is an accounting zero
    factor = 1.0
    if text[0] == "(" and text[-1] == ")":
        text, factor = text[1:-1], -1.0
    if text.endswith("%"):
        text, factor = text[:-1].rstrip(), factor / 100
    match = _NUMBER_PATTERNS[decimal].fullmatch(text)
    if not match or not (match[2] or match[3]):
        return math.inf
    integer_digits = re.sub(r"\D", "", match[2])
    return factor * float(f"{match[1]}{integer_digits}.{match[3] or 0}{match[4] or ''}")


def is_missing(cell: str) -> bool:
    """Return whether `cell` denotes a missing value in a column of numbers or times."""
    return cell.lower() in _MISSING_NUMERIC


@lru_cache(maxsize=10_000)
def is_number(cell: str) -> bool:
    """Return whether `cell` is missing, or is a number with either decimal separator."""
    return not all(math.isinf(parse_number(cell, decimal)) for decimal in _NUMBER_PATTERNS)


def parse_numbers(cells: Sequence[str], decimal: str) -> np.ndarray:
    """Apply `parse_number` with the separator `decimal` to `cells`. Return float64 [len(cells)]."""
    joined = "\0".join(["", *cells, ""]).replace("\0NA\0", "\0\0").replace("\0?\0", "\0\0")
    if decimal == "comma":
        joined = joined.replace(".", "?").replace(",", ".")
    if not _NON_FLOAT_CHARACTER.search(joined):  # the common case, ten times as fast
        with suppress(ValueError):
            return np.array([float(cell or "nan") for cell in joined.split("\0")[1:-1]], float)
    return np.array([parse_number(cell, decimal) for cell in cells], float)
