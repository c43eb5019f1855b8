"""The solution to ../dynamic_rnn_loss.py."""

import sys
from pathlib import Path
from typing import Any, Tuple

sys.path.append(str(Path(__file__).resolve().parents[3]))

from common import exercises
from common.tf1 import tf


def build_loss(
    lstm: Any, projection: Any, inputs: tf.Tensor, lengths: tf.Tensor, labels: tf.Tensor
) -> Tuple[tf.Tensor, Any]:
    # Only final_state needs sequence_length. The padding follows the tokens, so it cannot change
    # their outputs, and the mask removes its own losses.
    outputs, state = tf.nn.dynamic_rnn(lstm, inputs, sequence_length=lengths, dtype=tf.float32)
    logits = projection(outputs)
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)
    mask = tf.sequence_mask(lengths, tf.shape(labels)[1], dtype=tf.float32)
    loss = tf.reduce_sum(losses * mask) / tf.reduce_sum(mask)
    return loss, state


if __name__ == "__main__":
    exercises.check_dynamic_rnn_loss(build_loss)
