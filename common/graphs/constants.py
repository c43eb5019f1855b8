"""Propagating scalar constants through a graph, to find its dead branches and constant masks."""

from __future__ import annotations

from typing import Any, Callable, Mapping

import numpy as np

from ..tf1 import tf
from .index import SWITCH_OPS, GraphIndex, get_data_inputs, get_node_name

_UNIFORM_NOISE_OPS = ("RandomUniform", "StatelessRandomUniform")
_FORWARDING_OPS = ("Identity", "Enter", "PlaceholderWithDefault", "StopGradient")
# Each is monotonic in one operand while the other is constant, so it maps bounds to bounds.
_MONOTONIC_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "Add": np.add,
    "AddV2": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Floor": np.floor,
    "Less": np.less,
    "LessEqual": np.less_equal,
    "Greater": np.greater,
    "GreaterEqual": np.greater_equal,
}
_SCALAR_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **_MONOTONIC_FUNCTIONS,
    "RealDiv": np.divide,
    "Equal": np.equal,
    "NotEqual": np.not_equal,
    "LogicalNot": np.logical_not,
    "LogicalAnd": np.logical_and,
    "LogicalOr": np.logical_or,
}


class ConstantValues:
    """What the scalar constants of a graph determine. A PlaceholderWithDefault has its default.

    Args:
        index: The graph.
        overrides: Scalars that replace the values of nodes, by name.

    Attributes:
        dead_nodes: The nodes in the branches of tf.cond that are never taken.
    """

    def __init__(
        self, index: GraphIndex, overrides: Mapping[str, np.ndarray] | None = None
    ) -> None:
        overrides = overrides or {}
        self.dead_nodes: set[str] = set()
        self._index = index
        self._dead_outputs: set[str] = set()
        # The value of all elements; or for a function of uniform noise, its values at both ends.
        self._values: dict[str, np.ndarray] = dict(overrides)
        if not index.find_nodes(*SWITCH_OPS, "Select", *_UNIFORM_NOISE_OPS):
            return  # no caller needs a value then
        with np.errstate(all="ignore"):
            for node in index.sort_topologically():
                if node.name not in overrides:
                    self._visit_node(node)

    def get_value(self, tensor: str) -> np.ndarray | None:
        """Return the scalar that every element of `tensor` equals, or None if it is unknown."""
        value = self._values.get(tensor)
        return None if value is None or value.ndim else value

    def is_dead(self, tensor: str) -> bool:
        """Return whether `tensor`, or a control input, is never computed."""
        return tensor in self._dead_outputs or get_node_name(tensor) in self.dead_nodes

    def is_unit_noise(self, tensor: str) -> bool:
        """Return whether `tensor` is uniform noise in [0, 1)."""
        bounds = self._values.get(tensor)
        if bounds is None or not bounds.ndim or bounds.dtype.kind != "f":
            return False
        return bool(np.array_equal(bounds, _get_noise_bounds(bounds.dtype)))

    def is_inert_noise(self, name: str) -> bool:
        """Return whether noise node `name` affects no value, as in floor(1 + noise)."""
        pending, visited = [name], set()
        while pending:
            name = pending.pop()
            if name in visited or name in self.dead_nodes or self.get_value(name) is not None:
                continue
            visited.add(name)
            consumers = self._index.get_data_consumers(name)
            if name not in self._values or not consumers:
                return False
            pending += [node.name for node in consumers]
        return True

    def _visit_node(self, node: Any) -> None:
        inputs = get_data_inputs(node)
        if node.op == "Merge":
            live_inputs = [tensor for tensor in inputs if not self.is_dead(tensor)]
            if all(self._index.get_producer(name).op == "NextIteration" for name in live_inputs):
                self.dead_nodes.add(node.name)
            elif len(live_inputs) == 1 and live_inputs[0] in self._values:
                self._values[node.name] = self._values[live_inputs[0]]
            return
        if self._dead_outputs and any(map(self.is_dead, node.input)):
            self.dead_nodes.add(node.name)
        if node.op in SWITCH_OPS and len(inputs) == 2:
            outputs = (node.name, f"{node.name}:1")  # for a false and a true predicate
            if inputs[0] in self._values:
                self._values.update(dict.fromkeys(outputs, self._values[inputs[0]]))
            predicate = self.get_value(inputs[1])
            if predicate is not None:
                self._dead_outputs.add(outputs[not predicate])
            return
        value = _evaluate_node(node, [self._values.get(tensor) for tensor in inputs])
        if value is not None:
            value = np.asarray(value)
            is_collapsed = value.ndim and value[0] == value[1]
            self._values[node.name] = np.asarray(value[0]) if is_collapsed else value


def _get_noise_bounds(dtype: Any) -> np.ndarray:
    return np.array([0, 1 - np.finfo(dtype).eps], dtype)


def _evaluate_node(node: Any, operands: list[Any]) -> Any:
    """Return the value or the bounds of `node`, or None. `operands` are those of its inputs."""

    def get_dtype(attribute: str) -> Any:
        dtype = tf.as_dtype(node.attr[attribute].type)
        is_supported = dtype.is_floating or dtype.is_integer or dtype.is_bool
        return dtype.as_numpy_dtype if is_supported and dtype != tf.bfloat16 else None

    op = node.op
    if op == "Const":
        tensor = node.attr["value"].tensor
        is_scalar = not tensor.tensor_shape.dim and get_dtype("dtype")
        return tf.make_ndarray(tensor) if is_scalar else None
    if op in _UNIFORM_NOISE_OPS:
        return get_dtype("dtype") and _get_noise_bounds(get_dtype("dtype"))
    if op in ("ZerosLike", "OnesLike"):
        return get_dtype("T") and np.array(op == "OnesLike", get_dtype("T"))
    if not operands:
        return None
    if op in _FORWARDING_OPS:
        return operands[0]
    scalars = [value for value in operands if value is not None and not value.ndim]
    if op in ("Select", "SelectV2") and operands[0] is not None and not operands[0].ndim:
        return operands[1 if operands[0] else 2]
    if op == "Mul" and any(value == 0 for value in scalars):  # rate * cast(is_training)
        return np.zeros_like(scalars[0])
    if any(value is None for value in operands):
        return None
    if op == "Cast":
        return get_dtype("DstT") and scalars[0].astype(get_dtype("DstT")) if scalars else None
    functions = {0: _SCALAR_FUNCTIONS, 1: _MONOTONIC_FUNCTIONS}.get(
        len(operands) - len(scalars), {}
    )
    return functions[op](*operands) if op in functions else None
