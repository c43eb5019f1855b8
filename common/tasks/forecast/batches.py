"""Training data: windows for truncated backpropagation through time, and single origins."""

from __future__ import annotations

import math
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np

from .series import ScaledSeries, pad_positions
from .splits import Split

_MAX_SAMPLED_ORIGINS = 40_000
_MAX_SAMPLED_VALUES = 6_000_000  # origins times the inputs and the horizon
_MIN_WINDOWS_PER_ROW = 4
_MIN_ROWS_PER_SERIES = 4  # on average; a shorter series trains better as one row


class Window(NamedTuple):
    positions: np.ndarray  # [batch, num_steps]; each row continues that of the previous window
    is_first: bool  # whether the rows start here, with no state to carry


class WindowLoader:
    """Batches of rows of similar length, each cut into consecutive windows.

    A row is a whole series, or a chunk of one if there are too few to fill a batch.

    Args:
        series: The source of the inputs and targets.
        split: The origins to train on.
        batch_size: The maximum number of rows in a window.
        num_steps: The maximum number of steps in a window.
        row_length: If not 0, long series are cut into shuffled rows of this many steps, so that
            consecutive updates do not all see the same few series.
    """

    def __init__(
        self,
        series: ScaledSeries,
        split: Split,
        batch_size: int,
        num_steps: int,
        row_length: int = 0,
    ) -> None:
        self.series = series
        self.split = split
        self._origins = split.origins
        origins_per_row = math.ceil(len(self._origins) / batch_size)
        if 0 < _MIN_ROWS_PER_SERIES * row_length < len(self._origins) / len(split.first_origin):
            rows = split.chunk_origins(row_length)
            rows = [rows[index] for index in np.random.RandomState(0).permutation(len(rows))]
        else:
            rows = split.chunk_origins(max(origins_per_row, _MIN_WINDOWS_PER_ROW * num_steps))
        rows.sort(key=len)
        self._batches = []
        for first_row in range(0, len(rows), batch_size):
            positions, _ = pad_positions(rows[first_row : first_row + batch_size])
            starts = range(0, positions.shape[1], num_steps)
            self._batches.append(
                [Window(positions[:, start : start + num_steps], start == 0) for start in starts]
            )

    def __len__(self) -> int:
        return sum(map(len, self._batches))

    def sample_epoch(self, window_count: int, seed: list[int]) -> list[Window]:
        """Shuffle the batches by `seed`, and cycle through them for `window_count` windows."""
        order = np.random.RandomState(seed).permutation(len(self._batches))
        windows = [window for index in order for window in self._batches[index]]
        return list(islice(cycle(windows), window_count))

    def get_origin_indices(self, window: Window) -> np.ndarray:
        """Return the index in `split.origins` of each position of `window`; 0 for padding."""
        return np.searchsorted(self._origins, window.positions)

    def load_window(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """Return x, [batch, time, inputs], and the target changes, [batch, time, horizon]."""
        series, positions = self.series, window.positions
        return series.get_inputs(positions), series.get_target_changes(self.split, positions)


def sample_examples(series: ScaledSeries, split: Split) -> tuple[np.ndarray, np.ndarray]:
    """Return x, [origins, inputs], and the target changes at a fixed sample of `split.origins`."""
    count = min(_MAX_SAMPLED_ORIGINS, _MAX_SAMPLED_VALUES // series.values_per_step)
    origins = np.random.RandomState(0).permutation(split.origins)[:count]
    return series.get_inputs(origins), series.get_target_changes(split, origins)
