"""Replacing variables with their values, and simplifying the graph. Every rewrite is exact."""

from __future__ import annotations

from typing import Any, Iterable, Mapping

import numpy as np

from ..tf1 import tf
from . import editing
from .constants import ConstantValues
from .dropout import find_dropouts
from .index import SWITCH_OPS, VARIABLE_OPS, GraphIndex, get_data_inputs, get_node_name
from .tensor_types import TensorType
from .variables import rewrite_variable_reads

LARGE_ARRAY_BYTES = 2**20  # a GraphDef is copied too often to contain larger arrays


def freeze_variables(graph_def: Any, values: Mapping[str, np.ndarray]) -> list[str]:
    """Replace the variables named in `values` with constants, in place.

    Returns:
        The variables above LARGE_ARRAY_BYTES, which become placeholders instead.
    """
    index = GraphIndex(graph_def)
    large_names = []
    for node in index.find_nodes(*VARIABLE_OPS):
        if node.name not in values:
            continue
        value = np.asarray(values[node.name])
        rewrite_variable_reads(index, node)
        if value.nbytes > LARGE_ARRAY_BYTES:
            editing.replace_with_placeholder(node, *TensorType.from_array(value))
            large_names.append(node.name)
        else:
            editing.replace_with_constant(node, value)
    return large_names


def specialize_graph(
    source: Any, constants: Mapping[str, np.ndarray], outputs: Iterable[str] | None = None
) -> Any:
    """Return a copy of the GraphDef `source` in which the nodes in `constants` have those values.

    It has no branch that is never taken, no dropout at a rate of 0, and no noise that affects no
    value. With `outputs`, it has only their ancestors.
    """
    graph_def = editing.extract_subgraph(source, {node.name for node in source.node})
    for node in graph_def.node:
        if node.name in constants:
            editing.replace_with_constant(node, np.asarray(constants[node.name]))
    index = GraphIndex(graph_def)
    values = ConstantValues(index)
    for dropout in find_dropouts(index, values):
        if dropout.is_disabled(values):
            editing.replace_with_identity(dropout.node, dropout.x)
    for node in index.find_nodes("RandomUniform"):
        if values.is_inert_noise(node.name):
            _replace_with_zeros(graph_def, node)
    _fold_branches(index, values)
    index = GraphIndex(graph_def)
    names = index.nodes.keys() if outputs is None else index.find_ancestors(outputs)
    return editing.extract_subgraph(graph_def, names - values.dead_nodes)


def _replace_with_zeros(graph_def: Any, noise: Any) -> None:
    shape, dtype, index_dtype = noise.input[0], noise.attr["dtype"].type, noise.attr["T"].type
    zero = graph_def.node.add(name=f"{noise.name}/zero")
    editing.replace_with_constant(zero, np.zeros([], tf.as_dtype(dtype).as_numpy_dtype))
    zero.input.append(f"^{get_node_name(shape)}")  # puts it in the same loop
    editing.replace_op(noise, "Fill", [shape, zero.name], T=dtype, index_type=index_dtype)


def _fold_branches(index: GraphIndex, values: ConstantValues) -> None:
    """Replace each Switch, Merge and Select whose choice is known with an Identity."""
    renamed = {}
    for node in index.find_nodes(*SWITCH_OPS, "Merge", "Select"):
        inputs = get_data_inputs(node)
        if node.name in values.dead_nodes:
            continue
        if node.op == "Merge":
            live_inputs = [tensor for tensor in inputs if not values.is_dead(tensor)]
            if len(live_inputs) == 1:
                editing.replace_with_identity(node, live_inputs[0])
            continue
        predicate = inputs[0 if node.op == "Select" else 1]
        choice = values.get_value(predicate)
        if choice is None:
            continue
        chosen = inputs[1 if choice else 2] if node.op == "Select" else inputs[0]
        renamed[f"{node.name}:1"] = node.name
        # In a loop, a Switch's predicate may be the only input that ties it to an iteration.
        control_inputs = [] if node.op == "Select" else [f"^{get_node_name(predicate)}"]
        editing.replace_with_identity(node, chosen, *control_inputs)
    for node in index.nodes.values() if renamed else []:
        node.input[:] = [renamed.get(tensor, tensor) for tensor in node.input]
