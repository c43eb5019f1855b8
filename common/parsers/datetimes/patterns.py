"""Generating the strptime patterns that a datetime text could follow.

A field is a strptime directive's letter. q is the quarter, which strptime lacks.
"""

from __future__ import annotations

import re

from .normalization import MONTH_ABBREVIATIONS

_DATE_ORDERS = ["Ymd", "dmY", "mdY", "dmy", "mdy", "ymd"]
_FIELD_ORDERS = [date + time for date in _DATE_ORDERS for time in ("", "H", "HM", "HMS")]
_FIELD_ORDERS += ["Y", "Ym", "mY", "my", "ym", "Yj", "Yq", "qY", "qy", "yq", "GV", "VG", "GVu"]
_FIELD_WIDTHS = dict(Y=4, G=4, j=3, q=1, u=1)  # in digits; every other field has 2
_TIME_FIELDS = "HMS"
_FIXED_WIDTH_FIELDS = "YGyj"
_QUARTER_WORDS = {"q", "qtr", "quarter", "季度", "季"}
_WEEK_WORDS = {"w", "wk", "week", "cw", "kw", "周"}
_OTHER_WORDS = {"t", "z", "m", "utc", "年第", "第"}
# The fields that each Chinese, Japanese or Korean unit suffix may follow. So does h:
# 13h30 is a time, and 2024 H1 is not January.
_FIELDS_BY_SUFFIX = {
    "年": "YGy", "月": "mb", "日": "d", "号": "d", "년": "Yy", "월": "m", "일": "d",
    "时": "H", "時": "H", "点": "H", "分": "M", "秒": "S", "h": "HM",
}  # fmt: skip


def generate_patterns(text: str, allow_unmarked_weeks: bool = False) -> list[str]:
    """Return the patterns that match the layout of `text`, regardless of its numbers' values.

    Args:
        text: A normalized datetime text.
        allow_unmarked_weeks: Whether a week number needs no marker, such as W, beside it.
    """
    tokens = re.findall(r"\d+|[^\W\d_]+|.", text)
    has_quarter = bool(_QUARTER_WORDS & set(tokens))
    has_week = bool(_WEEK_WORDS & set(tokens))
    has_month_name = bool(set(MONTH_ABBREVIATIONS) & set(tokens)) or "月" in tokens
    patterns = []
    for order in _FIELD_ORDERS:
        if ("q" in order) != has_quarter:
            continue
        if ("V" in order) != has_week and not (allow_unmarked_weeks and "V" in order):
            continue
        if order in ("my", "ym") and not has_month_name:  # 10-14 need not be a date
            continue
        pattern = _build_pattern(tokens, order)
        if pattern:
            patterns.append(pattern)
    return patterns


def _build_pattern(tokens: list[str], order: str) -> str | None:
    """Return the pattern of `tokens`, or None unless they hold exactly the fields in `order`."""
    remaining_fields = list(order)
    elements: list[str] = []  # directives and literals
    for token in tokens:
        if token.isdecimal():
            fields = _pop_fields(remaining_fields, len(token))
            if not fields or _is_partial_compact_date(fields, elements, remaining_fields):
                return None
            elements += [f"%{field}" for field in fields]
        elif token in MONTH_ABBREVIATIONS and remaining_fields[:1] == ["m"]:
            del remaining_fields[0]
            elements.append("%b")
        elif token in ("am", "pm") and "%H" in elements:
            elements[elements.index("%H")] = "%I"
            elements.append("%p")
        elif _is_valid_literal(token, elements):
            elements.append(token)
        else:
            return None
    return None if remaining_fields else "".join(elements)


def _pop_fields(remaining_fields: list[str], digit_count: int) -> list[str]:
    """Pop the leading fields whose widths sum to `digit_count`; return [] if none do.

    A single field may omit its leading zero.
    """
    fields: list[str] = []
    width = 0
    while remaining_fields and width < digit_count:
        fields.append(remaining_fields.pop(0))
        width += _FIELD_WIDTHS.get(fields[-1], 2)
    is_unpadded = len(fields) == 1 and width > digit_count and fields[0] not in _FIXED_WIDTH_FIELDS
    return fields if width == digit_count or is_unpadded else []


def _is_partial_compact_date(
    fields: list[str], previous_elements: list[str], remaining_fields: list[str]
) -> bool:
    """Return whether `fields`, which share one run of digits, are only a part of the date.

    Such a run must hold the whole date or none of it: 07/2002 is not 07/20/02.
    """
    if len(fields) == 1 or fields[0] in _TIME_FIELDS:
        return False
    if "q" in fields:  # Q124 is an identifier
        return True
    has_previous_field = any(element.startswith("%") for element in previous_elements)
    return has_previous_field or any(field not in _TIME_FIELDS for field in remaining_fields)


def _is_valid_literal(token: str, previous_elements: list[str]) -> bool:
    if token in _FIELDS_BY_SUFFIX:
        fields = [element[1] for element in previous_elements if element.startswith("%")]
        return bool(fields) and fields[-1] in _FIELDS_BY_SUFFIX[token]
    return token in " -/._:'’()" or token in _QUARTER_WORDS | _WEEK_WORDS | _OTHER_WORDS


def get_field_order(pattern: str) -> str | None:
    """Return the order of the date fields, such as "dmy", or None if `pattern` lacks one."""
    order = "".join(re.findall("%([dmy])", pattern.replace("%Y", "%y").replace("%b", "%m")))
    return order if len(order) == 3 else None


def get_required_length(pattern: str) -> int | None:
    """Return the length that a text must have if `pattern` has adjacent numeric fields.

    Without this check, strptime would accept the ambiguous 2024111 as %Y%m%d.
    """
    if not re.search("%[^bBp]%[^bBp]", pattern) or re.search("%[^YGymdjVuHMSq]", pattern):
        return None
    return len(re.sub("%(.)", lambda match: "0" * _FIELD_WIDTHS.get(match[1], 2), pattern))
