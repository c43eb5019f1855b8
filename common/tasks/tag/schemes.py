"""Inferring a dataset's tagging scheme: what its tags encode, and which transitions are valid."""

from __future__ import annotations

from collections import Counter
from typing import Iterable, Mapping, Sequence

from ...errors import UserError
from ...parsers.files import validate_size_limit
from ...parsers.tagged_text.document import Sentence
from ...parsers.tagged_text.tags import parse_tag
from .spans import extract_spans, get_prefix

_MAX_TAG_COUNT = 1_000
_MIN_MARKED_FRACTION = 0.9  # below 1, so that a few annotation errors do not change the scheme


def infer_unit(sentences: Iterable[Sentence]) -> str:
    """Return "character" if over 95% of the tokens in `sentences` have length 1, else "word"."""
    lengths = [len(token) for sentence in sentences for token in sentence.tokens]
    return "character" if lengths.count(1) > 0.95 * len(lengths) else "word"


def infer_objective(splits: Mapping[str, Sequence[Sentence]], path: object) -> str:
    """Return what the tags in `splits` encode: "words", "spans" or "tags" (see TaggerSpec).

    Raises:
        UserError: The tags of the dataset at `path` cannot be learned or scored as they are.
    """
    counts = Counter(
        tag for split in splits.values() for sentence in split for tag in sentence.tags
    )
    validate_size_limit(path, len(counts), _MAX_TAG_COUNT, "distinct tags")
    if len(counts) < 2:
        raise UserError(
            f"{path} has fewer than 2 distinct tags. Select another column with --target.",
            code="too_few_classes",
            path=path,
            option="--target",
        )
    prefixes = {parse_tag(tag).prefix for tag in counts}
    plain_tags = [tag for tag in counts if not parse_tag(tag).prefix]
    typed_span_tags = [tag for tag in counts if parse_tag(tag).is_typed_span_tag]
    if not plain_tags and typed_span_tags:
        return "spans"
    if not plain_tags and "B" in prefixes:
        is_segmentation = "O" not in prefixes and infer_unit(splits["train"]) == "character"
        return "words" if is_segmentation else "spans"

    # Reject what are probably span tags. As plain tags they would be scored by accuracy, which is
    # high even for a model that predicts no span.
    if len(typed_span_tags) > len(plain_tags):
        split_name, line = next(
            (name, sentence.line)
            for name, split in splits.items()
            for sentence in split
            if plain_tags[0] in sentence.tags
        )
        raise UserError(
            f"{path}: the {split_name} sentence at line {line} has the tag {plain_tags[0]!r} among "
            f"span tags such as {typed_span_tags[0]}. Change it to O, or prefix it with B-, I-, "
            "M-, E- or S-.",
            code="invalid_tag",
            path=path,
            line=line,
        )
    [(most_frequent_tag, count)] = counts.most_common(1)
    if len(counts) > 2 and most_frequent_tag == "0" and count > sum(counts.values()) / 2:
        raise UserError(
            f"{path} has numeric tags, most of them 0, which do not mark span boundaries. "
            "Replace them with their names, such as O and B-PER.",
            code="numeric_tags",
            path=path,
        )
    return "spans" if most_frequent_tag.upper() == "O" else "tags"


def infer_allowed_transitions(labels: Sequence[str], train: Iterable[Sentence]) -> list[list[bool]]:
    """Return which tag may follow which, under the scheme that `train` uses.

    BIO marks where a span starts, BMES also marks where it ends, and some datasets mark neither.

    Returns:
        A matrix indexed by [tag, next tag], of size len(labels) + 1. The last index is the
        start/stop tag, which stands before and after each sentence.
    """
    span_count = marked_start_count = marked_end_count = 0
    for sentence in train:
        for span in extract_spans(sentence.tags):
            span_count += 1
            marked_start_count += get_prefix(sentence.tags[span.start]) in ("B", "S")
            marked_end_count += get_prefix(sentence.tags[span.end - 1]) in ("E", "S")
    marks_starts = marked_start_count > _MIN_MARKED_FRACTION * span_count
    marks_ends = marked_end_count > _MIN_MARKED_FRACTION * span_count

    def is_allowed(tag: str, next_tag: str) -> bool:
        is_open = get_prefix(tag) in ("B", "I")
        is_continuation = get_prefix(next_tag) in ("I", "E")
        has_same_type = parse_tag(tag).span_type == parse_tag(next_tag).span_type
        if is_open and is_continuation and has_same_type:
            return True
        return not (marks_ends and is_open) and not (marks_starts and is_continuation)

    tags = [*labels, "O"]  # the start/stop tag has the constraints of O
    return [[is_allowed(tag, next_tag) for next_tag in tags] for tag in tags]
