"""The command-line options that override what a parser would infer about a file."""

from __future__ import annotations

from typing import Any, Mapping, NamedTuple, Sequence


class ReadOptions(NamedTuple):
    """Each field is the value of the option with its name, or None to infer it."""

    encoding: str | None = None
    decimal: str | None = None  # the decimal separator: "point" or "comma"
    dates: str | None = None  # the order of a date's fields: "dmy", "mdy" or "ymd"
    time_format: str | None = None
    layout: str | None = None  # the file format of tagged text, or of a table of series
    sheet: str | None = None  # the name or 1-based number of a workbook's sheet
    missing: Sequence[str] | None = None  # the sentinel values, or ["none"]
    id: Sequence[str] | None = None  # the columns that identify a row or a series

    @classmethod
    def from_mapping(cls, options: Mapping[str, Any]) -> ReadOptions:
        """Extract the fields from a tutorial's or a command's `options`. Absent ones are None."""
        return cls(*(options.get(name) for name in cls._fields))


INFER_ALL = ReadOptions()
