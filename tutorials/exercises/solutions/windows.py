"""The solution to ../windows.py."""

import sys
from pathlib import Path
from typing import Tuple

sys.path.append(str(Path(__file__).resolve().parents[3]))

from common import exercises

import numpy as np

Array = np.ndarray


def cut_into_windows(text: Array, batch_size: int, num_steps: int) -> Tuple[Array, Array]:
    # A row keeps its batch index, because the state at that index is carried to the next window.
    row_length = len(text) // batch_size
    rows = text[: batch_size * row_length].reshape(batch_size, row_length)
    starts = range(0, row_length - num_steps, num_steps)
    words = [rows[:, start : start + num_steps] for start in starts]
    targets = [rows[:, start + 1 : start + 1 + num_steps] for start in starts]
    return np.array(words), np.array(targets)


if __name__ == "__main__":
    exercises.check_windows(cut_into_windows)
