"""Grouping LSTM cells into stacks. A stack is the layers and directions of one nn.LSTM."""

from __future__ import annotations

import re
from itertools import groupby
from typing import Iterable, List, Tuple

from .cells import LstmCell

Layer = Tuple[LstmCell, ...]  # the forward cell, and any backward one
Stack = List[Layer]  # from the bottom layer up

_LAYER_SCOPE = re.compile(r"(?<![^/])[cC]ell_?(\d+)/")
_FORWARD_SCOPE = re.compile(r"(?<![^/])(fw|FW)/")


def can_stack(upper: Layer, lower: Layer) -> bool:
    """Return whether one nn.LSTM, whose layers share sizes and directions, can contain both."""
    output_size = lower[0].output_size
    reads_lower = upper[0].input_size in (output_size, output_size * len(lower))
    return reads_lower and list(map(_get_sizes, upper)) == list(map(_get_sizes, lower))


def can_pair(forward: LstmCell, backward: LstmCell) -> bool:
    """Return whether the cells have the sizes to be the two directions of one layer."""
    return _get_sizes(forward) == _get_sizes(backward) and forward.input_size == backward.input_size


def _get_sizes(cell: LstmCell) -> tuple[int, int]:
    return cell.hidden_size, cell.output_size


def group_into_stacks(layers: Iterable[Layer]) -> list[Stack]:
    """Split `layers`, each of which reads the previous one, into as few stacks as possible."""
    stacks: list[Stack] = []
    for layer in layers:
        if not stacks or not can_stack(layer, stacks[-1][-1]):
            stacks.append([])
        stacks[-1].append(layer)
    return stacks


def infer_stacks_from_scopes(cells: list[LstmCell]) -> list[Stack]:
    """Group `cells` by TensorFlow's scopes fw/, bw/ and cell_N/. Only a graph can confirm this."""

    def get_stack_scope(layer: Layer) -> str:
        return _LAYER_SCOPE.sub("", layer[0].scope)

    def get_depth(layer: Layer) -> list[int]:
        return [int(number) for number in _LAYER_SCOPE.findall(layer[0].scope)]

    layers = _pair_directions_by_scope(cells)
    stack_scopes = [get_stack_scope(layer) for layer in layers]
    layers.sort(key=lambda layer: (stack_scopes.index(get_stack_scope(layer)), get_depth(layer)))
    return [
        stack for _, group in groupby(layers, get_stack_scope) for stack in group_into_stacks(group)
    ]


def _pair_directions_by_scope(cells: list[LstmCell]) -> list[Layer]:
    cell_by_scope = {cell.scope: cell for cell in cells}
    backward_by_scope = {}  # by the scope of the forward cell
    for cell in cells:
        scope = _FORWARD_SCOPE.sub(lambda match: "bw/" if match[1] == "fw" else "BW/", cell.scope)
        backward = cell_by_scope.get(scope)
        if backward and backward is not cell and can_pair(cell, backward):
            backward_by_scope[cell.scope] = backward
    backward_scopes = {cell.scope for cell in backward_by_scope.values()}
    return [
        (cell, backward_by_scope[cell.scope]) if cell.scope in backward_by_scope else (cell,)
        for cell in cells
        if cell.scope not in backward_scopes
    ]
