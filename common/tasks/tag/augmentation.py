"""Data augmentation by mention replacement (Dai and Adel, 2020)."""

from __future__ import annotations

from collections import defaultdict
from itertools import cycle, islice
from typing import Sequence

import numpy as np

from ...parsers.tagged_text.document import Sentence
from .spans import extract_spans

_REPLACEMENT_PROBABILITY = 0.5


def generate_augmented_sentences(
    train: Sequence[Sentence], count: int, seed: int
) -> list[Sentence]:
    """Return `count` copies of sentences in `train`, with spans replaced at random.

    A replacement is a span of the same type from `train`. Every sentence is copied about equally
    often, which preserves the frequency of spans.
    """
    random = np.random.RandomState(seed)
    max_length = max(len(sentence.tokens) for sentence in train)
    mentions_by_type = defaultdict(list)
    for tokens, tags, *_ in train:
        for start, end, span_type in extract_spans(tags):
            mentions_by_type[span_type].append((tokens[start:end], tags[start:end]))

    def replace_mentions(sentence: Sentence) -> Sentence:
        tokens, tags = list(sentence.tokens), list(sentence.tags)
        spans = extract_spans(tags)
        for start, end, span_type in reversed(spans):  # so that the earlier indices stay valid
            if random.rand() < _REPLACEMENT_PROBABILITY:
                mentions = mentions_by_type[span_type]
                tokens[start:end], tags[start:end] = mentions[random.randint(len(mentions))]
        # Adjacent spans can merge in a scheme that lets a span start with I.
        has_merged_spans = len(extract_spans(tags)) < len(spans)
        return sentence if has_merged_spans or len(tokens) > max_length else Sentence(tokens, tags)

    indices = islice(cycle(random.permutation(len(train))), count)
    return [replace_mentions(train[index]) for index in indices]
