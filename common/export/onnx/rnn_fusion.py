"""Replacing a loop over stock LSTM or GRU cells with ONNX's LSTM and GRU, which run faster.

Every variable and every output of the loop must match. Any other loop stays a loop.
"""

from __future__ import annotations

from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from ...tf1 import tf
from .flat_graph import FlatGraph
from .patterns import Bindings, match_pattern


def _build_affine_pattern(state: Any, name: str) -> Any:
    product = ("MatMul", ("ConcatV2", "x", state, 1), f"{name}_kernel")
    return ("Add", product, f"{name}_bias")


_LSTM_GATES = _build_affine_pattern("h", "gate")
_I, _J, _F, _O = ((f"Split:{index}", 1, _LSTM_GATES) for index in range(4))
_LSTM_C = (
    "Add",
    ("Mul", ("Sigmoid", ("Add", _F, "forget_bias")), "c"),
    ("Mul", ("Sigmoid", _I), ("Tanh", _J)),
)
_LSTM_H = ("Mul", ("Sigmoid", _O), ("Tanh", _LSTM_C))
_RESET, _UPDATE = (
    (f"Split:{index}", 1, ("Sigmoid", _build_affine_pattern("h", "gate"))) for index in range(2)
)
_CANDIDATE = ("Tanh", _build_affine_pattern(("Mul", _RESET, "h"), "candidate"))
_GRU_H = ("Add", ("Mul", _UPDATE, "h"), ("Mul", ("Sub", 1, _UPDATE), _CANDIDATE))
# dynamic_rnn keeps the state, and outputs zeros, beyond the length of a sequence.
_MASKED = ("Select", ("GreaterEqual", "time", "lengths"), "fill", "value")


class TracedLoop(NamedTuple):
    """One iteration of a loop, computed from the placeholders `variables`.

    Attributes:
        next_condition: The loop's condition on `next_values`.
        placeholders: Those created within the loop. A tensor that depends on none is invariant.
    """

    initial_values: list[tf.Tensor]
    variables: list[tf.Tensor]
    next_values: list[tf.Tensor]
    scan_outputs: list[tf.Tensor]
    next_condition: tf.Tensor
    placeholders: list[tf.Tensor]


class _NoMatchError(Exception):
    """The loop computes something other than stacked stock cells."""


def fuse_recurrent_loop(
    graph: FlatGraph, loop: TracedLoop
) -> tuple[list[tf.Tensor], list[tf.Tensor]] | None:
    """Return the final values and the stacked scan outputs of `loop`, or None if it differs."""
    try:
        return _LoopFuser(graph, loop).fuse()
    except _NoMatchError:
        return None


def _require(condition: Any) -> None:
    if not condition:
        raise _NoMatchError


