"""The solution to ../unroll_with_state.py."""

import sys
from pathlib import Path
from typing import Any, List, Tuple

sys.path.append(str(Path(__file__).resolve().parents[3]))

from common import exercises
from common.tf1 import tf

import numpy as np


def unroll(lstm: Any, inputs: tf.Tensor) -> Tuple[tf.Tensor, Any, Any]:
    """Return outputs, initial_state and final_state."""
    initial_state = lstm.zero_state(inputs.shape[0], tf.float32)
    state = initial_state
    outputs = []
    for step_input in tf.unstack(inputs, axis=1):
        output, state = lstm(step_input, state)
        outputs.append(output)
    return tf.stack(outputs, axis=1), initial_state, state


def run_windows(
    sess: tf.Session,
    windows: List[np.ndarray],
    inputs: tf.Tensor,
    outputs: tf.Tensor,
    initial_state: Any,
    final_state: Any,
) -> np.ndarray:
    # Between windows the state is a pair of NumPy arrays, so no gradient can flow through it.
    numpy_state = sess.run(initial_state)
    results = []
    for window in windows:
        feed = {inputs: window, initial_state: numpy_state}
        window_outputs, numpy_state = sess.run([outputs, final_state], feed)
        results.append(window_outputs)
    return np.concatenate(results, axis=1)


if __name__ == "__main__":
    exercises.check_unroll_with_state(unroll, run_windows)
