"""The named inputs and outputs of a graph. Commands look them up by name in a saved run."""

from __future__ import annotations

from .tf1 import tf


def floats(name: str, *shape: int | None, dtype: str = "float32") -> tf.Tensor:
    """Create a floating-point placeholder. None in `shape` is a dimension of any size."""
    return tf.placeholder(dtype, shape, name)


def integers(name: str, *shape: int | None) -> tf.Tensor:
    """Create an int32 placeholder. None in `shape` is a dimension of any size."""
    return tf.placeholder(tf.int32, shape, name)


def expose(**nodes: tf.Tensor | tf.Operation) -> None:
    """Name each tensor or op: after expose(cost=...), "cost:0" fetches it (see tutorial 05)."""
    for name, node in nodes.items():
        if isinstance(node, tf.Operation):
            tf.group(node, name=name)
        else:
            tf.identity(node, name=name)
