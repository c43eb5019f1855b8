"""The solution to ../gradient_through_time.py."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[3]))

from common import exercises

import numpy as np

Array = np.ndarray


def gradient_of_w(h: Array, w: Array) -> Array:
    d_w = np.zeros_like(w)
    d_h_from_next_step = np.zeros(len(w))
    for t in range(len(h) - 1, 0, -1):
        d_h = 1 + d_h_from_next_step  # the 1 is this step's own term of the loss
        d_sum = d_h * (1 - h[t] ** 2)
        d_w += np.outer(h[t - 1], d_sum)
        d_h_from_next_step = d_sum @ w.T
    return d_w


if __name__ == "__main__":
    exercises.check_gradient_through_time(gradient_of_w)