class _LoopFuser:
    """The dicts are keyed by tensor name."""

    def __init__(self, graph: FlatGraph, loop: TracedLoop) -> None:
        self._graph, self._loop = graph, loop
        self._variant_ops = _find_descendants(loop.placeholders)
        self._initial_states, self._next_states = {}, {}
        self._counters = set()  # the variables that count from 0
        self._final_values: dict[str, tf.Tensor] = {}
        self._sequences: dict[str, tf.Tensor] = {}  # a tensor's values in all iterations
        for initial, variable, next_value in zip(*loop[:3]):
            increment = match_pattern(next_value, ("Add", "counter", 1))
            if increment and increment["counter"] is variable:
                _require(variable.dtype == tf.int32 and match_pattern(initial, 0) is not None)
                self._counters.add(variable.name)
            else:
                self._initial_states[variable.name] = initial
                self._next_states[variable.name] = next_value
        _require(self._next_states)
        self._step_count = tf.maximum(reduce(tf.minimum, self._find_bounds(loop.next_condition)), 0)
        mask = match_pattern(next(iter(self._next_states.values())), _MASKED)
        self._lengths = mask["lengths"] if mask else None

    def fuse(self) -> tuple[list[tf.Tensor], list[tf.Tensor]]:
        for name in self._counters:
            self._final_values[name] = self._step_count
        for name, next_state in self._next_states.items():
            fill, self._next_states[name] = self._remove_mask(next_state)
            _require(fill is None or fill.name == name)
        for next_state in self._next_states.values():
            if not match_pattern(next_state, _LSTM_C):  # it is converted together with its h
                self._get_sequence(next_state)
        _require(all(variable.name in self._final_values for variable in self._loop.variables))
        return (
            [self._final_values[variable.name] for variable in self._loop.variables],
            [self._stack_output(output) for output in self._loop.scan_outputs],
        )

    def _is_invariant(self, tensor: tf.Tensor) -> bool:
        return tensor.op not in self._variant_ops

    def _find_bounds(self, condition: tf.Tensor) -> list[tf.Tensor]:
        """Return the bounds of a conjunction of `counter + 1 < bound`."""
        if condition.op.type == "LogicalAnd":
            return [bound for term in condition.op.inputs for bound in self._find_bounds(term)]
        match = match_pattern(condition, ("Less", ("Add", "counter", 1), "bound")) or {}
        _require(match and match["counter"].name in self._counters)
        _require(self._is_invariant(match["bound"]))
        return [match["bound"]]

    def _remove_mask(self, tensor: tf.Tensor) -> tuple[tf.Tensor | None, tf.Tensor]:
        """Return the values of `tensor` beyond the sequence's length, if any, and within it."""
        if self._lengths is None:
            return None, tensor
        match = match_pattern(tensor, _MASKED) or {}
        _require(match and match["time"].name in self._counters)
        _require(match["lengths"] is self._lengths and self._is_invariant(self._lengths))
        _require(self._lengths.shape.ndims == 1)
        return match["fill"], match["value"]

    def _stack_output(self, output: tf.Tensor) -> tf.Tensor:
        if output.name in self._counters:
            return tf.range(self._step_count)
        fill, hidden_state = self._remove_mask(output)
        _require(fill is None or _is_zeros(fill))
        _require(any(hidden_state is state for state in self._next_states.values()))
        return self._get_sequence(hidden_state)

    def _get_sequence(self, tensor: tf.Tensor) -> tf.Tensor:
        """Return `tensor`, an input or a cell's hidden state, as [time, batch, size]."""
        if tensor.name not in self._sequences:
            read = match_pattern(tensor, ("GatherV2", "inputs", "time", 0))
            if read:
                _require(read["time"].name in self._counters and self._is_invariant(read["inputs"]))
                self._sequences[tensor.name] = read["inputs"][: self._step_count]
            else:
                self._sequences[tensor.name] = self._add_layer(tensor)
        return self._sequences[tensor.name]

    def _add_layer(self, next_h: tf.Tensor) -> tf.Tensor:
        """Add the LSTM or GRU that computes `next_h`, and return its output sequence."""
        cell = match_pattern(next_h, _LSTM_H) or match_pattern(next_h, _GRU_H) or {}
        _require(cell and self._next_states.get(cell["h"].name) is next_h)
        states = [cell[name] for name in ("h", "c") if name in cell]
        if "c" in cell:
            next_c = self._next_states.get(cell["c"].name)
            _require(next_c is not None)
            update = match_pattern(next_c, _LSTM_C)
            _require(update and all(tensor is cell[name] for name, tensor in update.items()))
        _require(next_h.dtype == tf.float32 and cell["h"].shape.ndims == 2)
        batch_size, hidden_size = cell["h"].shape.as_list()
        _require(hidden_size)
        parameters = [tensor for name, tensor in cell.items() if name not in ("x", "h", "c")]
        _require(all(map(self._is_invariant, parameters)))

        convert_weights = _convert_lstm_weights if "c" in cell else _convert_gru_weights
        weights = convert_weights(cell, hidden_size)
        lengths = None
        if self._lengths is not None:
            lengths = tf.maximum(tf.minimum(self._lengths, self._step_count), 0)
        initial_states = [self._initial_states[state.name] for state in states]
        inputs = [self._get_sequence(cell["x"]), *weights, lengths]
        state_shape = [1, batch_size, hidden_size]
        sequence, *final_states = self._graph.add_onnx_node(
            "LSTM" if "c" in cell else "GRU",
            inputs + [tf.expand_dims(state, 0) for state in initial_states],
            [(tf.float32, shape) for shape in [[None, *state_shape], *[state_shape] * len(states)]],
            hidden_size=hidden_size,
        )
        for state, initial, final in zip(states, initial_states, final_states):
            final = tf.squeeze(final, 0)
            if lengths is not None:  # onnxruntime returns zeros for an empty sequence
                final = tf.where(tf.greater(lengths, 0), final, initial)
            self._final_values[state.name] = final
        return tf.squeeze(sequence, 1)


def _find_descendants(tensors: list[tf.Tensor]) -> set[tf.Operation]:
    descendants, pending = set(), [tensor.op for tensor in tensors]
    while pending:
        op = pending.pop()
        if op not in descendants:
            descendants.add(op)
            pending += [consumer for output in op.outputs for consumer in output.consumers()]
    return descendants


def _is_zeros(tensor: tf.Tensor) -> bool:
    value = tf.get_static_value(tensor.op.inputs[1] if tensor.op.type == "Fill" else tensor)
    return value is not None and not np.any(value)


def _split_gates(cell: Bindings, name: str, gate_count: int, hidden_size: int) -> list[Any]:
    """Return a (kernel, bias) pair for each gate of the affine map `name`."""
    kernel, bias = cell[f"{name}_kernel"], cell[f"{name}_bias"]
    _require(kernel.shape.is_fully_defined() and kernel.shape[1] == gate_count * hidden_size)
    _require(bias.shape.is_fully_defined() and bias.shape.as_list() == [gate_count * hidden_size])
    if gate_count == 1:
        return [(kernel, bias)]
    return list(zip(tf.split(kernel, gate_count, axis=1), tf.split(bias, gate_count)))


def _join_gates(gates: list[Any], hidden_size: int) -> list[tf.Tensor]:
    """Return ONNX's inputs W, R and B for (kernel, bias) pairs in ONNX's order."""
    kernels, biases = zip(*gates)
    kernel = tf.expand_dims(tf.transpose(tf.concat(kernels, 1), [1, 0]), 0)
    bias = tf.concat([*biases, tf.zeros([len(gates) * hidden_size])], 0)
    return [kernel[:, :, :-hidden_size], kernel[:, :, -hidden_size:], tf.expand_dims(bias, 0)]


def _convert_lstm_weights(cell: Bindings, hidden_size: int) -> list[tf.Tensor]:
    _require(cell["forget_bias"].shape.ndims == 0)
    i, j, (f_kernel, f_bias), o = _split_gates(cell, "gate", 4, hidden_size)
    return _join_gates([i, o, (f_kernel, f_bias + cell["forget_bias"]), j], hidden_size)


def _convert_gru_weights(cell: Bindings, hidden_size: int) -> list[tf.Tensor]:
    reset, update = _split_gates(cell, "gate", 2, hidden_size)
    [candidate] = _split_gates(cell, "candidate", 1, hidden_size)
    return _join_gates([update, reset, candidate], hidden_size)
