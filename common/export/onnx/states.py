"""Finding the recurrent states of a graph, as pairs of initial and final tensors."""

from __future__ import annotations

import re
from collections import defaultdict
from contextlib import suppress
from typing import Any, Container, NamedTuple

from ...graphs.index import ADD_OPS, GraphIndex, get_data_inputs, get_node_name, is_floating
from ..lstm_steps import UnsupportedModelError, find_lstm_steps

_SLICE_OPS = ("Unpack", "StridedSlice", "Slice", "Split")
_PLAIN_RNN_MATMUL = re.compile(
    r"(.*/)?(basic_rnn_cell|BasicRNNCell)(_\d+)?/(Linear/)?MatMul(_\d+)?"
)


class RecurrentState(NamedTuple):
    initial: str
    final: str


def find_recurrent_states(
    index: GraphIndex, weights: Container[str], outputs: list[str]
) -> list[RecurrentState]:
    """Return the states that `outputs` depend on: of any loop, and of unrolled standard cells."""
    required = index.find_ancestors(outputs)
    outer_nodes = {name for name, depth in index.compute_nesting_depths().items() if not depth}
    states = [state for state in _find_loop_states(index, required) if state.final in outer_nodes]
    steps_by_kernel = defaultdict(list)
    for kernel, step in (*_find_lstm_steps(index, weights), *_find_other_steps(index)):
        is_required = get_node_name(step[-1].final) in required
        step = [_skip_masking(index, state) for state in step]
        if is_required and get_node_name(step[-1].final) in outer_nodes:
            steps_by_kernel[kernel].append(step)
    for steps in steps_by_kernel.values():
        states += _join_steps(index, steps)
    return states


def _find_loop_states(index: GraphIndex, required: set[str]) -> list[RecurrentState]:
    states = []
    for merge in index.find_nodes("Merge"):
        enter = index.get_producer(merge.input[0])
        if merge.name not in required or enter.op != "Enter":
            continue
        is_tensor_array = "TensorArray" in index.get_producer(enter.input[0]).op
        if is_floating(enter) and not is_tensor_array:
            for switch in index.get_consumers(merge.name, "Switch"):
                exits = index.get_consumers(switch.name, "Exit")
                states += [RecurrentState(enter.input[0], node.name) for node in exits]
    return states


def _find_lstm_steps(
    index: GraphIndex, weights: Container[str]
) -> list[tuple[str, list[RecurrentState]]]:
    """Return the kernel and the states of each step."""
    steps = []
    with suppress(UnsupportedModelError):  # a nonstandard cell's states are not reported
        steps = find_lstm_steps(index, weights)
    return [
        (
            step.kernel,
            [RecurrentState(step.previous_c, step.c), RecurrentState(step.previous_h, step.h)],
        )
        for step in steps
        if not index.get_producer(step.h).op.startswith("BlockLSTM")
    ]


def _find_other_steps(index: GraphIndex) -> list[tuple[str, list[RecurrentState]]]:
    """Return the kernel and the state of each step of a GRU or a plain RNN."""
    steps = []
    for matmul in index.find_nodes("MatMul"):
        concat = index.get_producer(matmul.input[0])
        if concat.op not in ("Concat", "ConcatV2"):
            continue
        previous_h = get_data_inputs(concat)[-2 if concat.op == "ConcatV2" else -1]
        if _PLAIN_RNN_MATMUL.fullmatch(matmul.name):
            biased = index.get_consumers(matmul.name, *ADD_OPS)
            results = [node for add in biased for node in index.get_consumers(add.name)]
        else:
            results = _match_gru_update(index, previous_h, matmul)
        kernel = index.find_source(matmul.input[1])
        steps += [(kernel, [RecurrentState(previous_h, node.name)]) for node in results[:1]]
    return steps


def _match_gru_update(index: GraphIndex, previous_h: str, matmul: Any) -> list[Any]:
    """Match `u * previous_h + (1 - u) * candidate`, where the gate u comes from `matmul`."""
    results = []
    for product in index.get_consumers(previous_h, "Mul"):
        gate = product.input[0]
        has_complement = bool(index.get_consumers(gate, "Sub"))
        if has_complement and matmul.name in index.find_ancestors([gate], ["MatMul"], True):
            results += index.get_consumers(product.name, *ADD_OPS)
    return results


def _join_steps(index: GraphIndex, steps: list[list[RecurrentState]]) -> list[RecurrentState]:
    """Pair the first and the last of `steps`, which share a kernel, in each of their chains."""
    finals = {step[0].final for step in steps}
    first_steps, continued = [], set()
    for step in steps:
        predecessors = _find_packed_tensors(index, step[0].initial, finals)
        continued |= predecessors
        first_steps += [] if predecessors else [step]
    last_steps = [step for step in steps if step[0].final not in continued]
    later_nodes = index.find_value_descendants(map(get_node_name, finals))
    is_wrapped = any(get_node_name(step[0].initial) in later_nodes for step in first_steps)
    if is_wrapped or len(first_steps) != len(last_steps):  # something edits the state between steps
        return []
    return [
        RecurrentState(start.initial, end.final)
        for first, last in zip(first_steps, last_steps)
        for start, end in zip(first, last)
    ]


def _find_packed_tensors(index: GraphIndex, tensor: str, sources: Container[str]) -> set[str]:
    """Return those of `sources` that `tensor` is, or is sliced from a concatenation of."""
    packed, pending, visited = set(), [tensor], set()
    while pending:
        tensor = index.find_source(pending.pop(), stop_at=sources)
        node = index.get_producer(tensor)
        if tensor in sources:
            packed.add(tensor)
        elif tensor not in visited and node.op in (*_SLICE_OPS, "Concat", "ConcatV2"):
            visited.add(tensor)
            pending += get_data_inputs(node)
    return packed


def _skip_masking(index: GraphIndex, state: RecurrentState) -> RecurrentState:
    """With sequence_length, static_rnn runs a step in a tf.cond that may copy the state instead."""
    if index.get_producer(state.initial).op != "Switch":
        return state
    initial = index.get_producer(state.initial).input[0]
    switches = index.get_consumers(initial, "Switch")
    readers = [node for switch in switches for node in index.get_data_consumers(switch.name)]
    merges = [node.name for node in readers if node.op == "Merge"]
    return RecurrentState(initial, merges[0]) if len(merges) == 1 else state


def find_state_source(index: GraphIndex, state: RecurrentState) -> str:
    """Return the tensor that the initial state is, or is a slice of.

    A program may feed the states of all its layers as one array.
    """
    tensor = index.find_source(state.initial)
    for _ in index.nodes:  # bounded, because a corrupt graph may have a cycle
        node = index.get_producer(tensor)
        if node.op not in _SLICE_OPS:
            break
        tensor = index.find_source(node.input[node.op == "Split"])
    return tensor
