"""Layouts with a class and a text on each line: `fasttext`, and `label-first` as in TREC."""

from __future__ import annotations

import re
from typing import Iterator

from ..text import iter_nonblank_lines
from .document import Document, FieldSelection, LabeledText, is_mostly_true

_SAMPLE_LINE_COUNT = 5_000
_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+?)(?: ?,)?(?!\S)")
_BARE_LABEL = re.compile(r"[-+]?\d+|[A-Z][A-Z\d_-]+(:\S+)?|[a-z][a-z\d_:-]*")


def is_fasttext(document: Document) -> bool:
    return is_mostly_true(_FASTTEXT_LABEL.search(line) for line in document.sample_lines)


def has_run_fasttext_labels(document: Document, fields: FieldSelection) -> bool:
    matches = map(_FASTTEXT_LABEL.search, document.sample_lines)
    return fields.has_labels(match and match[1] for match in matches)


def parse_fasttext(document: Document, fields: FieldSelection) -> Iterator[LabeledText]:
    """Yield a text per line, whose class is the `__label__NAME` word anywhere in that line."""
    for number, line in document.iter_nonblank_lines():
        labels = _FASTTEXT_LABEL.findall(line)
        if len(labels) != 1 and fields.requires_labels:
            raise document.make_error(
                number,
                f"expected exactly one __label__, got {len(labels)}.",
                code="label_count_mismatch",
            )
        document.skip_log.used_count += 1
        text = _FASTTEXT_LABEL.sub("", line).strip()
        yield LabeledText(text, labels[0] if labels else "", number)


def is_label_first(document: Document) -> bool:
    """Return whether the lines' first words are a small set of labels, rare inside the texts."""
    # Sample the whole file, because it may be sorted by class.
    lines = list(iter_nonblank_lines(document.text))
    rows = [line.split() for line in lines[:: len(lines) // _SAMPLE_LINE_COUNT + 1]]
    labels = {words[0] for words in rows}
    if not (
        2 <= len(labels) <= len(rows) / 5
        and is_mostly_true(len(words) > 1 for words in rows)
        and is_mostly_true(_BARE_LABEL.fullmatch(words[0]) for words in rows)
    ):
        return False
    count_in_texts = sum(word in labels and word.isalpha() for words in rows for word in words[1:])
    return count_in_texts < len(rows) / 5


def has_run_labels_first(document: Document, fields: FieldSelection) -> bool:
    """Return whether nearly every line starts with a label. Plain text may start with one too."""
    return is_mostly_true(line.split(None, 1)[0] in fields.labels for line in document.sample_lines)


def parse_label_first(document: Document, fields: FieldSelection) -> Iterator[LabeledText]:
    """Yield a text per line, whose class is the line's first word."""
    for number, line in document.iter_nonblank_lines():
        label, *text = line.split(None, 1)
        if not text and fields.requires_labels:
            document.skip_log.skip("for having no text", number)
            continue
        document.skip_log.used_count += 1
        yield LabeledText("".join(text), label, number)
