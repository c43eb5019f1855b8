"""Splitting each series by time."""

from __future__ import annotations

from typing import Mapping, NamedTuple

import numpy as np

from ...data.timeseries.panel import Panel
from .config import ForecastConfig


class Split(NamedTuple):
    """A range of each series, as three [series] arrays of panel positions.

    An origin is the last step that a forecast may read. The origins run from `first_origin` to
    `last_target - 1`. Forecasts are scored from `first_target` to `last_target`, inclusive.
    """

    first_origin: np.ndarray
    first_target: np.ndarray
    last_target: np.ndarray
    stride: int = 1  # the steps from one origin to the next

    @property
    def origins(self) -> np.ndarray:
        """The positions of all origins, in ascending order."""
        counts = -((self.first_origin - self.last_target).clip(max=0) // self.stride)
        indices = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
        return np.repeat(self.first_origin, counts) + self.stride * indices

    @property
    def target_count(self) -> int:
        return int((self.last_target + 1 - self.first_target).sum())

    def chunk_origins(self, max_length: int) -> list[range]:
        """Divide `origins` into ranges within one series, which span about `max_length` steps."""
        max_length += -max_length % self.stride
        return [
            range(start, min(start + max_length, end), self.stride)
            for first, end in zip(self.first_origin.tolist(), self.last_target.tolist())
            for start in range(first, end, max_length)
        ]


class Splits(NamedTuple):
    train: Split
    valid: Split
    test: Split
    held_out: Split  # valid and test
    full: Split  # train, valid and test


def split_by_time(
    panel: Panel,
    config: ForecastConfig,
    lengths_by_split: Mapping[str, np.ndarray],
    test_length: int = 0,
) -> Splits:
    """Split each series of `panel` by its number of observations.

    The test split is the last fifth. The validation split is the tenth before it; a seventh, up
    to 200, in a short series.

    Args:
        panel: The series.
        config: The horizon and the warm-up.
        lengths_by_split: The [series] steps of "valid" or "test", if it has a table of its own.
        test_length: If not 0, the steps of every series' test split.
    """
    valid_lengths, test_lengths = lengths_by_split.get("valid"), lengths_by_split.get("test")
    if test_length:
        test_lengths = np.minimum(test_length, panel.lengths // 2)
    elif test_lengths is None and valid_lengths is not None:
        valid_lengths, test_lengths = None, valid_lengths
    last_train, last_valid = np.zeros([2, len(panel.item_ids)], np.int64)
    for index, series_slice in enumerate(panel.iter_slices()):
        observed = series_slice.start + np.flatnonzero(~np.isnan(panel.target[series_slice]))
        test_count = len(observed) // 5
        if test_lengths is not None:
            test_count = int(np.sum(observed >= series_slice.stop - test_lengths[index]))
        valid_count = max(len(observed) // 10, min(len(observed) // 7, 200))
        valid_count = min(valid_count, (len(observed) - test_count) // 2)
        last_valid[index] = observed[-1 - test_count]
        if valid_lengths is not None:
            valid_start = last_valid[index] + 1 - valid_lengths[index]
            valid_count = int(np.sum(observed >= valid_start)) - test_count
        last_train[index] = observed[-1 - test_count - valid_count]

    starts, last = panel.offsets[:-1], panel.offsets[1:] - 1
    warmup_end = starts + config.warmup_length
    first_origin = np.minimum(warmup_end, last_train - 1)
    first_origin = np.maximum(starts, first_origin)
    # Origins in the train split let a short validation split be scored at every forecast step.
    first_valid_origin = np.maximum(last_train + 1 - config.horizon, first_origin)
    stride = config.origin_stride
    return Splits(
        train=Split(first_origin, first_origin + 1, last_train),
        valid=Split(first_valid_origin, last_train + 1, last_valid, stride),
        test=Split(last_valid, last_valid + 1, last, stride),
        held_out=Split(first_valid_origin, last_train + 1, last, stride),
        full=Split(first_origin, first_origin + 1, last),
    )
