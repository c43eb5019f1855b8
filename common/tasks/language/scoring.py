"""Scoring new text with a trained language model."""

from __future__ import annotations

import sys
from array import array
from pathlib import Path
from typing import IO, NamedTuple, Sequence

import numpy as np

from ... import reader
from ...data import tsv
from ...data.batching import pad_sequences, predict_in_batches
from ...data.tokenizers import iter_lines
from ...data.vocabulary import Vocabulary
from ...errors import UserError
from ...tf1 import tf
from ..base import print_baseline

_LINES_PER_BATCH = 32


class EncodedText(NamedTuple):
    token_ids: np.ndarray  # [tokens]
    line_ends: list[int]  # the index in `token_ids` after each line's <eos>
    unknown_count: int


def print_scores(
    session: tf.Session,
    path: Path,
    texts: Sequence[str],
    vocabulary: Vocabulary,
    token_counts: Sequence[int] | None,
    scores_lines: bool,
) -> None:
    """Print the perplexity of `texts`, the files at `path`, after each line's if `scores_lines`.

    The unigram baseline of the training `token_counts` goes to stderr, if they are known.
    """
    encoded = _encode_texts(texts, vocabulary)
    if not encoded.line_ends:
        raise UserError(f"{path} contains no text.", code="empty_file", path=path)
    if scores_lines:
        lines = (line for text in texts for line in iter_lines(text, vocabulary.tokenizer))
        perplexities = _compute_line_perplexities(session, encoded, vocabulary.eos_id)
        for perplexity, line in zip(perplexities, lines):
            print(tsv.format_row([f"{perplexity:.3f}", " ".join(line.split())]))
    print(f"tokens: {len(encoded.token_ids)}")
    print(f"unknown tokens: {encoded.unknown_count}")
    perplexity = reader.perplexity(session, encoded.token_ids, vocabulary.eos_id)
    print(f"perplexity: {perplexity:.3f}")
    if token_counts:
        frequencies = smooth_counts(np.array(token_counts))
        print_unigram_baseline("perplexity", frequencies[encoded.token_ids], perplexity, sys.stderr)


def smooth_counts(token_counts: np.ndarray) -> np.ndarray:
    """Return the additively smoothed unigram distribution of `token_counts`, [vocabulary]."""
    counts = token_counts + 0.1
    return counts / counts.sum()


def print_unigram_baseline(
    metric_name: str, probabilities: np.ndarray, perplexity: float, file: IO[str] | None = None
) -> None:
    """Compare the model's `perplexity` with that of a text's unigram `probabilities`, [tokens]."""
    baseline = reader.to_perplexity(-np.log(probabilities).mean())
    print_baseline(metric_name, "token frequencies", f"{baseline:.3f}", perplexity < baseline, file)


def _encode_texts(texts: Sequence[str], vocabulary: Vocabulary) -> EncodedText:
    """Encode the lines of `texts`, with <eos> after each."""
    ids = array("i")  # uses far less memory than a list
    line_ends = []
    unknown_count = 0
    for text in texts:
        start = len(ids)
        for line in iter_lines(text, vocabulary.tokenizer):
            ids.extend([*vocabulary.encode(line), vocabulary.eos_id])
            line_ends.append(len(ids))
        unknown_count += vocabulary.count_unknown(text, ids[start:])
    return EncodedText(np.array(ids, np.int32), line_ends, unknown_count)


def _compute_line_perplexities(
    session: tf.Session, text: EncodedText, start_id: int
) -> list[float]:
    """Return the perplexity of each line of `text`.

    Each line follows the token `start_id` from a zero state, so it is independent of the others.
    """

    def score_batch(lines: list[np.ndarray]) -> list[float]:
        targets, lengths = pad_sequences(lines, start_id)
        inputs = np.insert(targets[:, :-1], 0, start_id, axis=1)
        losses = reader.compute_token_losses(session, inputs, targets)
        return [reader.to_perplexity(row[:length].mean()) for row, length in zip(losses, lengths)]

    lines = np.split(text.token_ids, text.line_ends[:-1])
    return predict_in_batches(score_batch, lines, max_batch_size=_LINES_PER_BATCH)
