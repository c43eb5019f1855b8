"""Counting the lines of a file, or the files of a directory, that a parser uses or skips."""

from __future__ import annotations

from collections import Counter

from ..errors import log_info
from .names import format_list

# Skip reasons that several parsers share. Each completes "Skipped 3 ...".
BLANK = "as blank"
TITLE = "as a title"
COMMENT = "as a comment"

_MAX_EXAMPLES = {"line": 3, "file": 21}  # format_list shows 20, and "..." if there are more


class SkipLog:
    """A parser counts each line or file exactly once: in `used_count`, or through `skip`.

    Args:
        source: The file or directory, as the summary names it.
        unit: What is counted: "line" or "file".
    """

    def __init__(self, source: object, unit: str = "line") -> None:
        self._source = source
        self._unit = unit
        self.used_count = 0
        self._counts: Counter[str] = Counter()
        self._examples: dict[str, list[str]] = {}

    def skip(self, reason: str, example: object, count: int = 1) -> None:
        """Record `count` skipped units. `example` is the first one's line number or file name."""
        self._counts[reason] += count
        examples = self._examples.setdefault(reason, [])
        if len(examples) < _MAX_EXAMPLES[self._unit]:
            examples.append(str(example))

    def log_summary(self) -> None:
        """Log the counts on one line of stderr, unless nothing was skipped."""
        if self._counts:
            unit = self._unit if self.used_count == 1 else f"{self._unit}s"
            skipped = "; ".join(self._format_reason(reason) for reason in self._counts)
            log_info(f"Used {self.used_count:,} {unit} of {self._source}. Skipped {skipped}.")

    def _format_reason(self, reason: str) -> str:
        count, examples = self._counts[reason], self._examples[reason]
        if reason == BLANK:
            return f"{count:,} {reason}"
        if self._unit == "file":
            return f"{count:,} {reason} ({format_list(examples)})"
        ellipsis = ", ..." if count > len(examples) else ""
        return f"{count:,} {reason} (line {format_list(examples)}{ellipsis})"
