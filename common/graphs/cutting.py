"""Making any tensors of a graph its inputs and outputs. No edit here changes a computed value."""

from __future__ import annotations

from typing import Any, Iterable, Mapping

from ..tf1 import tf
from . import editing
from .index import (
    VARIABLE_OPS,
    GraphIndex,
    get_control_inputs,
    get_node_name,
    get_output_index,
    normalize_tensor_name,
)
from .tensor_types import TensorTypes
from .variables import OVERWRITE_OPS, rewrite_variable_reads

_INPUT_PIPELINE_OP_PREFIXES = ("IteratorGetNext", "QueueDequeue")
_LAST_LEGACY_SHAPE_VERSION = 21  # of the GraphDef format


def normalize_graph(source: Any, include_gradients: bool = False) -> Any:
    """Return a copy of the GraphDef `source` without devices, printing or input pipelines.

    The outputs of an iterator or a queue become placeholders: NODE, or NODE_0, NODE_1 and so on.
    """
    graph_def = editing.extract_subgraph(source, GraphIndex(source, include_gradients).nodes)
    for node in graph_def.node:
        if any(tensor.endswith(":0") for tensor in node.input):
            node.input[:] = [normalize_tensor_name(tensor) for tensor in node.input]
        node.ClearField("device")
        node.attr.pop("_class", None)  # a colocation constraint
        if node.op == "Print":
            editing.replace_with_identity(node, node.input[0])
        elif node.op == "PrintV2":
            editing.replace_op(node, "NoOp", get_control_inputs(node))
    for node in list(graph_def.node):
        if node.op.startswith(_INPUT_PIPELINE_OP_PREFIXES):
            editing.replace_outputs_with_placeholders(graph_def, node)
    if graph_def.versions.producer <= _LAST_LEGACY_SHAPE_VERSION:
        _upgrade_placeholder_shapes(graph_def)
    return graph_def


def resolve_pipeline_tensors(index: GraphIndex, tensors: Iterable[str]) -> list[str]:
    """Return `tensors`, with each output of an iterator or a queue renamed as its placeholder."""
    return [
        f"{get_node_name(tensor)}_{get_output_index(tensor)}"
        if index.get_producer(tensor).op.startswith(_INPUT_PIPELINE_OP_PREFIXES)
        else tensor
        for tensor in tensors
    ]


def _upgrade_placeholder_shapes(graph_def: Any) -> None:
    """In legacy graphs, a placeholder with any unknown dimension stores an empty shape."""
    for node in graph_def.node:
        if node.op == "Placeholder" and not node.attr["shape"].shape.dim:
            recorded = (
                node.attr["_output_shapes"].list.shape if "_output_shapes" in node.attr else []
            )
            shape = tf.TensorShape(recorded[0] if recorded else None)
            editing.replace_with_placeholder(node, node.attr["dtype"].type, shape)


def cut_graph(
    graph_def: Any,
    tensors: Iterable[str],
    types: Mapping[str, tuple[tf.DType, tf.TensorShape]] | None = None,
) -> dict[str, str]:
    """Replace each of `tensors` with a placeholder, in place, and return their names by tensor.

    `types` overrides the inferred dtypes and shapes. If a tensor is a variable, its readers read
    the placeholder, and an op that overwrote it only forwards the new value.
    """
    tensors = list(dict.fromkeys(tensors))
    if not tensors:
        return {}
    index, inferred = GraphIndex(graph_def), TensorTypes(graph_def, tensors)
    # Infer everything before the first edit.
    types = {tensor: (types or {}).get(tensor) or inferred.require(tensor) for tensor in tensors}
    shared = [name for name in tensors if len(inferred.list_outputs(get_node_name(name))) > 1]
    names = {}
    for tensor, (dtype, shape) in types.items():
        node = index.get_producer(tensor)
        if node.op in VARIABLE_OPS:
            _rewrite_overwrites(index, node)
            rewrite_variable_reads(index, node)
        elif ":" in tensor or tensor in shared:
            node = editing.detach_tensor(graph_def, tensor)
        editing.replace_with_placeholder(node, dtype, shape)
        names[tensor] = node.name
    return names


def _rewrite_overwrites(index: GraphIndex, variable: Any) -> None:
    for node in index.get_consumers(variable.name, *OVERWRITE_OPS):
        if node.input[0] == variable.name:
            editing.replace_op(node, "Identity", node.input[1:], T=variable.attr["dtype"].type)


def ensure_output_nodes(graph_def: Any, tensors: list[str]) -> list[str]:
    """Return for each of `tensors` a node whose output 0 is its value, adding one if necessary."""
    handles = {node.name for node in graph_def.node if node.op == "VarHandleOp"}
    indirect = [tensor for tensor in tensors if ":" in tensor or tensor in handles]
    if not indirect:
        return tensors
    types = TensorTypes(graph_def, indirect)
    names = {}
    for tensor in dict.fromkeys(indirect):
        dtype = types.require(tensor).dtype
        node = editing.add_node(graph_def, f"{tensor}/value" if tensor in handles else tensor)
        if tensor in handles:
            editing.replace_op(node, "ReadVariableOp", [tensor], dtype=dtype)
        else:
            editing.replace_op(node, "Identity", [tensor], T=dtype)
        names[tensor] = node.name
    return [names.get(tensor, tensor) for tensor in tensors]
