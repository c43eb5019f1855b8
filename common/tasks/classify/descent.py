"""Adapting tutorial 08's SGD to a user's table or series. Images keep the source's settings."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...errors import log_info
from ...options import TableOptions, option
from .dataset import Examples

_VALUES_PER_BATCH = 100_000  # inputs and logits; it bounds the time of an update on a wide table
_POWER_ITERATION_COUNT = 10


class DescentOptions(TableOptions):
    """The limits of `choose_sgd_settings`. The tutorial declares the options without a default."""

    learning_rate: float
    batch_size: int

    relative_rate: float = option(
        1.0,
        "on a table, the learning rate times the cost's curvature, unless --learning-rate is given",
        zero=True,
    )
    max_batch_size: int = option(
        500,
        "on a table, the largest batch, unless --batch-size or --learning-rate is given",
        zero=True,
    )

    def __init__(self, **values: Any) -> None:
        if "learning_rate" in values:
            values.setdefault("relative_rate", 0)
        if "learning_rate" in values or "batch_size" in values:
            values.setdefault("max_batch_size", 0)
        super().__init__(**values)


def choose_sgd_settings(data: Examples, options: DescentOptions) -> tuple[float, int]:
    """Return a learning rate and a batch size with which softmax regression converges on `data`.

    Gradient descent is stable at the inverse of the cost's curvature, which on a table is far
    above MNIST's rate. A larger batch offsets the noise that the higher rate adds.
    """
    learning_rate, batch_size = options.learning_rate, options.batch_size
    if data.spec.reads == "images" and not data.spec.table:
        return learning_rate, batch_size
    affordable_size = _VALUES_PER_BATCH // (data.train.x[0].size + len(data.spec.labels))
    batch_size = max(batch_size, min(options.max_batch_size, affordable_size, len(data.train.y)))
    if options.relative_rate:
        # Rounded, so that a resumed run gets the same rate on another CPU.
        learning_rate = float(f"{options.relative_rate / _bound_curvature(data, batch_size):.2g}")
    if (learning_rate, batch_size) != (options.learning_rate, options.batch_size):
        log_info(
            f"On this dataset, the learning rate is {learning_rate:g}, in batches of {batch_size}."
        )
    return learning_rate, batch_size


def _bound_curvature(data: Examples, batch_size: int) -> float:
    """Return an upper estimate of the largest eigenvalue of a batch's Hessian.

    The softmax contributes at most 1/2. The inputs contribute the largest eigenvalue of x'x / n,
    found by power iteration, and a term for sampling that shrinks with `batch_size`.
    """
    input_count, example_count = data.train.x[0].size, len(data.train.y)
    vector = np.random.RandomState(0).randn(input_count)
    for _ in range(_POWER_ITERATION_COUNT):
        direction = vector / (np.linalg.norm(vector) or 1)
        vector, squared_norm = np.zeros(input_count), 0.0
        for batch in data.pieces(data.train):
            x = batch.reshape(-1, input_count)
            vector += x @ direction @ x / example_count
            squared_norm += np.vdot(x, x) / example_count
    eigenvalue = max(float(np.linalg.norm(vector)), 1)  # the bias's input is 1
    return (eigenvalue + squared_norm / batch_size) / 2
