"""Adding and replacing the nodes of a GraphDef, without importing it."""

from __future__ import annotations

from typing import Any, Container, Iterable

import numpy as np

from ..tf1 import tf
from .index import get_control_inputs, get_node_name, get_output_index, normalize_tensor_name

DTYPE_ATTRIBUTES = ("output_types", "component_types", "Tout", "out_type", "dtype")


def replace_op(node: Any, op: str, inputs: Iterable[str] = (), **dtypes: Any) -> None:
    """Give `node` another op and inputs, in place. `dtypes` are its only attributes afterwards."""
    inputs = list(inputs)  # it may be node.input, which is cleared below
    node.op = op
    node.ClearField("input")
    node.ClearField("attr")
    node.input.extend(inputs)
    for name, dtype in dtypes.items():
        node.attr[name].type = tf.as_dtype(dtype).as_datatype_enum


def replace_with_identity(node: Any, tensor: str, *control_inputs: str) -> None:
    """Make `node` forward `tensor`, whose dtype is its attribute T. It keeps its control inputs."""
    inputs = dict.fromkeys([tensor, *get_control_inputs(node), *control_inputs])
    replace_op(node, "Identity", inputs, T=node.attr["T"].type)


def replace_with_constant(node: Any, value: np.ndarray) -> None:
    replace_op(node, "Const", dtype=value.dtype)
    node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(value))


def replace_with_placeholder(node: Any, dtype: tf.DType, shape: tf.TensorShape) -> None:
    replace_op(node, "Placeholder", dtype=dtype)
    node.attr["shape"].shape.CopyFrom(shape.as_proto())


def replace_with_variable(node: Any, dtype: tf.DType, shape: tf.TensorShape) -> None:
    replace_with_placeholder(node, dtype, shape)
    node.op = "VariableV2"  # it has the same attributes


def replace_outputs_with_placeholders(graph_def: Any, node: Any) -> None:
    """Replace each output that `node` declares with a placeholder of its dtype and shape."""
    outputs = get_declared_outputs(node)
    for output_index, (dtype, shape) in enumerate(outputs):
        tensor = normalize_tensor_name(f"{node.name}:{output_index}")
        target = node if len(outputs) == 1 else detach_tensor(graph_def, tensor)
        replace_with_placeholder(target, dtype, shape)


def add_node(graph_def: Any, base_name: str) -> Any:
    """Add and return a node with no op. Underscores make `base_name` valid and unique."""
    existing_names = {node.name for node in graph_def.node}
    name = base_name.replace(":", "_")
    while name in existing_names:
        name += "_"
    return graph_def.node.add(name=name)


def detach_tensor(graph_def: Any, tensor: str) -> Any:
    """Add and return a node with no op, which the consumers of `tensor` now read instead.

    The caller can thus replace one output of a node that has several.
    """
    new_node = add_node(graph_def, f"{get_node_name(tensor)}:{get_output_index(tensor)}")
    for node in graph_def.node:
        for input_index, input_name in enumerate(node.input):
            if input_name == tensor:
                node.input[input_index] = new_node.name
    return new_node


def extract_subgraph(graph_def: Any, names: Container[str]) -> Any:
    """Return a GraphDef with copies of the nodes in `names`, and no function library."""
    subgraph = tf.GraphDef(versions=graph_def.versions)
    subgraph.node.extend(node for node in graph_def.node if node.name in names)
    return subgraph


def get_declared_outputs(
    node: Any, dtype_attributes: Iterable[str] = DTYPE_ATTRIBUTES
) -> list[tuple[tf.DType, tf.TensorShape]]:
    """Return the dtypes and shapes of the outputs that the attributes of `node` declare, if any.

    This serves for ops outside the allowlist, which are never imported for shape inference.
    """
    attributes = node.attr
    dtypes: list[int] = []
    for name in dtype_attributes:
        if name in attributes and not dtypes:
            dtypes = list(attributes[name].list.type) or [attributes[name].type]
    shapes = [tf.TensorShape(None)] * len(dtypes)
    for name in ("output_shapes", "_output_shapes"):
        if name in attributes and len(attributes[name].list.shape) == len(dtypes):
            shapes = [tf.TensorShape(shape) for shape in attributes[name].list.shape]
    return [(tf.as_dtype(dtype), shape) for dtype, shape in zip(dtypes, shapes) if dtype]
