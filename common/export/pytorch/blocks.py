"""Inferring from the traced values which cells form layers and directions, and checking that."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..lstm_steps import UnsupportedModelError
from ..parity import OutputMismatchError, check_output
from .lstm import convert_stacks, run_lstm
from .stacks import Layer, Stack, can_pair, can_stack, group_into_stacks
from .tracing import State, Trace


class Block(NamedTuple):
    """Layers that each read the previous one.

    Attributes:
        layers: From the bottom up.
        initial_states: For each layer, one for each direction.
        traces: From the bottom up, and forward before backward.
        x: The graph's inputs to the bottom layer, [batch, time, input_size].
        h: The graph's outputs of the top layer, [batch, time, directions * output_size].
    """

    layers: list[Layer]
    initial_states: list[tuple[State, ...]]
    traces: list[Trace]
    x: np.ndarray
    h: np.ndarray

    @property
    def stacks(self) -> list[Stack]:
        """More than one only if the cells of one loop differ in size."""
        return group_into_stacks(self.layers)

    @property
    def kernel_names(self) -> tuple[str, ...]:
        return tuple(cell.kernel_name for layer in self.layers for cell in layer)

    @property
    def initial_states_by_stack(self) -> list[list[State]]:
        """For each stack, its cells' states in nn.LSTM's order: by layer, then by direction."""
        layer_states = iter(self.initial_states)
        return [[state for _ in stack for state in next(layer_states)] for stack in self.stacks]


def assemble_blocks(traces: list[Trace]) -> list[Block]:
    """Merge `traces` into as few blocks as their inputs and outputs allow."""
    blocks = [
        Block(list(zip(trace.cells)), list(zip(trace.initial_states)), [trace], trace.x, trace.h)
        for trace in traces
    ]
    # Layers may be stacked within each direction, or after the directions are concatenated.
    return _merge_layers(_merge_directions(_merge_layers(blocks)))


def check_block(block: Block) -> float:
    """Run the converted weights on `block.x`, and return the maximum difference from `block.h`."""
    x = block.x
    for module, states in zip(convert_stacks(block.stacks), block.initial_states_by_stack):
        x, _ = run_lstm(module.state_dict, x, states)
    try:
        return check_output(f"nn.LSTM's output for {block.layers[-1][0].scope}", x, block.h)
    except OutputMismatchError as error:
        raise UnsupportedModelError(
            f"{error}, so the graph wraps or modifies the cell", code="lstm_mismatch"
        ) from None


def _is_same_sequence(first: np.ndarray, second: np.ndarray) -> bool:
    """All-zero sequences do not count: they can be equal without being connected."""
    return first.shape == second.shape and bool(np.any(first)) and np.array_equal(first, second)


def _merge_layers(blocks: list[Block]) -> list[Block]:
    """Merge each block with the one whose output it reads, if one nn.LSTM can contain both."""
    merged: list[Block] = []
    for upper in blocks:
        for block_index, lower in enumerate(merged):
            if _is_same_sequence(upper.x, lower.h) and can_stack(upper.layers[0], lower.layers[-1]):
                layers, traces = lower.layers + upper.layers, lower.traces + upper.traces
                states = lower.initial_states + upper.initial_states
                merged[block_index] = Block(layers, states, traces, lower.x, upper.h)
                break
        else:
            merged.append(upper)
    return merged


def _merge_directions(blocks: list[Block]) -> list[Block]:
    """Merge two blocks that read one sequence in opposite orders into a bidirectional block."""
    merged: list[Block] = []
    for block in blocks:
        for block_index, other in enumerate(merged):
            if _are_opposite_directions(other, block):
                forward, backward = (
                    (block, other) if other.traces[0].is_reversed else (other, block)
                )
                layers = [fw + bw for fw, bw in zip(forward.layers, backward.layers)]
                traces = [trace for pair in zip(forward.traces, backward.traces) for trace in pair]
                h = np.concatenate([forward.h, backward.h[:, ::-1]], axis=2)
                states = [
                    fw + bw for fw, bw in zip(forward.initial_states, backward.initial_states)
                ]
                merged[block_index] = Block(layers, states, traces, forward.x, h)
                break
        else:
            merged.append(block)
    return merged


def _are_opposite_directions(first: Block, second: Block) -> bool:
    is_unidirectional_stack = len(first.layers[0]) == 1 and len(first.stacks) == 1
    has_one_step = first.x.shape[1] == 1  # such a sequence equals its reverse
    if not is_unidirectional_stack or len(first.layers) != len(second.layers) or has_one_step:
        return False
    sizes_match = all(can_pair(a[0], b[0]) for a, b in zip(first.layers, second.layers))
    return sizes_match and _is_same_sequence(first.x, second.x[:, ::-1])
