"""Write a loss that ignores padding.

    ./birnn run tutorials/exercises/masked_loss.py

Return the mean cross-entropy over the tokens that are not padding.

    logits    [batch, time, classes]
    labels    [batch, time]
    lengths   [batch]; a row's later steps are padding

A token's cross-entropy is the negative log of its label's softmax probability. Don't compute that
probability: np.exp(1000) overflows, and np.exp(-1000) underflows to 0, whose log is -inf. Use the
log-sum-exp trick on the logits of each step:

    z    = logits - max(logits)
    loss = log(sum(exp(z))) - z[label]

Why does subtracting the maximum leave the loss unchanged?
"""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2]))

from common import exercises

import numpy as np

Array = np.ndarray


def masked_loss(logits: Array, labels: Array, lengths: Array) -> float:
    raise NotImplementedError  # your code goes here


if __name__ == "__main__":
    exercises.check_masked_loss(masked_loss)
