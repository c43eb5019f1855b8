"""Spans given by character offsets, in the JSON of doccano, spaCy, Prodigy or CLUENER."""

from __future__ import annotations

import json
from typing import Any, Iterator, Tuple

from ..names import format_excerpt
from .document import normalize_text

OffsetSpan = Tuple[int, int, str]  # the start, the exclusive end and the type

_FORMS = '[start, end, "TYPE"], or an object with start, end and label'


def is_span_annotation(value: Any) -> bool:
    """Return whether `value` is nested, unlike a class or a list of tags."""
    is_nested_list = isinstance(value, list) and any(isinstance(x, (list, dict)) for x in value)
    return is_nested_list or isinstance(value, dict)


def parse_spans(text: str, annotation: Any) -> list[OffsetSpan]:
    """Return the distinct spans of `annotation`, as offsets into the NFC form of `text`.

    Raises:
        ValueError: The annotation has no known form, or does not fit `text`.
    """
    try:
        if isinstance(annotation, dict):
            entries = list(_iter_cluener_entries(annotation))
        else:
            entries = list(map(_parse_entry, annotation))
    except (AttributeError, KeyError, TypeError, ValueError):
        raise ValueError(f"expected spans as {_FORMS}; got {_quote(annotation)}.") from None
    spans = {_validate_span(text, *entry) for entry in entries}
    if normalize_text(text) != text:
        spans = {
            (len(normalize_text(text[:start])), len(normalize_text(text[:end])), span_type)
            for start, end, span_type in spans
        }
    return sorted(spans)


def _iter_cluener_entries(annotation: dict[str, Any]) -> Iterator[tuple[Any, Any, Any, Any]]:
    """Yield the (start, end, type, mention) of {type: {mention: [[start, end], ...]}}."""
    for span_type, offsets_by_mention in annotation.items():
        for mention, offsets in offsets_by_mention.items():
            yield from ((start, end, span_type, mention) for start, end in offsets)


def _parse_entry(entry: Any) -> tuple[Any, Any, Any, Any]:
    """Return the (start, end, type, mention) of a list's element. The mention may be None."""
    if isinstance(entry, list):
        start, end, span_type = entry
        return start, end, span_type, None
    suffix = next((suffix for suffix in ("_offset", "_idx") if f"start{suffix}" in entry), "")
    span_type = entry["label"] if "label" in entry else entry["type"]
    mention = entry.get("text", entry.get("entity"))
    return entry[f"start{suffix}"], entry[f"end{suffix}"], span_type, mention


def _validate_span(text: str, start: Any, end: Any, span_type: Any, mention: Any) -> OffsetSpan:
    """Return the span. Its `end` is exclusive, unless `mention` shows that it is inclusive."""
    span = _quote([start, end, span_type])
    has_valid_types = type(start) is type(end) is int and type(span_type) in (str, int)
    if not has_valid_types or not str(span_type).strip():
        raise ValueError(f"expected spans as {_FORMS}; got {span}.")
    if isinstance(mention, str) and text[start:end] != mention:
        if text[start : end + 1] != mention:
            raise ValueError(
                f"the span {span} covers {format_excerpt(text[start:end])}, and not its mention "
                f"{format_excerpt(mention)}. Correct its offsets."
            )
        end += 1
    if not 0 <= start < end <= len(text):
        raise ValueError(
            f"the span {span} is empty or outside the text's {len(text):,} characters. Offsets "
            "count from 0, and the end is exclusive."
        )
    return start, end, normalize_text(str(span_type).strip())


def _quote(value: Any) -> str:
    return format_excerpt(json.dumps(value, ensure_ascii=False))
