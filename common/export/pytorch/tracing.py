"""Running a graph to record the input and output sequences of its LSTM cells."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple, Tuple

import numpy as np

from ...graphs.index import (
    ADD_OPS,
    SHAPE_OPS,
    GraphIndex,
    get_node_name,
    get_output_index,
    is_floating,
)
from ..lstm_steps import FUSED_LSTM_OPS, LstmStep, UnsupportedModelError
from ..sample_inputs import Arrays
from .cells import LstmCell
from .reference import Padding, ReferenceGraph

_ELEMENTWISE_OPS = (*ADD_OPS, "Mul", "Sub", "Identity")
_MAX_SKIP_CONNECTION_DEPTH = 3  # elementwise ops
# An output that reaches the next input through one of these is a decoded token, not attention.
_DECODING_OPS = ("ArgMax", "StopGradient", *SHAPE_OPS)

State = Tuple[np.ndarray, np.ndarray]  # c [batch, hidden_size] and h [batch, output_size]


class Trace(NamedTuple):
    """One pass of LSTM cells over a sequence: a while loop, a fused op or a chain of steps.

    Attributes:
        cells: From the bottom up.
        x: The inputs, [batch, time, input_size], in the order in which the cells read them.
        h: The top cell's hidden states, [batch, time, output_size], in the same order.
        initial_states: One for each cell.
        input_name: The tensor of `x`, or the first and last tensors of a chain.
        output_name: The same for `h`.
        is_reversed: Whether an op reverses the sequence directly before the cells.
    """

    cells: list[LstmCell]
    x: np.ndarray
    h: np.ndarray
    initial_states: list[State]
    input_name: str
    output_name: str
    is_reversed: bool


class _StateSource(NamedTuple):
    """Where a cell's c or h starts. With state_is_tuple=False, several share one tensor."""

    tensor: str
    first_column: int = 0

    def get_value(self, values: Arrays, size: int) -> np.ndarray:
        return values[self.tensor][:, self.first_column : self.first_column + size]


class _Loop(NamedTuple):
    steps: list[LstmStep]
    x: str  # a time-major tensor, like h
    h: str
    initial_states: list[tuple[_StateSource, _StateSource]]  # c and h, for each step
    lengths: list[str]  # the tensors that limit the number of steps


def trace_cells(
    reference: ReferenceGraph, index: GraphIndex, steps: list[LstmStep], cells: list[LstmCell]
) -> list[Trace]:
    """Return the traces of the loops among `steps`, then those of the unrolled chains.

    The structure comes from `index`, of the simplified graph, and the values from `reference`.
    """
    cell_by_kernel = {cell.kernel_name: cell for cell in cells}
    loops, unrolled = _find_loops(index, steps, cell_by_kernel)
    tensors = []
    for loop in loops:
        tensors += [
            loop.x,
            loop.h,
            *(source.tensor for pair in loop.initial_states for source in pair),
        ]
    for step in unrolled:
        tensors += [step.x, step.previous_c, step.previous_h, step.h]
    values = reference.evaluate(tensors, _find_padding(index, loops, tensors))

    traces = []
    for loop in loops:
        loop_cells = [cell_by_kernel[step.kernel] for step in loop.steps]
        traces.append(
            Trace(
                cells=loop_cells,
                x=np.swapaxes(values[loop.x], 0, 1),
                h=np.swapaxes(values[loop.h], 0, 1),
                initial_states=[
                    (c.get_value(values, cell.hidden_size), h.get_value(values, cell.output_size))
                    for cell, (c, h) in zip(loop_cells, loop.initial_states)
                ],
                input_name=loop.x,
                output_name=loop.h,
                is_reversed=_is_reversed(index, loop.x),
            )
        )
    for chain in _link_steps(index, unrolled, values):
        first, last = chain[0], chain[-1]
        traces.append(
            Trace(
                cells=[cell_by_kernel[first.kernel]],
                x=np.stack([values[step.x] for step in chain], axis=1),
                h=np.stack([values[step.h] for step in chain], axis=1),
                initial_states=[(values[first.previous_c], values[first.previous_h])],
                input_name=_format_range(first.x, last.x),
                output_name=_format_range(first.h, last.h),
                is_reversed=False,
            )
        )
    return traces


