"""Unroll an LSTM in TensorFlow, and carry its state from one window to the next.

    ./birnn run tutorials/exercises/unroll_with_state.py

First write `unroll`, which builds the graph of one window. Start from
lstm.zero_state(batch_size, tf.float32). Each call lstm(step_input, state) adds one step to the
graph, and returns that step's output and the new state. tf.unstack and tf.stack split and join
an axis.

    inputs          [batch_size, num_steps, input_size], a placeholder of fixed shape
    outputs         [batch_size, num_steps, units]
    initial_state   the (c, h) that the first step reads, each [batch_size, units]
    final_state     the (c, h) after the last step

Then write `run_windows`, which runs that graph on each array of `windows` in turn. The first window
starts from zeros, and each later one from the final state of the previous one. feed_dict accepts
any tensor as a key, and also a tuple of tensors such as initial_state. Return the outputs of all
the windows as one array, [batch_size, len(windows) * num_steps, units].

The result equals that of one long window. Why would the gradients differ?
"""

import sys
from pathlib import Path
from typing import Any, List, Tuple

sys.path.append(str(Path(__file__).resolve().parents[2]))

from common import exercises
from common.tf1 import tf

import numpy as np


def unroll(lstm: Any, inputs: tf.Tensor) -> Tuple[tf.Tensor, Any, Any]:
    """Return outputs, initial_state and final_state."""
    raise NotImplementedError  # your code goes here


def run_windows(
    sess: tf.Session,
    windows: List[np.ndarray],
    inputs: tf.Tensor,
    outputs: tf.Tensor,
    initial_state: Any,
    final_state: Any,
) -> np.ndarray:
    raise NotImplementedError  # your code goes here


if __name__ == "__main__":
    exercises.check_unroll_with_state(unroll, run_windows)
