"""Matching the ops that compute a tensor against a pattern.

A pattern is one of:
    a string, which binds any tensor to that name, and the same tensor wherever it recurs;
    a number, which matches a constant scalar of that value;
    a tuple ("Op", *inputs), or ("Op:N", *inputs) for output N, whose inputs are patterns.
"""

from __future__ import annotations

from typing import Any, Dict, Iterator, Sequence

import numpy as np

from ...graphs.index import ADD_OPS
from ...tf1 import tf

Bindings = Dict[str, tf.Tensor]

_COMMUTATIVE_OPS = ("Add", "Mul")


def match_pattern(tensor: tf.Tensor, pattern: Any) -> Bindings | None:
    """Return the tensors that the names in `pattern` bind, or None if `tensor` does not match."""
    return next(_generate_matches([tensor], [pattern], {}), None)


def _generate_matches(
    tensors: Sequence[tf.Tensor], patterns: Sequence[Any], bindings: Bindings
) -> Iterator[Bindings]:
    """Yield each extension of `bindings` with which `tensors` match `patterns` pairwise."""
    if not patterns:
        yield bindings
        return
    (tensor, *other_tensors), (pattern, *other_patterns) = tensors, patterns
    if isinstance(pattern, str):
        if bindings.get(pattern, tensor) is tensor:
            yield from _generate_matches(
                other_tensors, other_patterns, {**bindings, pattern: tensor}
            )
    elif not isinstance(pattern, tuple):
        if tensor.shape.ndims == 0 and np.array_equal(tf.get_static_value(tensor), pattern):
            yield from _generate_matches(other_tensors, other_patterns, bindings)
    elif _describe_output(tensor) == pattern[0] and len(tensor.op.inputs) == len(pattern) - 1:
        inputs = list(tensor.op.inputs)
        for order in [inputs, inputs[::-1]] if pattern[0] in _COMMUTATIVE_OPS else [inputs]:
            yield from _generate_matches(
                [*order, *other_tensors], [*pattern[1:], *other_patterns], bindings
            )


def _describe_output(tensor: tf.Tensor) -> str:
    op = tensor.op
    if op.type == "MatMul" and (op.get_attr("transpose_a") or op.get_attr("transpose_b")):
        return "TransposedMatMul"
    if len(op.outputs) > 1:
        return f"{op.type}:{tensor.value_index}"
    return "Add" if op.type in ADD_OPS else str(op.type)
