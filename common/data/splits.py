"""Held-out splits, and the sampling of training examples."""

from __future__ import annotations

from typing import Callable, Iterable, Mapping, NamedTuple, Sequence, Sized, TypeVar

import numpy as np
import pandas as pd

from ..errors import log_info

TEST_FRACTION = 0.2
_MIN_GROUPS = 10

SplitData = TypeVar("SplitData", bound=Sized)


class Labelled(NamedTuple):
    """Inputs `x`, [examples, ...], and their targets `y`, [examples]."""

    x: np.ndarray
    y: np.ndarray

    def take(self, rows: np.ndarray | slice) -> Labelled:
        """Return the examples at the indices `rows`."""
        return Labelled(self.x[rows], self.y[rows])


class Split(NamedTuple):
    """The row indices on each side of a split."""

    kept: np.ndarray
    held_out: np.ndarray


def hash_rows(rows: Iterable[np.ndarray]) -> np.ndarray:
    """Return an int64 hash of each array in `rows`. It is stable only within one process."""
    return np.fromiter((hash(row.tobytes()) for row in rows), np.int64)


def hold_out(
    keys: np.ndarray, fraction: float, classes: np.ndarray | None = None, from_end: bool = False
) -> Split:
    """Make a grouped and stratified split of the rows.

    The split ignores --seed, so that runs with different seeds are evaluated on the same rows.

    Args:
        keys: The group of each row, [rows]. A group is never divided between the two sides.
        fraction: The fraction of each class's groups to hold out.
        classes: The class of each row, [rows]. None treats all rows as one class.
        from_end: Whether to hold out the last groups instead of random ones.
    """
    group_ids, unique_keys = pd.factorize(keys)
    if len(unique_keys) < _MIN_GROUPS:  # too few distinct inputs to withhold any from training
        group_ids = np.arange(len(keys))
    group_count = group_ids.max() + 1
    if classes is None:
        group_classes = np.zeros(group_count, int)
    else:
        is_first_in_group = ~pd.Series(group_ids).duplicated().to_numpy()
        group_classes = classes[is_first_in_group]

    # Hold out the first round(fraction * n) of each class's n groups, clipped to [1, n - 1].
    if from_end:
        group_order = np.arange(group_count)[::-1]
    else:
        group_order = np.random.RandomState(0).permutation(group_count)
    groups_by_class = pd.Series(group_order).groupby(group_classes[group_order])
    class_sizes = groups_by_class.transform("size").to_numpy()
    held_out_counts = np.clip(np.round(class_sizes * fraction), 1, class_sizes - 1)
    is_rank_held_out = groups_by_class.cumcount().to_numpy() < held_out_counts

    row_ranks = np.argsort(group_order)[group_ids]
    rows = np.argsort(row_ranks, kind="stable")
    is_held_out = is_rank_held_out[row_ranks[rows]]
    return Split(kept=rows[~is_held_out], held_out=rows[is_held_out])


def create_missing_splits(
    splits: Mapping[str, SplitData],
    fractions: Mapping[str, float],
    divide: Callable[[SplitData, float], tuple[SplitData, SplitData]],
) -> dict[str, SplitData]:
    """Hold out each missing split from the training split.

    Args:
        splits: The user's splits by name, including "train". One of length 0 counts as missing.
        fractions: The required splits, in the order in which they are held out. Each takes its
            fraction of what the earlier ones left of the training split.
        divide: Maps the training split and a fraction to the remaining and the held-out data.

    Returns:
        A copy of `splits` that has every key of `fractions`.
    """
    result = dict(splits)
    for name, fraction in fractions.items():
        if not len(result.get(name, ())):
            result["train"], result[name] = divide(result["train"], fraction)
    return result


def warn_on_overlap(train_keys: np.ndarray, test_keys: np.ndarray, unit: str) -> None:
    """Log how many `test_keys` are among `train_keys`. `unit` is a plural noun, such as "rows"."""
    is_duplicate = pd.Series(test_keys).isin(train_keys)
    if is_duplicate.any():
        log_info(
            f"{is_duplicate.sum():,} of the {len(is_duplicate):,} test {unit} "
            f"({is_duplicate.mean():.1%}) also occur in the training data, so they do not measure "
            "generalization."
        )


def weighted_sample(weights: np.ndarray, count: int, seed: Sequence[int]) -> np.ndarray:
    """Sample `count` sorted indices without replacement, in proportion to `weights`, [examples].

    This is Efraimidis and Spirakis's method: each index gets an exponentially distributed key with
    mean 1 / weight, and the smallest keys are selected.
    """
    keys = np.random.RandomState(seed).exponential(scale=1 / weights)
    return np.sort(np.argsort(keys)[:count])


class BatchOrder:
    """An endless stream of batches of row indices, in the order of TensorFlow's MNIST loader.

    Each epoch shuffles the previous epoch's order, and a batch may span two epochs. A resumed run
    replays the shuffles, so it needs no stored random state.

    Args:
        row_count: The number of training examples.
        batch_size: The number of indices in a batch.
        seed: The seed of the shuffles.
        shuffle_first: Whether to shuffle the first epoch too.
    """

    def __init__(
        self, row_count: int, batch_size: int, seed: int, shuffle_first: bool = True
    ) -> None:
        self._batch_size = batch_size
        self._random = np.random.RandomState(seed)
        self._order = np.arange(row_count)
        self._epoch = 0  # the epoch that _order belongs to
        if shuffle_first:
            self._shuffle()

    def at(self, step: int) -> np.ndarray:
        """Return the row indices of the batch at the 1-based `step`, which must not decrease."""
        position = (step - 1) * self._batch_size
        end = position + self._batch_size
        chunks = []
        while position < end:
            epoch, offset = divmod(position, len(self._order))
            while self._epoch < epoch:
                self._shuffle()
                self._epoch += 1
            chunk = self._order[offset : offset + end - position]
            chunks.append(chunk)
            position += len(chunk)
        return np.concatenate(chunks)

    def _shuffle(self) -> None:
        self._order = self._order[self._random.permutation(len(self._order))]
