"""The `jsonl` layout: one JSON object per line, with a text or tokens, and their labels."""

from __future__ import annotations

import json
import re
from itertools import chain, islice
from typing import Any, Iterator, NamedTuple

from ..names import format_excerpt, format_list
from .document import (
    AnnotatedText,
    Document,
    Example,
    FieldSelection,
    LabeledText,
    Sentence,
    find_document_id_name,
    is_mostly_true,
    normalize_text,
)
from .offsets import is_span_annotation, parse_spans

# The keys that each option defaults to, in order of preference.
_DEFAULT_KEYS = {
    "--text": ["tokens", "words", "text", "sentence", "review", "content", "data"],
    "--target": ["tags", "ner_tags", "ner", "labels", "label", "entities", "spans"],
}
_PREVIEW_RECORD_COUNT = 1_000
_SURROGATE = re.compile("[\ud800-\udfff]")  # JSON can escape half of a pair; UTF-8 cannot encode it


class _Record(NamedTuple):
    line: int
    values: dict[str, Any]


def is_jsonl(document: Document) -> bool:
    return is_mostly_true(line[0] == "{" and line[-1] == "}" for line in document.sample_lines)


def parse_jsonl(document: Document, fields: FieldSelection) -> Iterator[Example]:
    """Yield an example per record. Keys that `fields` lacks are inferred from the first records."""
    records = _iter_records(document, fields.requires_labels)
    preview = list(islice(records, _PREVIEW_RECORD_COUNT))
    _select_keys(document, preview, fields)
    target_kind = _infer_target_kind([values.get(str(fields.target)) for _, values in preview])
    document_key = find_document_id_name(preview[0].values if preview else ())
    for record in chain(preview, records):
        if not fields.requires_labels:
            document.skip_log.used_count += 1
            yield _build_unlabeled_example(document, record, str(fields.text))
            continue
        number, values = record
        content, target = values.get(str(fields.text)), values.get(str(fields.target))
        if not isinstance(content, (str, list)):
            raise document.make_error(
                number,
                f"the key {fields.text!r} must contain a string or a list of tokens. The record's "
                f"keys are: {format_list([*values])}.",
                code="missing_field",
            )
        has_text = bool(content.strip() if isinstance(content, str) else content)
        if target in (None, "") or not has_text or (target_kind == "class" and target == []):
            empty_key = fields.target if has_text else fields.text
            document.skip_log.skip(f"for having no {empty_key}", number)
            continue
        document.skip_log.used_count += 1
        example = _build_example(document, number, content, target, target_kind)
        if document_key and values.get(document_key) is not None:
            example = example._replace(document_id=_format_value(values[document_key]))
        yield example


def _iter_records(document: Document, is_strict: bool) -> Iterator[_Record]:
    """Yield each line's object. Unless `is_strict`, a malformed line yields an empty one."""
    for number, line in document.iter_nonblank_lines(normalize=False):
        try:
            values = json.loads(line)
        except (ValueError, RecursionError):
            values = None
        if not isinstance(values, dict) and is_strict:
            raise document.make_error(
                number,
                f"expected a JSON object, got {format_excerpt(line)}.",
                code="malformed_line",
            )
        yield _Record(number, values if isinstance(values, dict) else {})


def _select_keys(document: Document, preview: list[_Record], fields: FieldSelection) -> None:
    """Set `fields.text` and, if labels are required, `fields.target`."""
    first = next((record for record in preview if record.values), _Record(1, {}))
    # A run's key may be the name of a column in a file of another layout.
    if not fields.text or (fields.labels and fields.text not in first.values):
        fields.text = _infer_key(document, first, "--text", fields.target)
    if fields.target or not fields.requires_labels:
        return
    matches = [
        key
        for key in first.values
        if fields.labels and fields.has_labels(_iter_labels(preview, key))
    ]
    is_unique = len(matches) == 1
    fields.target = (
        matches[0] if is_unique else _infer_key(document, first, "--target", fields.text)
    )


def _iter_labels(records: list[_Record], key: str) -> Iterator[str]:
    for _, values in records:
        value = values.get(key)
        yield from map(_format_value, value if isinstance(value, list) else [value])


def _infer_key(document: Document, record: _Record, option: str, excluded_key: str | None) -> str:
    """Return the first default key of `option` in `record`, or its only key but `excluded_key`."""
    candidates = [key for key in record.values if key != excluded_key]
    for key in _DEFAULT_KEYS[option]:
        if key in candidates:
            return key
    if len(candidates) != 1:
        raise document.make_error(
            record.line,
            f"the keys are: {format_list([*record.values])}. Select one with {option} KEY.",
            code="missing_option",
            option=option,
        )
    return candidates[0]


def _infer_target_kind(targets: list[Any]) -> str:
    """Return what the lists among `targets` contain: "spans", "class" or "tags".

    One record does not tell: [] has no spans or no class, and doccano writes a class as ["good"].
    """
    lengths = [len(target) for target in targets if isinstance(target, list)]
    if any(map(is_span_annotation, targets)) or set(lengths) == {0}:
        return "spans"
    return "class" if max(lengths, default=0) == 1 else "tags"


def _build_example(
    document: Document, line: int, content: str | list[Any], target: Any, target_kind: str
) -> Example:
    if target_kind == "spans" and isinstance(content, str):
        text = _SURROGATE.sub("\ufffd", content)
        try:
            spans = parse_spans(text, target)
        except ValueError as error:
            raise document.make_error(line, str(error), code="invalid_span") from None
        return AnnotatedText(normalize_text(text), spans, line, f"{document.path}:{line}")
    if target_kind == "class" and isinstance(target, list) and len(target) == 1:
        [target] = target
    if not isinstance(target, (list, dict)):
        text = (
            _format_value(content) if isinstance(content, str) else " ".join(_get_tokens(content))
        )
        return LabeledText(text, _format_value(target), line)
    tokens = _get_tokens(content)
    if isinstance(content, str) and len(tokens) != len(target):
        tokens = _get_tokens(list(content))  # the tags may be per character
    if target_kind != "tags" or is_span_annotation(target) or len(tokens) != len(target):
        raise document.make_error(
            line,
            "expected one tag per token, one class for the text, or character offsets into a "
            f"string; got {format_excerpt(_format_value(target))}. A text cannot have two classes.",
            code="tag_count_mismatch",
        )
    return Sentence(tokens, list(map(_format_value, target)), line)


def _build_unlabeled_example(document: Document, record: _Record, text_key: str) -> Example:
    """Return an input of birnn predict. Its text is empty if `record` has none."""
    number, values = record
    id_keys = document.read_options.id or ()
    for key in id_keys:
        if values and key not in values:
            raise document.make_error(
                number,
                f"the record has no key {key!r}. Its keys are: {format_list([*values])}.",
                code="column_not_found",
                option="--id",
            )
    id_cells = tuple(_format_value(values.get(key, "")) for key in id_keys)
    content = values.get(text_key)
    if isinstance(content, list):
        return Sentence(_get_tokens(content), [], number, id_cells=id_cells)
    text = _format_value(content) if isinstance(content, str) else ""
    return LabeledText(text, "", number, id_cells=id_cells)


def _get_tokens(content: str | list[Any]) -> list[str]:
    if isinstance(content, str):
        return _format_value(content).split()
    return [_format_value(str(item)) or "_" for item in content]


def _format_value(value: Any) -> str:
    """Return a string in NFC, and any other JSON `value` as JSON."""
    text = value if isinstance(value, str) else json.dumps(value)
    return text if text.isascii() else normalize_text(_SURROGATE.sub("\ufffd", text))
