"""Normalizing datetime text, so that one strptime pattern matches all of its variants."""

from __future__ import annotations

import re
import unicodedata

MONTH_NAMES = (
    "january february march april may june july august september october november december"
).split()
MONTH_ABBREVIATIONS = {name: month[:3] for month in MONTH_NAMES for name in (month, month[:3])}
MONTH_ABBREVIATIONS["sept"] = "sep"

_WEEKDAY = re.compile(
    r"(?<![a-z])(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?(?![a-z])\.?"
    r"|(?:星期|周|週|礼拜)[一二三四五六日天]|[月火水木金土日]曜日?|(?<=\()[月火水木金土日](?=\))"
)
_TIME_ZONE = (
    r"(?: ?(?:z|(?![ap]m)[a-z]{1,4}t|utc|msk))?"
    r"(?: ?[-+]\d\d?(?::?\d\d)?)?(?: \([a-z ]+\))?"
)
# (regex, replacement), applied in order
_SUBSTITUTIONS = [
    (_WEEKDAY, " "),
    *(
        (re.compile(f"{numeral}(?=季度)"), str(digit))
        for digit, numeral in enumerate("一二三四", 1)
    ),
    (re.compile(r"\( *\)|(?<=\d)(?:st|nd|rd|th)\b|\b(?:at|of)\b"), " "),
    (re.compile(r"(?<=:\d\d),(?=\d)"), "."),
    (re.compile(r"(?<=\d) ?([ap])\.?m\b\.?"), r" \1m"),
    (re.compile(r"上午 ?([\d:.]+)"), r"\1 am"),
    (re.compile(r"下午 ?([\d:.]+)"), r"\1 pm"),
    (re.compile(rf"(:\d\d(?:\.\d+)?(?: [ap]m)?){_TIME_ZONE}(?=[ \]]|$)"), r"\1"),
    (re.compile(r"[,\s\[\]]+"), " "),
    (re.compile(r"^[ -]+|(?<=\d)t$|[ _@-]+$"), ""),
    (re.compile(r"^(\d+)\.0$"), r"\1"),
]


def normalize_datetime_text(text: str) -> str:
    """Lowercase `text`, abbreviate its month name, and remove its weekday, zone and commas."""
    text = unicodedata.normalize("NFKC", text).lower()
    text = re.sub(
        r"([a-z]+)(\.(?= ))?", lambda match: MONTH_ABBREVIATIONS.get(match[1], match[0]), text
    )
    for regex, replacement in _SUBSTITUTIONS:
        text = regex.sub(replacement, text)
    return text
