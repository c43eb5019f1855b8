"""The datasets of tutorials/minimal/, as plain arrays and lists.

Each loader reads its built-in dataset, or `path` if it is given, with the parser of the
corresponding numbered tutorial. The scripts evaluate on validation data, so that their constants
can be tuned.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, List, NamedTuple, Sequence, Tuple

import numpy as np

from .data.batching import pad_sequences
from .errors import UserError, handle_errors
from .options import TextOptions

if TYPE_CHECKING:
    from .parsers.tagged_text.document import Sentence

TaggedBatches = List[Tuple[np.ndarray, np.ndarray, np.ndarray]]

_MAX_SENTENCE_LENGTH = 200  # longer training sentences are cut, as in tutorial 13


class PaddedPairs(NamedTuple):
    """Token ids, padded with 0 to one width, and their lengths. A target ends with <eos>."""

    sources: np.ndarray  # [examples, width]
    source_lengths: np.ndarray  # [examples]
    targets: np.ndarray  # [examples, width]
    target_lengths: np.ndarray  # [examples]


@handle_errors()
def load_ptb(path: str | None = None) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Return Penn Treebank's training ids and validation ids, each [words], and its vocabulary."""
    from .tasks import language

    corpus = language.load(TextOptions(data=path))
    return corpus.train, corpus.valid, corpus.vocabulary.tokens


@handle_errors()
def load_cmudict(path: str | None = None) -> tuple[PaddedPairs, PaddedPairs, list[str], list[str]]:
    """Return CMUdict's training and validation pairs, and the source and target vocabularies.

    A validation word with several pronunciations has only its first.
    """
    from .tasks import seq2seq

    data = seq2seq.load(seq2seq.PairOptions(data=path))

    def encode_pairs(pairs: Sequence[tuple[str, str]]) -> PaddedPairs:
        sources, source_lengths = data.spec.source.encode([source for source, _ in pairs])
        targets, target_lengths = data.spec.target.encode(
            [target for _, target in pairs], add_eos=True
        )
        width = max(sources.shape[1], targets.shape[1])
        sources, targets = (
            np.pad(ids, [(0, 0), (0, width - ids.shape[1])]) for ids in (sources, targets)
        )
        return PaddedPairs(sources, source_lengths, targets, target_lengths)

    train = encode_pairs(data.train)
    valid = encode_pairs([(source, targets[0]) for source, targets in data.valid.items()])
    return train, valid, data.spec.source.tokens, data.spec.target.tokens


@handle_errors()
def load_pm25(path: str | None = None, target_column: str | None = None) -> np.ndarray:
    """Return Beijing's whole hourly PM2.5 series, [steps], with NaN for a missing value."""
    from .tasks import forecast

    data = forecast.load(forecast.SeriesOptions(data=path, target=target_column))
    if not data.is_single_series:
        raise UserError(
            f"{path} has several series, and this script takes one. Use tutorial 12.",
            code="unsupported_data",
            path=path,
        )
    return data.final_series.target


@handle_errors()
def load_hkcancor(
    path: str | None = None, batch_size: int = 32
) -> tuple[TaggedBatches, TaggedBatches, list[str], list[str]]:
    """Return HKCanCor's training and validation batches, the characters and the tag names.

    A batch is (character ids, tag ids, lengths) for `batch_size` sentences of similar length. The
    ids are padded with 0, and have the shape [batch, time].
    """
    from .tasks import tag

    data = tag.load(tag.LayoutOptions(data=path, min_count=1), _MAX_SENTENCE_LENGTH)
    spec = data.spec
    if spec.reads != "words":
        raise UserError(
            f"{path} is not a word segmentation corpus. For other tags, use tutorial 13.",
            code="unsupported_data",
            path=path,
        )

    def create_batches(sentences: Sequence[Sentence]) -> TaggedBatches:
        by_length = sorted(sentences, key=lambda sentence: len(sentence.tokens))
        batches = []
        for start in range(0, len(by_length), batch_size):
            batch = by_length[start : start + batch_size]
            tokens, lengths = pad_sequences([spec.encode_tokens(row.tokens) for row in batch], 0)
            tags, _ = pad_sequences([list(map(spec.labels.index, row.tags)) for row in batch], 0)
            batches.append((tokens, tags, lengths))
        return batches

    return create_batches(data.train), create_batches(data.valid), spec.vocabulary, spec.labels
