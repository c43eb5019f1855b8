"""Parsing the tags of span encodings such as BIO, BIOES, BMES and BILOU."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

_BIOES_EQUIVALENTS = {"M": "I", "L": "E", "U": "S"}  # for BMES and BILOU
_PREFIX_FIRST = re.compile(r"(?i)(?P<prefix>[BIESMLU])(?:[-_](?P<type>.+))?")
_TYPE_FIRST = re.compile(r"(?P<type>.{2,})[-_](?P<prefix>[BIESMLU])")


class ParsedTag(NamedTuple):
    prefix: str  # the position in a span, in BIOES terms; empty if the tag marks none
    span_type: str  # such as "PER"; empty for "O" and for a bare prefix

    @property
    def is_typed_span_tag(self) -> bool:
        """Whether the tag has both a prefix and a span type, as B-PER does."""
        return bool(self.prefix and self.span_type)


@lru_cache(maxsize=100_000)
def parse_tag(tag: str) -> ParsedTag:
    """Split `tag`: "B-PER" and "PER-B" give ("B", "PER"), and "NOUN" gives ("", "NOUN")."""
    if tag.upper() == "O":
        return ParsedTag("O", "")
    match = _PREFIX_FIRST.fullmatch(tag) or _TYPE_FIRST.fullmatch(tag)
    if not match:
        return ParsedTag("", tag)
    prefix = match["prefix"].upper()
    return ParsedTag(_BIOES_EQUIVALENTS.get(prefix, prefix), match["type"] or "")
