"""Write one step of an LSTM.

    ./birnn run tutorials/exercises/lstm_step.py

An LSTM has a cell state c and a hidden state h. One matrix product gives the input gate i, the
candidate cell state j, the forget gate f and the output gate o, in that order:

    i, j, f, o = [x, h] kernel + bias, split in four
    c          = sigmoid(f + forget_bias) * c + sigmoid(i) * tanh(j)
    h          = sigmoid(o) * tanh(c)

The arguments are:

    x        [batch, inputs]
    c, h     [batch, units], the cell state and the hidden state before the step
    kernel   [inputs + units, 4 * units]; it multiplies the concatenation of x and h
    bias     [4 * units]

Return the new c and h.
"""

import sys
from pathlib import Path
from typing import Tuple

sys.path.append(str(Path(__file__).resolve().parents[2]))

from common import exercises

import numpy as np

Array = np.ndarray


def sigmoid(z: Array) -> Array:
    return 1 / (1 + np.exp(-z))


def lstm_step(
    x: Array, c: Array, h: Array, kernel: Array, bias: Array, forget_bias: float
) -> Tuple[Array, Array]:
    raise NotImplementedError  # your code goes here


if __name__ == "__main__":
    exercises.check_lstm_step(lstm_step)
