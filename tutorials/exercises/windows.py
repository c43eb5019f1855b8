"""Write the windows of truncated backpropagation through time.

    ./birnn run tutorials/exercises/windows.py

Cut the text into batch_size rows of equal length, and drop the remainder. Then cut the rows into
windows of num_steps words. Each word's target is the next word of its row. Drop a last window that
would be short. For 0 to 13, with batch_size 2 and num_steps 3:

                 words                     targets
    window 0     0  1  2 /  7  8  9        1  2  3 /  8  9 10
    window 1     3  4  5 / 10 11 12        4  5  6 / 11 12 13

Return the words and the targets, each [windows, batch_size, num_steps]. Why must a row continue at
the same batch index in the next window?
"""

import sys
from pathlib import Path
from typing import Tuple

sys.path.append(str(Path(__file__).resolve().parents[2]))

from common import exercises

import numpy as np

Array = np.ndarray


def cut_into_windows(text: Array, batch_size: int, num_steps: int) -> Tuple[Array, Array]:
    raise NotImplementedError  # your code goes here


if __name__ == "__main__":
    exercises.check_windows(cut_into_windows)
