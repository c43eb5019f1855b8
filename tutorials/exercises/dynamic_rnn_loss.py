"""Run tf.nn.dynamic_rnn on a padded batch, and write a loss that ignores the padding.

    ./birnn run tutorials/exercises/dynamic_rnn_loss.py

Run `lstm` over `inputs` from a zero state, and map its outputs to logits with `projection`.

    projection   a dense layer; projection(outputs) is [batch, time, classes]
    inputs       [batch, time, input_size]
    lengths      [batch]; a row's later steps are padding, and every row may have some
    labels       [batch, time]

batch and time are unknown until the graph runs, so read them with tf.shape. You also need
tf.sequence_mask and tf.nn.sparse_softmax_cross_entropy_with_logits. Return two values:

    loss          the mean cross-entropy over the tokens that are not padding
    final_state   the (c, h) after each row's last token, each [batch, units]

Which of the two would change if dynamic_rnn did not know the lengths?
"""

import sys
from pathlib import Path
from typing import Any, Tuple

sys.path.append(str(Path(__file__).resolve().parents[2]))

from common import exercises
from common.tf1 import tf


def build_loss(
    lstm: Any, projection: Any, inputs: tf.Tensor, lengths: tf.Tensor, labels: tf.Tensor
) -> Tuple[tf.Tensor, Any]:
    raise NotImplementedError  # your code goes here


if __name__ == "__main__":
    exercises.check_dynamic_rnn_loss(build_loss)
