"""The solution to ../gru_step.py."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[3]))

from common import exercises

import numpy as np

Array = np.ndarray


def sigmoid(z: Array) -> Array:
    return 1 / (1 + np.exp(-z))


def gru_step(
    x: Array,
    h: Array,
    gate_kernel: Array,
    gate_bias: Array,
    candidate_kernel: Array,
    candidate_bias: Array,
) -> Array:
    r, u = np.split(sigmoid(np.hstack([x, h]) @ gate_kernel + gate_bias), 2, axis=1)
    candidate = np.tanh(np.hstack([x, r * h]) @ candidate_kernel + candidate_bias)
    return u * h + (1 - u) * candidate  # u acts as the forget gate, 1 - u as the input gate


if __name__ == "__main__":
    exercises.check_gru_step(gru_step)
