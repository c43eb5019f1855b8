"""Write a gradient through time.

    ./birnn run tutorials/exercises/gradient_through_time.py

An RNN has computed h[t] = tanh(x[t] + h[t-1] @ w). In tutorial 00 the loss depends only on the
last hidden state. Here it is the sum of all the hidden states, as in a language model, so each step
contributes its own term.

    h   [steps + 1, units]; h[0] is the zero state
    w   [units, units]

Return d loss / d w. You don't need x.
"""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2]))

from common import exercises

import numpy as np

Array = np.ndarray


def gradient_of_w(h: Array, w: Array) -> Array:
    raise NotImplementedError  # your code goes here


if __name__ == "__main__":
    exercises.check_gradient_through_time(gradient_of_w)
