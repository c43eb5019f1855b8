"""Producer and consumer lookups on a GraphDef. It is not imported, so unknown ops are harmless."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from typing import Any, Container, Iterable, NamedTuple

import numpy as np

from ..tf1 import tf

ADD_OPS = ("Add", "AddV2", "BiasAdd")
GRADIENT_SCOPE = re.compile(r"(^|/)gradients(_\d+)?/")
LAYER_OPS = """MatMul BatchMatMul BatchMatMulV2 Conv2D Conv3D Conv2DBackpropInput Einsum
    DepthwiseConv2dNative LSTMBlockCell BlockLSTM BlockLSTMV2 GRUBlockCell""".split()
PLACEHOLDER_OPS = ("Placeholder", "PlaceholderWithDefault")
SHAPE_OPS = ("Shape", "ShapeN", "Size", "Rank", "ZerosLike", "OnesLike")  # they read no values
SWITCH_OPS = ("Switch", "RefSwitch")
VARIABLE_OPS = ("Variable", "VariableV2", "VarHandleOp")

_PASS_THROUGH_OPS = ("Identity", "Enter", "RefEnter", "Switch", "RefSwitch", "ReadVariableOp")


def get_node_name(tensor: str) -> str:
    """Return the node of a tensor name, "node:1", or of a control input, "^node"."""
    return tensor.lstrip("^").partition(":")[0]


def get_output_index(tensor: str) -> int:
    index = tensor.partition(":")[2]
    return int(index) if index.isdecimal() else 0


def normalize_tensor_name(tensor: str) -> str:
    """Return `tensor` as a GraphDef spells it: "x" for "x:0"."""
    return tensor[: -len(":0")] if tensor.endswith(":0") else tensor


def get_data_inputs(node: Any) -> list[str]:
    """Return the tensors that `node` reads: its inputs without the control inputs."""
    return [tensor for tensor in node.input if not tensor.startswith("^")]


def get_control_inputs(node: Any) -> list[str]:
    return [tensor for tensor in node.input if tensor.startswith("^")]


def is_floating(node: Any, attribute: str = "T") -> bool:
    """Return whether the dtype in `attribute` of `node` is a floating-point type."""
    return bool(tf.as_dtype(node.attr[attribute].type).is_floating)


class _Edges(NamedTuple):
    consumers_by_tensor: dict[str, list[Any]]
    consumers_by_node: dict[str, list[Any]]
    data_consumers_by_node: dict[str, list[Any]]


class GraphIndex:
    """The nodes of `graph_def` and their edges, by default without the gradient computation.

    Tensors are named as in a GraphDef: "node" for output 0, otherwise "node:1" and so on.

    Attributes:
        nodes: The NodeDefs by name, in graph order. They are those of `graph_def`, not copies.
    """

    def __init__(self, graph_def: Any, include_gradients: bool = False) -> None:
        self.nodes = {
            node.name: node
            for node in graph_def.node
            if include_gradients or not GRADIENT_SCOPE.search(node.name)
        }
        self._edges: _Edges | None = None

    def _get_edges(self) -> _Edges:
        """Index the consumers on first use, because a search for ancestors needs none."""
        if self._edges is None:
            self._edges = edges = _Edges(defaultdict(list), defaultdict(list), defaultdict(list))
            for node in self.nodes.values():
                for tensor in node.input:
                    producer_name = get_node_name(tensor)
                    edges.consumers_by_tensor[tensor].append(node)
                    edges.consumers_by_node[producer_name].append(node)
                    if not tensor.startswith("^"):
                        edges.data_consumers_by_node[producer_name].append(node)
        return self._edges

    def find_nodes(self, *ops: str) -> list[Any]:
        """Return the nodes whose op type is in `ops`, in graph order."""
        return [node for node in self.nodes.values() if node.op in ops]

    def get_producer(self, tensor: str) -> Any:
        """Return the node that computes `tensor`, or an empty NodeDef if there is none."""
        return self.nodes.get(get_node_name(tensor)) or tf.NodeDef()

    def get_consumers(self, tensor: str, *ops: str) -> list[Any]:
        """Return the nodes that read `tensor`; with `ops`, only the nodes of those types."""
        consumers = self._get_edges().consumers_by_tensor[tensor]
        return [node for node in consumers if not ops or node.op in ops]

    def get_node_consumers(self, name: str) -> list[Any]:
        """Return the nodes that read any output of node `name`, or have it as a control input."""
        return self._get_edges().consumers_by_node[name]

    def get_data_consumers(self, name: str) -> list[Any]:
        """Return the nodes that read any output of node `name`."""
        return self._get_edges().data_consumers_by_node[name]

    def find_source(self, tensor: str, stop_at: Container[str] = ()) -> str:
        """Follow `tensor` back through Identity and similar ops, up to any tensor in `stop_at`."""
        for _ in self.nodes:  # bounded, because a corrupt graph may have a cycle
            if tensor in stop_at or self.get_producer(tensor).op not in _PASS_THROUGH_OPS:
                break
            tensor = self.get_producer(tensor).input[0]
        return tensor

    def find_ancestors(
        self, tensors: Iterable[str], stop_at_ops: Container[str] = (), is_data_only: bool = False
    ) -> set[str]:
        """Return the names of the producers of `tensors`, and of the nodes that they depend on.

        A node whose type is in `stop_at_ops` is included, but its inputs are not followed. If
        `is_data_only`, neither are control inputs.
        """
        visited: set[str] = set()
        pending = [get_node_name(tensor) for tensor in tensors]
        while pending:
            name = pending.pop()
            if name in self.nodes and name not in visited:
                visited.add(name)
                node = self.nodes[name]
                if node.op not in stop_at_ops:
                    inputs = get_data_inputs(node) if is_data_only else node.input
                    pending += map(get_node_name, inputs)
        return visited

    def find_descendants(
        self, names: Iterable[str], stop_at_ops: Container[str] = (), is_data_only: bool = False
    ) -> set[str]:
        """Return `names`, and the names of the nodes that depend on them.

        A node whose type is in `stop_at_ops` is neither included nor followed. If `is_data_only`,
        control inputs are ignored.
        """
        get_consumers = self.get_data_consumers if is_data_only else self.get_node_consumers
        visited = set(names)
        pending = list(visited)
        while pending:
            for node in get_consumers(pending.pop()):
                if node.name not in visited and node.op not in stop_at_ops:
                    visited.add(node.name)
                    pending.append(node.name)
        return visited

    def find_value_ancestors(self, tensors: Iterable[str]) -> set[str]:
        """Return the nodes whose values, not only their shapes, flow into `tensors`."""
        return self.find_ancestors(tensors, SHAPE_OPS, is_data_only=True)

    def find_value_descendants(self, names: Iterable[str]) -> set[str]:
        """Return `names`, and the nodes into which their values, not only their shapes, flow."""
        return self.find_descendants(names, SHAPE_OPS, is_data_only=True)

    def sort_topologically(self) -> list[Any]:
        """Return the nodes, each after its inputs. A loop is broken at NextIteration.

        The nodes on any other cycle, which only a corrupt graph has, are omitted.
        """
        sources = [name for name, node in self.nodes.items() if node.op != "NextIteration"]
        pending_counts = Counter(
            consumer.name for name in sources for consumer in self.get_node_consumers(name)
        )
        order = [node for name, node in self.nodes.items() if not pending_counts[name]]
        for node in order:  # it grows during the iteration
            for consumer in (
                self.get_node_consumers(node.name) if node.op != "NextIteration" else []
            ):
                pending_counts[consumer.name] -= 1
                if not pending_counts[consumer.name]:
                    order.append(consumer)
        return order

    def compute_nesting_depths(self) -> dict[str, int]:
        """Return for each node the number of loops and branches of tf.cond that enclose it."""
        depths: dict[str, int] = {}
        for node in self.sort_topologically():
            depth = max((depths.get(get_node_name(name), 0) for name in node.input), default=0)
            if node.op in (*SWITCH_OPS, "Merge"):
                input_ops = {self.get_producer(name).op for name in node.input}
                if not input_ops & {"LoopCond", "NextIteration"}:
                    depth += -1 if node.op == "Merge" else 1
            depths[node.name] = depth + {"Enter": 1, "RefEnter": 1, "Exit": -1}.get(node.op, 0)
        return depths

    def get_constant_value(self, tensor: str) -> np.ndarray | None:
        """Return the value of `tensor`, or None if its source is not a Const."""
        node = self.get_producer(self.find_source(tensor))
        return tf.make_ndarray(node.attr["value"].tensor) if node.op == "Const" else None

    def get_frozen_weights(self) -> dict[str, np.ndarray]:
        """Return the weights of a frozen graph: its non-scalar floating-point constants."""
        tensors = {node.name: node.attr["value"].tensor for node in self.find_nodes("Const")}
        return {
            name: tf.make_ndarray(tensor)
            for name, tensor in tensors.items()
            if tensor.tensor_shape.dim and tf.as_dtype(tensor.dtype).is_floating
        }
