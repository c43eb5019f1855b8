"""Helpers for the tutorials' show_* functions."""

from __future__ import annotations

import re
from functools import wraps
from typing import Any, Callable

import numpy as np

from .tf1 import tf

# The stable substring of each expected error message. The rest contains paths and op names, and
# differs between the runtimes.
_STABLE_MESSAGE_PATTERN = re.compile(
    r"setting an array element with a sequence|'\w+' object has no attribute '\w+'"
    r"|Dimensions must be equal, but are \d+ and \d+|expected ndim=\d, found ndim=\d"
    r"|Expected shape for Tensor|Size of out_backprop doesn't match computed"
    r"|unexpected keyword argument '\w+'"
)


def in_own_graph(demonstration: Callable[..., None]) -> Callable[..., None]:
    """Decorate `demonstration` to run in a new graph with seed 0, separate from the model's."""

    @wraps(demonstration)
    def run_in_new_graph(*arguments: Any, **keywords: Any) -> None:
        with tf.Graph().as_default():
            tf.set_random_seed(0)
            demonstration(*arguments, **keywords)

    return run_in_new_graph


def outcome(function: Callable[..., object], *arguments: Any) -> str:
    """Call `function(*arguments)`, and return "runs" or "raises <type> (<message excerpt>)"."""
    try:
        function(*arguments)
    except (AttributeError, TypeError, ValueError, tf.errors.InvalidArgumentError) as error:
        match = _STABLE_MESSAGE_PATTERN.search(str(error))
        excerpt = match[0] if match else str(error).partition("\n")[0]
        return f"raises {type(error).__name__} ({excerpt})"
    return "runs"


def agree(first: Any, second: Any) -> bool:
    """Return whether two arrays have the same shape, and equal values up to float32 rounding."""
    if np.shape(first) != np.shape(second):
        return False
    return np.allclose(first, second, rtol=1e-5, atol=1e-6)
