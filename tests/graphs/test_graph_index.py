"""Indexing and editing a literal GraphDef."""

from common.graphs.editing import detach_tensor
from common.graphs.index import GraphIndex
from common.graphs.pure_graph import find_computable_nodes, is_allowed
from common.tf1 import tf

import pytest


def build_graph_def(nodes):
    graph_def = tf.GraphDef()
    for name, op, *inputs in nodes:
        graph_def.node.add(name=name, op=op, input=inputs)
    return graph_def


@pytest.fixture
def graph_def():
    return build_graph_def(
        [
            ("x", "Placeholder"),
            ("halves", "Unpack", "x"),
            ("copy", "Identity", "halves:1"),
            ("shape", "Shape", "halves"),
            ("callback", "PyFunc", "x"),
            ("y", "Tanh", "copy", "^callback"),
            ("gradients/y", "TanhGrad", "y"),
        ]
    )


def test_get_consumers_distinguishes_outputs_and_skips_gradients(graph_def):
    index = GraphIndex(graph_def)
    assert [node.name for node in index.get_consumers("halves:1")] == ["copy"]
    assert [node.name for node in index.get_node_consumers("halves")] == ["copy", "shape"]
    assert index.get_consumers("y") == []


def test_traversals_stop_at_given_ops(graph_def):
    index = GraphIndex(graph_def)
    assert index.find_ancestors(["copy"], ["Unpack"]) == {"copy", "halves"}
    assert index.find_descendants(["halves"], ["Shape"]) == {"halves", "copy", "y"}


def test_find_source_skips_identity_and_terminates_on_cycle(graph_def):
    assert GraphIndex(graph_def).find_source("copy") == "halves:1"
    cycle = build_graph_def([("a", "Identity", "b"), ("b", "Identity", "a")])
    assert GraphIndex(cycle).find_source("a") in ("a", "b")


def test_detach_tensor_redirects_only_its_consumers(graph_def):
    node = detach_tensor(graph_def, "halves:1")
    nodes = GraphIndex(graph_def).nodes
    assert (nodes["copy"].input, nodes["shape"].input) == ([node.name], ["halves"])


def test_find_computable_nodes_drops_control_dependents_of_impure_ops(graph_def):
    names = find_computable_nodes(GraphIndex(graph_def), is_allowed)
    assert names == {"x", "halves", "copy", "shape"}
