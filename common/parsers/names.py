"""Normalizing, sorting and formatting the names of columns, categories and files."""

from __future__ import annotations

import re
import unicodedata
from typing import Sequence

_MAX_LIST_ITEMS = 20
_MAX_EXCERPT_LENGTH = 40


def normalize_name(name: str) -> str:
    """Return a comparison key for `name`: NFKC, case-folded, with underscores as single spaces."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def split_name(name: str) -> list[str]:
    """Split `name` into lower-case words and numbers: orderDate_2 gives order, date and 2."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return re.findall(r"\d+|[^\W\d]+", normalize_name(spaced))


def get_natural_sort_key(name: str) -> tuple[list[int | str], str]:
    """Return a case-insensitive sort key for `name` that orders 2 before 10."""
    chunks = re.split(r"([0-9]{1,18})", name.casefold())
    return [int(chunk) if index % 2 else chunk for index, chunk in enumerate(chunks)], name


def format_list(names: Sequence[str]) -> str:
    """Join `names` with commas for a message, truncating long names and a long list."""
    items = [name[:_MAX_EXCERPT_LENGTH] for name in names[:_MAX_LIST_ITEMS]]
    if len(names) > _MAX_LIST_ITEMS:
        items.append("...")
    return ", ".join(items)


def format_excerpt(text: str) -> str:
    """Return the start of `text` in quotes, for a message."""
    return repr(text[:_MAX_EXCERPT_LENGTH])
