"""The check at the end of training: `birnn predict` must reproduce the script's predictions."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Sequence

from ..errors import CommandError, UserError, log_info
from ..tasks.base import Dataset
from .trained_model import TrainedModel

_TOLERANCE = 2e-3  # probabilities are printed with four decimals, and rounding varies by batch
_MAX_EXCERPT_LENGTH = 60
_NONDETERMINISTIC_MESSAGE = (
    "its predictions for one input vary between calls, as with dropout that is never disabled.\n"
    "Give the rate with tf.placeholder_with_default, feed it only in training, and train again."
)
_MISMATCH_MESSAGE = (
    "it predicts {actual!r} where the script computed {expected!r}.\nDoes the script transform its "
    "inputs in NumPy, or use the rest of the batch? Do that per example, inside the graph."
)


def find_prediction_fault(directory: Path, dataset: Dataset) -> CommandError | None:
    """Load the saved model as predict does, and run it twice on a few test examples.

    Returns:
        The fault if the graph is incomplete, the two results differ, or they differ from
        `dataset.reference_predictions`. Otherwise None.
    """
    model = TrainedModel(directory, is_running=True)
    try:
        model.require_complete_graph()
    except UserError as error:
        return error
    inputs = dataset.get_reference_inputs()
    with model.open_session([*model.spec.inputs, *model.spec.outputs]) as session:
        columns, repeated_columns = (model.spec.predict(session, inputs) for _ in range(2))
    if columns != repeated_columns:
        return CommandError(_NONDETERMINISTIC_MESSAGE, code="nondeterministic_predictions")
    if dataset.reference_predictions is None:
        log_info(
            "The script does not call record_predictions, so birnn predict was not compared with "
            "its predictions."
        )
        return None
    for actual, expected in zip(zip(*columns), zip(*dataset.reference_predictions)):
        actual = actual[: len(expected)]
        if not _is_same_prediction(actual, expected):
            message = _MISMATCH_MESSAGE.format(
                actual=" ".join(actual)[:_MAX_EXCERPT_LENGTH],
                expected=" ".join(expected)[:_MAX_EXCERPT_LENGTH],
            )
            return CommandError(message, code="prediction_mismatch")
    return None


def _is_same_prediction(actual: Sequence[str], expected: Sequence[str]) -> bool:
    """Compare only the last cells if they are numbers, because two labels may tie."""
    try:
        actual_value, expected_value = float(actual[-1]), float(expected[-1])
    except ValueError:
        return list(actual) == list(expected)
    return math.isclose(actual_value, expected_value, rel_tol=_TOLERANCE, abs_tol=_TOLERANCE)
