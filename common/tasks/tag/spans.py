"""Spans of tokens, such as words or named entities: extraction, F1 and a dictionary baseline."""

from __future__ import annotations

from collections import defaultdict
from typing import Iterable, Mapping, NamedTuple, Sequence

from ...parsers.tagged_text.tags import parse_tag


class Span(NamedTuple):
    start: int
    end: int  # exclusive
    span_type: str  # such as "PER"; empty for a word


def get_prefix(tag: str) -> str:
    """Return the BIOES prefix of `tag`. A bare type such as "PER" counts as "I"."""
    return parse_tag(tag).prefix or "I"


def extract_spans(tags: Sequence[str]) -> list[Span]:
    """Return the spans that `tags` encode.

    As in conlleval and seqeval, an I or E tag that continues no span starts a new one.
    """
    spans: list[Span] = []
    open_type = None
    for index, tag in enumerate(tags):
        prefix, span_type = get_prefix(tag), parse_tag(tag).span_type
        if prefix in ("I", "E") and span_type == open_type:
            spans[-1] = Span(spans[-1].start, index + 1, span_type)
        elif prefix != "O":
            spans.append(Span(index, index + 1, span_type))
        open_type = span_type if prefix in ("B", "I") else None
    return spans


def compute_f1(
    targets: Iterable[Sequence[Span]],
    predictions: Iterable[Sequence[Span]],
    span_type: str | None = None,
) -> float:
    """Return the micro-averaged F1. A span is correct if its start, end and type all match.

    Args:
        targets: The true spans of each sentence.
        predictions: The predicted spans of each sentence.
        span_type: The only type to score, or None for all.
    """
    true_spans = _index_spans(targets, span_type)
    predicted_spans = _index_spans(predictions, span_type)
    return 2 * len(true_spans & predicted_spans) / max(len(true_spans) + len(predicted_spans), 1)


def _index_spans(
    sentences: Iterable[Sequence[Span]], span_type: str | None
) -> set[tuple[int, Span]]:
    """Return (sentence index, span) for each span of `span_type`, or of any type if it is None."""
    return {
        (index, span)
        for index, spans in enumerate(sentences)
        for span in spans
        if span_type is None or span.span_type == span_type
    }


class DictionaryBaseline:
    """Forward maximum matching: from left to right, take the longest entry of a dictionary.

    Args:
        entries_by_type: For each span type, the tokens of its entries.
    """

    def __init__(self, entries_by_type: Mapping[str, Iterable[Sequence[str]]]) -> None:
        self._types: dict[tuple[str, ...], str] = {}
        self._lengths_by_first_token: dict[str, set[int]] = defaultdict(set)
        for span_type, entries in entries_by_type.items():
            for tokens in entries:
                self._types[tuple(tokens)] = span_type
                self._lengths_by_first_token[tokens[0]].add(len(tokens))

    def predict_spans(self, tokens: Sequence[str], default_type: str | None) -> list[Span]:
        """Return the matches in `tokens`.

        An unmatched token becomes a span of `default_type`, or no span if that is None.
        """
        spans = []
        start = 0
        while start < len(tokens):
            match = self._find_longest_match(tokens, start)
            if match:
                spans.append(Span(start, start + len(match), self._types[match]))
            elif default_type is not None:
                spans.append(Span(start, start + 1, default_type))
            start += max(len(match), 1)
        return spans

    def _find_longest_match(self, tokens: Sequence[str], start: int) -> tuple[str, ...]:
        lengths = self._lengths_by_first_token.get(tokens[start], ())
        candidates = [tuple(tokens[start : start + length]) for length in lengths]
        return max(filter(self._types.__contains__, candidates), key=len, default=())
