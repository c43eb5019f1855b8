"""The solution to ../lstm_step.py."""

import sys
from pathlib import Path
from typing import Tuple

sys.path.append(str(Path(__file__).resolve().parents[3]))

from common import exercises

import numpy as np

Array = np.ndarray


def sigmoid(z: Array) -> Array:
    return 1 / (1 + np.exp(-z))


def lstm_step(
    x: Array, c: Array, h: Array, kernel: Array, bias: Array, forget_bias: float
) -> Tuple[Array, Array]:
    i, j, f, o = np.split(np.hstack([x, h]) @ kernel + bias, 4, axis=1)
    c = sigmoid(f + forget_bias) * c + sigmoid(i) * np.tanh(j)
    return c, sigmoid(o) * np.tanh(c)


if __name__ == "__main__":
    exercises.check_lstm_step(lstm_step)
