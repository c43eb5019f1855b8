"""Pairing each state that a program feeds with its successor."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np

from ...graphs import editing
from ...graphs.index import GraphIndex
from ...tf1 import tf
from ..onnx.states import find_recurrent_states
from .directory import Arrays, CapturedCall

_EXAMINED_SAMPLE_COUNT = 16


def find_state_successors(graph_def: Any, call: CapturedCall, inputs: list[str]) -> dict[str, str]:
    """Return the tensor that is the next value of each state among `inputs`.

    What the program fed back takes precedence over the graph's structure. If it stacked several
    outputs into one state, this adds the nodes that do so to `graph_def`.
    """
    index = GraphIndex(graph_def)
    outputs = call.signature.outputs
    outputs_by_source = {index.find_source(tensor): tensor for tensor in outputs}
    successors = {}
    for state in find_recurrent_states(index, call.weights, outputs):
        name = index.find_source(state.initial, stop_at=inputs)
        successors[name] = outputs_by_source.get(index.find_source(state.final), state.final)
    for name in inputs:
        parts = _find_fed_back_outputs(name, call.samples[:_EXAMINED_SAMPLE_COUNT])
        if len(parts) == 1 and call.samples[0][1][parts[0]].ndim == call.samples[0][0][name].ndim:
            successors[name] = parts[0]
        elif parts:
            successors[name] = _add_stacked_state(graph_def, name, parts, call.samples[0][0][name])
    successors.update(call.signature.variable_states)
    return {name: successors[name] for name in inputs if name in successors}


def _find_fed_back_outputs(name: str, samples: Sequence[tuple[Arrays, Arrays]]) -> list[str]:
    """Return the outputs of an earlier call that a later one feeds, stacked, as input `name`."""
    for sample_index, (inputs, _) in enumerate(samples):
        state = inputs[name]
        if state.dtype.kind != "f" or not state.any():  # ids and zeros are equal by chance
            continue
        for _, outputs in reversed(samples[:sample_index]):
            parts = _unstack_state(state, outputs)
            if parts:
                return parts
    return []


def _unstack_state(state: np.ndarray, outputs: Arrays) -> list[str]:
    """Return the `outputs` that equal `state`, or its slices along the leading axes."""
    for axis_count in range(max(1, state.ndim)):
        parts = []
        for part in state.reshape(-1, *state.shape[axis_count:]):
            matches = [name for name, value in outputs.items() if np.array_equal(value, part)]
            if not matches:
                break
            parts.append(matches[0])
        else:
            return parts
    return []


def _add_stacked_state(graph_def: Any, name: str, parts: list[str], value: np.ndarray) -> str:
    """Add a node that stacks `parts` into the shape of input `name`, and return its name."""
    stack, shape, successor = (
        editing.add_node(graph_def, f"{name}/next{suffix}") for suffix in ("/stack", "/shape", "")
    )
    editing.replace_op(stack, "Pack", parts, T=value.dtype)
    stack.attr["N"].i = len(parts)
    stack.attr["axis"].i = 0
    editing.replace_op(shape, "Shape", [name], T=value.dtype, out_type=tf.int32)
    editing.replace_op(
        successor, "Reshape", [stack.name, shape.name], T=value.dtype, Tshape=tf.int32
    )
    return str(successor.name)
