"""Recognizing TensorFlow's own dropout by its exact structure, and setting its rate to 0."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .constants import ConstantValues
from .editing import replace_op
from .index import ADD_OPS, GraphIndex

_DIVIDE_OPS = ("RealDiv", "Div")


class Operand(NamedTuple):
    """An input that depends on a dropout's rate, and its value at a rate of 0."""

    node: Any
    input_index: int
    neutral_value: int

    @property
    def tensor(self) -> str:
        return str(self.node.input[self.input_index])


class Dropout(NamedTuple):
    """One dropout: its last `node`, its input `x`, and its mask's and its scaling's operands."""

    node: Any
    x: str
    operands: tuple[Operand, Operand]

    @property
    def rate(self) -> str:
        """The tensor of the rate, or of the keep probability."""
        return self.operands[0].tensor

    def is_disabled(self, values: ConstantValues) -> bool:
        """Return whether `values` prove that the output equals `x`."""
        return all(
            values.get_value(operand.tensor) == operand.neutral_value for operand in self.operands
        )


def find_dropouts(index: GraphIndex, values: ConstantValues) -> list[Dropout]:
    """Return each `x / keep_prob * mask`, where the mask keeps that same fraction of `x`."""
    dropouts = []
    for node in index.find_nodes("Mul", "SelectV2"):
        scaled, mask = node.input[:2] if node.op == "Mul" else node.input[1::-1]
        if node.op == "SelectV2" and values.get_value(node.input[2]) != 0:
            continue
        scaling, mask_node = index.get_producer(scaled), index.get_producer(mask)
        if mask_node.op == "Cast":
            mask_node = index.get_producer(mask_node.input[0])
        if scaling.op not in (*_DIVIDE_OPS, "Mul"):
            continue
        match_mask = _MASK_MATCHERS.get(mask_node.op)
        operand = match_mask(index, values, mask_node, scaling) if match_mask else None
        if operand:
            dropouts.append(Dropout(node, scaling.input[0], (operand, Operand(scaling, 1, 1))))
    return dropouts


def disable_dropouts(graph_def: Any, dropouts: list[Dropout]) -> None:
    """Give `dropouts` a rate of 0, in place. Their arithmetic stays, and so can still be run."""
    names = {node.name for node in graph_def.node}
    for operand in (operand for dropout in dropouts for operand in dropout.operands):
        name = f"{operand.node.name}/neutral"
        if name not in names:  # several dropouts may share a mask
            names.add(name)
            # Unlike a Const, this op is in the same loop or branch as the tensor that it replaces.
            op = "OnesLike" if operand.neutral_value else "ZerosLike"
            dtype = operand.node.attr["T"].type
            replace_op(graph_def.node.add(name=name), op, [operand.tensor], T=dtype)
            operand.node.input[operand.input_index] = name


def _match_floor_mask(
    index: GraphIndex, values: ConstantValues, floor: Any, scaling: Any
) -> Operand | None:
    """Match `x / keep_prob * floor(keep_prob + noise)`, of TensorFlow up to 1.13."""
    add = index.get_producer(floor.input[0])
    if add.op not in ADD_OPS or scaling.op not in _DIVIDE_OPS:
        return None
    keep_prob, noise = add.input[:2]
    is_match = values.is_unit_noise(noise) and _is_same(index, values, keep_prob, scaling.input[1])
    return Operand(add, 0, 1) if is_match else None


def _match_comparison_mask(
    index: GraphIndex, values: ConstantValues, comparison: Any, scaling: Any
) -> Operand | None:
    """Match `x * (1 / (1 - rate))` or `x / (1 - rate)`, with the mask `noise >= rate`."""
    noise, rate = comparison.input[:2]
    if not values.is_unit_noise(noise):
        return None
    rate_value, factor = values.get_value(rate), values.get_value(scaling.input[1])
    if rate_value is not None and factor is not None:
        keep_prob = 1 - float(rate_value)
        actual, expected = (factor * keep_prob, 1) if scaling.op == "Mul" else (factor, keep_prob)
        return Operand(comparison, 1, 0) if np.isclose(actual, expected, rtol=1e-3) else None

    def match_second_operand(tensor: str, ops: tuple[str, ...]) -> str:
        """Return y if `tensor` is `1 op y`, and otherwise ""."""
        node = index.get_producer(tensor)
        return str(node.input[1]) if node.op in ops and values.get_value(node.input[0]) == 1 else ""

    divisor = scaling.input[1]
    if scaling.op == "Mul":
        divisor = match_second_operand(divisor, _DIVIDE_OPS)
    is_match = _is_same(index, values, match_second_operand(divisor, ("Sub",)), rate)
    return Operand(comparison, 1, 0) if is_match else None


def _is_same(index: GraphIndex, values: ConstantValues, first: str, second: str) -> bool:
    value = values.get_value(first)
    is_equal = value is not None and value == values.get_value(second)
    return bool(is_equal) or index.find_source(first) == index.find_source(second)


_MASK_MATCHERS = {"Floor": _match_floor_mask, "GreaterEqual": _match_comparison_mask}
