"""Layouts with one sentence per line: `slashes`, `underscores` and `words`."""

from __future__ import annotations

import re
from typing import Iterator

import regex

from ..names import format_excerpt
from .document import Document, FieldSelection, Sentence, is_mostly_true

_UNSPACED_SCRIPT = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
)
_SAMPLE_WORD_COUNT = 20_000
_MAX_TAG_COUNT = 1_000
_MAX_MEAN_WORD_LENGTH = 8  # Thai words average about 4 characters, and Chinese words under 2
_MAX_MEAN_CHINESE_WORD_LENGTH = 3.5


def _get_sample_words(document: Document) -> list[str]:
    return document.sample.split(None, _SAMPLE_WORD_COUNT)[:_SAMPLE_WORD_COUNT]


def has_inline_tags(separator: str, document: Document) -> bool:
    """Return whether the words have the form token + `separator` + tag, with a small tag set."""
    words = _get_sample_words(document)
    partitions = [word.rpartition(separator) for word in words]
    tags = {tag for _, _, tag in partitions}
    return (
        len(words) > len(document.sample_lines)
        and len(tags) <= min(_MAX_TAG_COUNT, max(20, len(words) / 3))
        and is_mostly_true(token and tag for token, _, tag in partitions)
    )


def has_run_tags(separator: str, document: Document, fields: FieldSelection) -> bool:
    """Return whether the words have the form token + `separator` + one of the run's labels."""
    partitions = [word.rpartition(separator) for word in _get_sample_words(document)]
    return fields.has_labels(token and tag for token, _, tag in partitions)


def parse_inline_tags(
    separator: str, document: Document, fields: FieldSelection
) -> Iterator[Sentence]:
    """Yield a sentence per line. Each word's tag follows its last `separator`."""
    for number, line in document.iter_nonblank_lines():
        tokens, tags = [], []
        for word in line.split():
            token, _, tag = word.rpartition(separator)
            if not fields.requires_labels and not (token and tag):
                token = word
            elif not token or not tag:
                raise document.make_error(
                    number,
                    f"expected word{separator}TAG, got {format_excerpt(word)}.",
                    code="malformed_line",
                )
            tokens.append(token)
            tags.append(tag)
        document.skip_log.used_count += 1
        yield Sentence(tokens, tags, number)


def is_segmented_text(document: Document) -> bool:
    """Return whether spaces separate the words of a script that is normally unspaced.

    In any other script, spaces are not an annotation.
    """
    words = _get_sample_words(document)
    letters = regex.sub(r"\PL", "", "".join(words))
    if len(_UNSPACED_SCRIPT.findall(letters)) <= len(letters) / 2:
        return False
    is_chinese = len(re.findall("[\u3040-\u9fff]", letters)) > len(letters) / 2
    max_mean_length = _MAX_MEAN_CHINESE_WORD_LENGTH if is_chinese else _MAX_MEAN_WORD_LENGTH
    has_short_words = sum(map(len, words)) <= max_mean_length * len(words)
    spaced_line_count = sum(len(line.split(None, 1)) > 1 for line in document.sample_lines)
    return has_short_words and spaced_line_count > len(document.sample_lines) / 2


def parse_segmented_text(document: Document, fields: FieldSelection) -> Iterator[Sentence]:
    """Yield an untagged sentence per line, whose tokens are the words."""
    for number, line in document.iter_nonblank_lines():
        document.skip_log.used_count += 1
        yield Sentence(line.split(), [], number)
