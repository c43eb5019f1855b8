"""Importing a GraphDef into a session, and looking up its tensors."""

from __future__ import annotations

from contextlib import contextmanager
from typing import Any, Iterable, Iterator

from ..session import session_config
from ..tf1 import tf
from .op_allowlist import register_contrib_ops


def import_graph(graph_def: Any) -> tf.Graph:
    """Import a trusted `graph_def`. An external one needs `import_allowed_graph`."""
    register_contrib_ops(graph_def)
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(graph_def, name="")
    return graph


@contextmanager
def open_session(graph_def: Any) -> Iterator[tf.Session]:
    """Yield a session on a trusted `graph_def`. An external one needs `open_pure_session`."""
    with tf.Session(graph=import_graph(graph_def), config=session_config()) as session:
        yield session


def get_tensor(graph: tf.Graph, name: str) -> tf.Tensor:
    """Return the tensor `name` of `graph`. A node's name denotes its output 0."""
    return graph.get_tensor_by_name(name if ":" in name else f"{name}:0")


def get_tensors(graph: tf.Graph, names: Iterable[str]) -> dict[str, tf.Tensor]:
    return {name: get_tensor(graph, name) for name in names}