def _find_loops(
    index: GraphIndex, steps: list[LstmStep], cell_by_kernel: dict[str, LstmCell]
) -> tuple[list[_Loop], list[LstmStep]]:
    """Return the while loops and BlockLSTM ops among `steps`, and the remaining steps."""
    steps_by_frame: dict[str, list[LstmStep]] = defaultdict(list)
    enter_names = {node.name for node in index.find_nodes("Enter", "RefEnter")}
    for step in steps:
        steps_by_frame[_find_frame_name(index, step, enter_names)].append(step)
    outer_steps = steps_by_frame.pop("", [])
    loops = [
        _match_loop(index, frame, body, cell_by_kernel) for frame, body in steps_by_frame.items()
    ]
    unrolled = []
    for step in outer_steps:
        if index.get_producer(step.h).op == "BlockLSTM":
            state = _StateSource(step.previous_c), _StateSource(step.previous_h)
            max_length = index.get_producer(step.h).input[0]
            loops.append(_Loop([step], step.x, step.h, [state], [max_length]))
        else:
            unrolled.append(step)
    return loops, unrolled


def _find_padding(index: GraphIndex, loops: list[_Loop], tensors: list[str]) -> Padding:
    """static_rnn selects `where(sequence_length <= time, old, new)`, with a constant time."""
    unrolled_counts: dict[str, int] = {}
    first_values = set()
    for select in index.find_nodes("Select"):
        comparison = index.get_producer(index.find_source(select.input[0]))
        is_comparison = comparison.op == "LessEqual" and not is_floating(comparison)
        time = index.get_constant_value(comparison.input[1]) if is_comparison else None
        if time is not None and not time.ndim:
            lengths = _find_uncast_source(index, comparison.input[0])
            unrolled_counts[lengths] = max(unrolled_counts.get(lengths, 0), int(time) + 1)
            if time == 0:
                first_values.add(index.find_source(select.input[2]))
    descendants = index.find_descendants(map(get_node_name, unrolled_counts))
    skippable = {name for name in tensors if get_node_name(name) in descendants} - first_values
    loop_counts = {name: loop.x for loop in loops for name in loop.lengths}
    return Padding({**unrolled_counts, **loop_counts}, skippable - set(loop_counts.values()))


def _find_uncast_source(index: GraphIndex, lengths: str) -> str:
    """The loop and the reversal of its input may each cast the program's lengths."""
    source = index.find_source(lengths)
    node = index.get_producer(source)
    return index.find_source(node.input[0]) if node.op == "Cast" else source


def _format_range(first: str, last: str) -> str:
    return first if first == last else f"{first} to {last}"


def _find_frame_name(index: GraphIndex, step: LstmStep, enter_names: set[str]) -> str:
    """Return the frame of the while loop around `step`, or "". Weights enter it through Enter."""
    stop_at_ops = ["Enter", "Exit", "MatMul", *FUSED_LSTM_OPS]
    for name in index.find_ancestors([step.h], stop_at_ops):
        for tensor in index.nodes[name].input:
            producer = index.get_producer(index.find_source(tensor, stop_at=enter_names))
            if producer.name in enter_names:
                return str(producer.attr["frame_name"].s.decode())
    return ""


def _match_loop(
    index: GraphIndex, frame: str, steps: list[LstmStep], cell_by_kernel: dict[str, LstmCell]
) -> _Loop:
    """Match a loop that reads one sequence from a TensorArray and writes one to another."""
    enters = [
        node for node in index.find_nodes("Enter") if node.attr["frame_name"].s.decode() == frame
    ]
    tensor_arrays = {
        get_node_name(node.input[0])
        for node in enters
        if "TensorArray" in index.get_producer(node.input[0]).op
    }
    consumers = [node for name in sorted(tensor_arrays) for node in index.get_node_consumers(name)]
    inputs = {node.input[2] for node in consumers if node.op.startswith("TensorArrayScatter")}
    outputs = {
        node.name
        for node in consumers
        if node.op.startswith("TensorArrayGather") and is_floating(node, "dtype")
    }
    if len(inputs) != 1 or len(outputs) != 1:
        raise UnsupportedModelError(
            f"{steps[0].kernel} is in a loop that reads {len(inputs)} sequences and writes "
            f"{len(outputs)}, not one of each",
            code="unsupported_loop",
        )
    [x], [h] = inputs, outputs
    # dynamic_rnn computes `time >= sequence_length` in the loop.
    lengths = [
        _find_uncast_source(index, node.input[0])
        for node in enters
        for comparison in index.get_consumers(node.name, "GreaterEqual")
        if comparison.input[1] == node.name and not is_floating(node)
    ]
    initial_states = []
    for step in steps:
        hidden_size = cell_by_kernel[step.kernel].hidden_size
        c_source, h_source = (
            _find_state_source(index, step, tensor, hidden_size)
            for tensor in (step.previous_c, step.previous_h)
        )
        initial_states.append((c_source, h_source))
    return _Loop(steps, x, h, initial_states, lengths)


