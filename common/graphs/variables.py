"""The ops that read and update variables: finding, rewriting and creating them."""

from __future__ import annotations

import re
from collections import defaultdict
from typing import Any, Mapping

import numpy as np

from ..tf1 import tf
from .editing import replace_op
from .index import VARIABLE_OPS, GraphIndex, get_node_name

READ_OPS = ("ReadVariableOp", "ResourceGather", "RefEnter", "RefSwitch", "RefIdentity")
OVERWRITE_OPS = ("Assign", "AssignVariableOp")
ASSIGN_OPS = (
    *OVERWRITE_OPS,
    *"""AssignAdd AssignAddVariableOp AssignSub AssignSubVariableOp ResourceScatterAdd
    ResourceScatterNdUpdate ResourceScatterSub ResourceScatterUpdate ResourceStridedSliceAssign
    ScatterAdd ScatterNdUpdate ScatterSub ScatterUpdate StridedSliceAssign""".split(),
)
OPTIMIZER_OP = re.compile(r"(Resource)?(Sparse)?Apply[A-Z]")

_HANDLE_FORWARDING_OPS = ("Enter", "Switch", "Identity")
_MOVING_AVERAGE_SUFFIX = "/ExponentialMovingAverage"


def find_updates(index: GraphIndex) -> dict[str, list[Any]]:
    """Return the nodes that assign to each variable, except its initializer and an optimizer's."""
    updates = defaultdict(list)
    for node in index.find_nodes(*ASSIGN_OPS):
        name = index.find_source(node.input[0])
        if index.get_producer(name).op in VARIABLE_OPS and node.name != f"{name}/Assign":
            updates[name].append(node)
    return dict(updates)


def find_moving_averages(index: GraphIndex, names: list[str]) -> dict[str, str]:
    """Return the moving average of each variable that has one. `names` are all the variables.

    An average has its default name, or the update `average -= (average - variable) * rate`.
    """
    averages = {
        name[: -len(_MOVING_AVERAGE_SUFFIX)]: name
        for name in names
        if name.endswith(_MOVING_AVERAGE_SUFFIX)
    }
    for node in index.find_nodes("AssignSub", "AssignSubVariableOp"):
        average, product = index.find_source(node.input[0]), index.get_producer(node.input[1])
        for factor in map(index.get_producer, product.input[:2] if product.op == "Mul" else []):
            operands = [index.find_source(tensor) for tensor in factor.input[:2]]
            if factor.op == "Sub" and operands[0] == average:
                averages[operands[1]] = average
    return {name: averages[name] for name in names if name in averages}


def rewrite_variable_reads(index: GraphIndex, variable: Any) -> None:
    """Make the readers of `variable` take a value instead of a reference or a resource handle."""
    dtype = variable.attr["dtype"].type
    pending = [variable.name]
    while pending:
        for node in index.get_data_consumers(pending.pop()):
            if node.op in ("RefEnter", "RefSwitch", "RefIdentity"):
                node.op = node.op[len("Ref") :]
                pending.append(node.name)
            elif node.op in _HANDLE_FORWARDING_OPS and node.attr["T"].type == tf.resource:
                node.attr["T"].type = dtype
                node.attr.pop("_output_shapes", None)
                pending.append(node.name)
            elif node.op == "ReadVariableOp":
                replace_op(node, "Identity", node.input, T=dtype)
            elif node.op == "ResourceGather":
                index_dtype = node.attr["Tindices"].type
                replace_op(node, "Gather", node.input, Tparams=dtype, Tindices=index_dtype)


def create_assign_op(variable: tf.Operation, value: tf.Tensor) -> tf.Operation:
    """Add an op that assigns `value` to `variable`, the op of an imported variable."""
    value = tf.ensure_shape(value, tf.TensorShape(variable.get_attr("shape")))
    if variable.type == "VarHandleOp":
        return tf.raw_ops.AssignVariableOp(resource=variable.outputs[0], value=value)
    return tf.raw_ops.Assign(ref=variable.outputs[0], value=value, validate_shape=False).op


def list_variable_ops(graph: tf.Graph) -> list[tf.Operation]:
    return [op for op in graph.get_operations() if op.type in VARIABLE_OPS]


def load_variables(session: tf.Session, values: Mapping[str, np.ndarray]) -> None:
    """Assign to each variable of the graph of `session` the array of its name in `values`."""
    feed, assign_ops = {}, []
    with session.graph.as_default():
        for variable in list_variable_ops(session.graph):
            placeholder = tf.placeholder(variable.get_attr("dtype"))
            feed[placeholder] = values[variable.name]
            assign_ops.append(create_assign_op(variable, placeholder))
    session.run(assign_ops, feed)


def list_variable_defs(meta_graph: Any, collection: str) -> list[Any]:
    """Return the VariableDefs in `collection` of `meta_graph`."""
    from tensorflow.core.framework.variable_pb2 import VariableDef

    if collection not in meta_graph.collection_def:
        return []
    return list(map(VariableDef.FromString, meta_graph.collection_def[collection].bytes_list.value))


def import_variable_collections(meta_graph: Any) -> None:
    """Create the tf.Variable objects of `meta_graph`, whose nodes the default graph must have."""
    variables = {}
    for collection in (tf.GraphKeys.GLOBAL_VARIABLES, tf.GraphKeys.TRAINABLE_VARIABLES):
        for definition in list_variable_defs(meta_graph, collection):
            name = definition.variable_name
            if name not in variables:
                variables[name] = tf.Variable(
                    variable_def=definition, use_resource=definition.is_resource
                )
            tf.add_to_collection(collection, variables[name])


def find_non_trainable_variables(meta_graph: Any) -> set[str]:
    """Return the nodes of the global variables that `meta_graph` does not list as trainable."""
    global_names, trainable_names = (
        {get_node_name(entry.variable_name) for entry in list_variable_defs(meta_graph, collection)}
        for collection in (tf.GraphKeys.GLOBAL_VARIABLES, tf.GraphKeys.TRAINABLE_VARIABLES)
    )
    return global_names - trainable_names
