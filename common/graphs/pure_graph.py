"""The only way in which a stored graph is imported into TensorFlow: through the op allowlist."""

from __future__ import annotations

import re
from contextlib import contextmanager
from typing import Any, Callable, Container, Iterable, Iterator

from ..errors import UserError, summarize_tensorflow_error
from ..session import session_config
from ..tf1 import tf
from .editing import extract_subgraph
from .index import VARIABLE_OPS, GraphIndex, get_data_inputs, get_node_name
from .op_allowlist import get_remedy, is_pure
from .sessions import import_graph
from .variables import ASSIGN_OPS, OPTIMIZER_OP, READ_OPS

# They compute gradients, and keep a loop's intermediate values in memory for them.
_GRADIENT_OP = re.compile(
    r"\w+(Grad|BackpropFilter|BackpropInput)(V\d)?|Stack(Push|Pop)?V2|TensorArray(Close|Split)V3"
    r"|BroadcastGradientArgs|ConcatOffset|VariableShape"
)


def is_allowed(node: Any) -> bool:
    """Return whether `node` is pure, or touches only variables in its session's memory."""
    return is_pure(node) or node.op in (*VARIABLE_OPS, *READ_OPS, *ASSIGN_OPS)


def is_allowed_in_training(node: Any) -> bool:
    """Return whether `node` is allowed, or computes or applies a gradient."""
    return is_allowed(node) or bool(_GRADIENT_OP.fullmatch(node.op) or OPTIMIZER_OP.match(node.op))


def find_computable_nodes(index: GraphIndex, is_accepted: Callable[[Any], bool]) -> set[str]:
    """Return the nodes that `is_accepted`, and that depend on no other kind or missing node."""
    rejected = [
        node.name
        for node in index.nodes.values()
        if not is_accepted(node)
        or any(get_node_name(name) not in index.nodes for name in node.input)
    ]
    return index.nodes.keys() - index.find_descendants(rejected)


def find_preprocessed_tensors(index: GraphIndex) -> list[str]:
    """Return the tensors that come from ops outside the allowlist, and then meet a variable."""
    weighted = index.find_value_descendants(node.name for node in index.find_nodes(*VARIABLE_OPS))
    disallowed = [node.name for node in index.nodes.values() if not is_allowed(node)]
    preprocessed = index.find_value_descendants(set(disallowed) - weighted) - weighted
    tensors = (
        tensor
        for node in index.nodes.values()
        if node.name in weighted
        for tensor in get_data_inputs(node)
    )
    return list(dict.fromkeys(name for name in tensors if get_node_name(name) in preprocessed))


def extract_required_subgraph(
    graph_def: Any, tensors: Iterable[str], variable_names: Container[str]
) -> Any:
    """Return the nodes that `tensors` depend on.

    Raises:
        UserError: One of them is not allowed, or is a variable outside `variable_names`.
    """
    subgraph = extract_subgraph(graph_def, GraphIndex(graph_def).find_ancestors(tensors))
    # The user can cut the graph after the last such node, and a string placeholder precedes it.
    for node in sorted(subgraph.node, key=lambda node: node.op != "Placeholder")[::-1]:
        if not is_allowed(node):
            entries = find_preprocessed_tensors(GraphIndex(subgraph))
            hint = f" The model starts at {entries[0]}." if len(entries) == 1 else ""
            raise UserError(
                f"the outputs depend on {node.name}, a {node.op} op, and birnn runs only pure "
                f"numeric ops.\n{get_remedy(node.op)}{hint}",
                code="op_not_allowed",
                option="--inputs",
            )
    for node in subgraph.node:
        if node.op in VARIABLE_OPS and node.name not in variable_names:
            raise UserError(
                f"the outputs depend on the variable {node.name}, which has no saved value.\n"
                "Pass the checkpoint or a frozen graph, or add the variable to --inputs.",
                code="missing_variable_value",
                option="--inputs",
            )
    return subgraph


def import_allowed_graph(graph_def: Any) -> tf.Graph:
    """Import `graph_def`, which must have only allowed nodes.

    Fetching only allowed tensors is not enough: shape inference may run ops during the import.
    """
    assert all(map(is_allowed_in_training, graph_def.node)) and not graph_def.library.function
    try:
        return import_graph(graph_def)
    except (ValueError, tf.errors.OpError) as error:
        cause = summarize_tensorflow_error(error)
        raise UserError(
            f"TensorFlow {tf.__version__} cannot import the graph: {cause}",
            code="graph_import_failed",
        ) from None


@contextmanager
def open_pure_session(graph_def: Any) -> Iterator[tf.Session]:
    """Yield a session that runs the allowed `graph_def` as it is, with no graph optimization."""
    config = session_config()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = tf.OptimizerOptions.L0
    with tf.Session(graph=import_allowed_graph(graph_def), config=config) as session:
        yield session
