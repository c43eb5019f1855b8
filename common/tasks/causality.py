"""Checking that a model which predicts the next step has no access to it."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..errors import UserError
from ..tf1 import tf


def require_no_look_ahead(
    session: tf.Session, output_name: str, feed: dict[str, Any], perturbed_feed: dict[str, Any]
) -> None:
    """Raise UserError if changing the last input step changes an earlier output.

    Args:
        session: A session with initialized variables.
        output_name: The name of a tensor of shape [batch, time, ...].
        feed: All inputs of that tensor.
        perturbed_feed: Replacements for entries of `feed`, which differ only in the last step.
    """
    output, repeated_output = (session.run(output_name, feed)[:, :-1] for _ in range(2))
    perturbed_output = session.run(output_name, {**feed, **perturbed_feed})[:, :-1]
    is_deterministic = np.array_equal(output, repeated_output)  # if not, the run reports it later
    if is_deterministic and not np.array_equal(output, perturbed_output):
        raise UserError(
            "the model is not causal: its output at a step depends on later inputs, so the target "
            "leaks and the metrics would be invalid.\nA backward RNN causes this. Use one only "
            "where the whole sequence is available, as in tutorials 01 and 13.",
            code="model_not_causal",
        )
