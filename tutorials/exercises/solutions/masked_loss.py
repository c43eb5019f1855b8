"""The solution to ../masked_loss.py."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[3]))

from common import exercises

import numpy as np

Array = np.ndarray


def masked_loss(logits: Array, labels: Array, lengths: Array) -> float:
    z = logits - logits.max(axis=2, keepdims=True)  # softmax is shift-invariant
    z_label = np.take_along_axis(z, labels[:, :, None], axis=2)[:, :, 0]
    losses = np.log(np.exp(z).sum(axis=2)) - z_label
    is_token = np.arange(labels.shape[1]) < lengths[:, None]
    return float(losses[is_token].mean())


if __name__ == "__main__":
    exercises.check_masked_loss(masked_loss)
