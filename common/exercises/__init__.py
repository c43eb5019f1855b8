"""The checks of tutorials/exercises/: a learner's function against TensorFlow or brute force.

Each check prints one line if the function is correct. Otherwise it reports the first mismatch and
exits with status 1. It also recomputes the usual mistakes, and names the one that gives the same
result. The exercise's docstring specifies the function's arguments and shapes.
"""

from .numpy_checks import (
    check_gradient_through_time,
    check_gru_step,
    check_lstm_step,
    check_masked_loss,
    check_viterbi,
    check_windows,
)
from .tensorflow_checks import check_dynamic_rnn_loss, check_unroll_with_state

__all__ = [
    "check_dynamic_rnn_loss",
    "check_gradient_through_time",
    "check_gru_step",
    "check_lstm_step",
    "check_masked_loss",
    "check_unroll_with_state",
    "check_viterbi",
    "check_windows",
]