def _find_state_source(
    index: GraphIndex, step: LstmStep, tensor: str, hidden_size: int
) -> _StateSource:
    """Follow `tensor`, a state of `step` in a loop, back to the value that enters the loop."""
    first_column = 0
    for _ in index.nodes:  # bounded, because a corrupt graph may have a cycle
        tensor = index.find_source(tensor)
        node = index.get_producer(tensor)
        begin = index.get_constant_value(node.input[1]) if node.op == "Slice" else None
        if node.op == "Merge" and index.get_producer(node.input[0]).op == "Enter":
            return _StateSource(index.get_producer(node.input[0]).input[0], first_column)
        if begin is not None:
            first_column, tensor = first_column + int(begin[-1]), node.input[0]
        elif node.op == "Split":
            first_column += get_output_index(tensor) * hidden_size
            tensor = node.input[1]
        else:
            break
    raise _build_state_update_error(step)


def _build_state_update_error(step: LstmStep) -> UnsupportedModelError:
    return UnsupportedModelError(
        f"the state of {step.kernel} is modified between its steps", code="unsupported_state_update"
    )


def _is_reversed(index: GraphIndex, tensor: str) -> bool:
    node = index.get_producer(index.find_source(tensor))
    if node.op == "Transpose":
        node = index.get_producer(index.find_source(node.input[0]))
    return bool(node.op.startswith("Reverse"))


def _link_steps(index: GraphIndex, steps: list[LstmStep], values: Arrays) -> list[list[LstmStep]]:
    """Link unrolled `steps` into chains, where each starts from the previous one's hidden state."""
    chains: list[list[LstmStep]] = []
    for step in steps:
        _reject_skip_connection(index, step)
        cell_chains = [chain for chain in chains if chain[0].kernel == step.kernel]
        predecessors = _find_preceding_chains(index, step.previous_h, cell_chains)
        matches = [
            chain
            for chain in predecessors
            if np.array_equal(values[chain[-1].h], values[step.previous_h])
        ]
        if matches:
            input_chains = _find_preceding_chains(index, step.x, cell_chains, _DECODING_OPS)
            if any(chain is matches[0] for chain in input_chains):
                raise UnsupportedModelError(
                    f"{step.kernel} reads its own earlier outputs, as with attention",
                    code="unsupported_output_feedback",
                )
            matches[0].append(step)
        elif predecessors and np.any(values[step.previous_h]):
            raise _build_state_update_error(step)
        else:
            chains.append([step])
    return chains


def _find_preceding_chains(
    index: GraphIndex,
    tensor: str,
    chains: list[list[LstmStep]],
    stop_at_ops: tuple[str, ...] = SHAPE_OPS,
) -> list[list[LstmStep]]:
    """Return the chains whose last output `tensor` depends on, with no LSTM step in between."""
    ancestors = index.find_ancestors([tensor], [*stop_at_ops, "Sigmoid", *FUSED_LSTM_OPS])
    return [chain for chain in chains if get_node_name(chain[-1].h) in ancestors]


def _reject_skip_connection(index: GraphIndex, step: LstmStep) -> None:
    def find_elementwise_descendants(tensor: str) -> set[str]:
        descendants: set[str] = set()
        frontier = [tensor]
        for _ in range(_MAX_SKIP_CONNECTION_DEPTH):
            frontier = [
                node.name
                for name in frontier
                for node in index.get_consumers(name, *_ELEMENTWISE_OPS)
            ]
            descendants.update(frontier)
        return descendants

    input_descendants = find_elementwise_descendants(index.find_source(step.x))
    if input_descendants & find_elementwise_descendants(step.h):
        raise UnsupportedModelError(
            f"{step.kernel} has a residual or highway connection around it",
            code="unsupported_skip_connection",
        )
