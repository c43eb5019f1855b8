"""Write one step of a GRU.

    ./birnn run tutorials/exercises/gru_step.py

A GRU has a hidden state h, no cell state, and two gates. The reset gate r controls how much of h
enters the candidate state, and the update gate u how much of h is kept:

    r, u      = sigmoid([x, h] gate_kernel + gate_bias), split in two
    candidate = tanh([x, r * h] candidate_kernel + candidate_bias)
    h         = u * h + (1 - u) * candidate

x is [batch, inputs], and h is [batch, units]. Return the new h. Which gate corresponds to the
LSTM's forget gate?
"""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2]))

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
    raise NotImplementedError  # your code goes here


if __name__ == "__main__":
    exercises.check_gru_step(gru_step)
