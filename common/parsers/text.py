"""Iterating over the lines of a text with LF line endings, without building a list of them."""

from __future__ import annotations

import re
from typing import Iterator


def iter_nonblank_lines(text: str) -> Iterator[str]:
    """Yield each non-blank line of `text`, without its leading whitespace."""
    return (match.group() for match in re.finditer(r"\S.*", text))


def iter_numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yield (1-based line number, line) for every line of `text`, blank lines included."""
    lines = (match.group().rstrip("\n") for match in re.finditer(r".*\n|.+", text))
    return enumerate(lines, 1)


def count_lines(text: str) -> int:
    """Count the lines of `text`, including a last one that has no newline."""
    has_unterminated_line = bool(text) and not text.endswith("\n")
    return text.count("\n") + has_unterminated_line


def get_first_lines(text: str, count: int) -> str:
    """Return the prefix of `text` that contains its first `count` lines."""
    end = 0
    for _ in range(count):
        end = text.find("\n", end) + 1
        if not end:
            return text
    return text[:end]
