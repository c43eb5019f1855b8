"""Padding and batching of variable-length sequences."""

from __future__ import annotations

import math
from typing import Any, Callable, Iterable, Sequence, TypeVar

import numpy as np

_LENGTH_JITTER = 3  # sequences this close in length may swap ranks, so batches vary between epochs

Example = TypeVar("Example")
Result = TypeVar("Result")


def pad_sequences(
    sequences: Sequence[Any], padding_value: int, dtype: type = np.int32
) -> tuple[np.ndarray, np.ndarray]:
    """Pad sequences at their end to the length of the longest.

    Args:
        sequences: At least one list, range or array, each of shape [length, ...].
        padding_value: The value after the end of each sequence.
        dtype: The type of the padded array.

    Returns:
        The padded array, [batch, max_length, ...], and the int32 lengths, [batch].
    """
    lengths = np.array([len(sequence) for sequence in sequences], np.int32)
    longest_shape = np.shape(max(sequences, key=len))
    padded: np.ndarray = np.full([len(sequences), *longest_shape], padding_value, dtype)
    for row, sequence in zip(padded, sequences):
        row[: len(sequence)] = sequence
    return padded, lengths


def predict_in_batches(
    predict_batch: Callable[[list[Example]], Iterable[Result]],
    examples: Sequence[Example],
    get_length: Callable[[Any], int] = len,
    max_batch_size: int = 0,
    max_tokens: int = 0,
) -> list[Result]:
    """Run inference on batches of similar length, which need little padding.

    Args:
        predict_batch: Maps a list of examples, longest first, to one result for each.
        examples: The inputs, in any order.
        get_length: Returns an example's length.
        max_batch_size: The maximum number of examples in a batch; 0 means no limit.
        max_tokens: A padded batch exceeds this size by at most one example; 0 means no limit.

    Returns:
        One result for each of `examples`, in their order.
    """
    lengths = [get_length(example) for example in examples]
    order = sorted(range(len(examples)), key=lengths.__getitem__, reverse=True)
    results: dict[int, Result] = {}
    start = 0
    while start < len(order):
        batch_size = max_batch_size or len(order)
        if max_tokens:
            batch_size = min(batch_size, max_tokens // max(lengths[order[start]], 1) + 1)
        indices = order[start : start + batch_size]
        results.update(zip(indices, predict_batch([examples[index] for index in indices])))
        start += batch_size
    return [results[index] for index in range(len(examples))]


class BatchesByLength:
    """An endless stream of training batches, each of sequences of similar length.

    A batch depends only on `seed` and the step, so a resumed run needs no stored random state.

    Args:
        lengths: The length of each sequence, [examples].
        batch_size: The maximum number of sequences in a batch.
        seed: The seed of each epoch's shuffle.
        max_tokens: A batch with more than about this many tokens is divided; 0 means no limit.
        second_lengths: A secondary sort key, such as the targets' lengths, [examples].

    Attributes:
        per_pass: The number of batches in an epoch.
    """

    def __init__(
        self,
        lengths: np.ndarray,
        batch_size: int,
        seed: int,
        max_tokens: int = 0,
        second_lengths: np.ndarray | None = None,
    ) -> None:
        self._sort_keys = lengths
        if second_lengths is not None:
            self._sort_keys = lengths * (second_lengths.max() + _LENGTH_JITTER) + second_lengths
        self._seed = seed
        self._epoch: int | None = None  # the epoch that _batches belongs to
        self._batches: list[np.ndarray] = []

        # A batch is a range of ranks, where the shortest sequence has rank 0.
        self._batch_ranks: list[np.ndarray] = []
        sorted_lengths = np.sort(lengths)
        for ranks in _split_evenly(np.arange(len(lengths)), batch_size):
            max_length = sorted_lengths[ranks[-1]]
            max_size = max(max_tokens // max_length, 1) if max_tokens else batch_size
            self._batch_ranks += _split_evenly(ranks, max_size)
        self.per_pass = len(self._batch_ranks)

    def at(self, step: int) -> np.ndarray:
        """Return the example indices of the batch at the 1-based `step`."""
        epoch, batch_index = divmod(step - 1, self.per_pass)
        if epoch != self._epoch:
            self._epoch = epoch
            random = np.random.RandomState([self._seed, epoch])
            jitter = _LENGTH_JITTER * random.rand(len(self._sort_keys))
            indices_by_rank = np.argsort(self._sort_keys + jitter)
            batch_order = random.permutation(self.per_pass)
            self._batches = [indices_by_rank[self._batch_ranks[index]] for index in batch_order]
        return self._batches[batch_index]


def _split_evenly(values: np.ndarray, max_size: int) -> list[np.ndarray]:
    return np.array_split(values, math.ceil(len(values) / max_size))
