"""The dtypes and static shapes of the tensors of an external graph."""

from __future__ import annotations

from typing import Any, Iterable, NamedTuple

import numpy as np

from ..errors import UserError
from ..tf1 import tf
from .editing import DTYPE_ATTRIBUTES, extract_subgraph, get_declared_outputs
from .index import VARIABLE_OPS, GraphIndex, get_node_name, get_output_index
from .op_allowlist import is_pure
from .pure_graph import find_computable_nodes, import_allowed_graph, is_allowed

# Nearly every pure op has the result dtype in the first of these that it has.
_PURE_DTYPE_ATTRIBUTES = ("output_type", "DstT", "Tparams", "T")


class TensorType(NamedTuple):
    dtype: tf.DType
    shape: tf.TensorShape

    @classmethod
    def from_array(cls, array: np.ndarray) -> TensorType:
        return cls(tf.as_dtype(array.dtype), tf.TensorShape(array.shape))

    @classmethod
    def from_attributes(cls, node: Any) -> TensorType:
        """Return the type that a variable or a placeholder declares."""
        return cls(tf.as_dtype(node.attr["dtype"].type), tf.TensorShape(node.attr["shape"].shape))

    @property
    def byte_count(self) -> int:
        return int(self.dtype.size * (self.shape.num_elements() or 0))

    def __str__(self) -> str:
        """Return a text such as "float32 [?, 5, 4]"."""
        if self.shape.ndims is None:
            return str(self.dtype.name)
        sizes = ["?" if size is None else str(size) for size in self.shape.as_list()]
        return f"{self.dtype.name} [{', '.join(sizes)}]"


class TensorTypes:
    """The types of `tensors` and their ancestors in `graph_def`.

    They come from shape inference where the graph may be imported, and otherwise from attributes.
    """

    def __init__(self, graph_def: Any, tensors: Iterable[str]) -> None:
        self._index = GraphIndex(graph_def)
        self._graph_def, self._tensors = graph_def, list(tensors)
        self._ops: dict[str, tf.Operation] | None = None

    def _get_ops(self) -> dict[str, tf.Operation]:
        """Import the graph on first use, because that takes longer than all else here."""
        if self._ops is None:
            ancestors = extract_subgraph(self._graph_def, self._index.find_ancestors(self._tensors))
            names = find_computable_nodes(GraphIndex(ancestors), is_allowed)
            graph = import_allowed_graph(extract_subgraph(ancestors, names))
            self._ops = {op.name: op for op in graph.get_operations()}
        return self._ops

    def get_rank(self, name: str) -> int | None:
        """Return the rank of output 0 of node `name`, or None if it is unknown."""
        attributes = self._index.get_producer(name).attr
        if "_output_shapes" in attributes:  # a checkpoint's graph records them
            shapes = attributes["_output_shapes"].list.shape
            return len(shapes[0].dim) if shapes and not shapes[0].unknown_rank else None
        if not is_allowed(self._index.get_producer(name)):
            return None
        tensor_type = self.find(name)
        return tensor_type.shape.ndims if tensor_type else None

    def list_outputs(self, name: str) -> list[TensorType]:
        """Return the types of the outputs of node `name`; for a variable, that of its value."""
        node = self._index.get_producer(name)
        is_new_placeholder = node.op == "Placeholder" and "_output_shapes" not in node.attr
        if node.op in VARIABLE_OPS or (is_new_placeholder and "shape" in node.attr):
            return [TensorType.from_attributes(node)]
        if name in self._get_ops():
            outputs = self._get_ops()[name].outputs
            return [TensorType(tensor.dtype.base_dtype, tensor.shape) for tensor in outputs]
        names = (*DTYPE_ATTRIBUTES, *_PURE_DTYPE_ATTRIBUTES) if is_pure(node) else DTYPE_ATTRIBUTES
        return [TensorType(*output) for output in get_declared_outputs(node, names)]

    def find(self, tensor: str) -> TensorType | None:
        """Return the type of `tensor`, or None if it is unknown."""
        outputs = self.list_outputs(get_node_name(tensor))[get_output_index(tensor) :]
        return outputs[0] if outputs else None

    def require(self, tensor: str) -> TensorType:
        """Return the type of `tensor`. Raise UserError if it is unknown."""
        tensor_type = self.find(tensor)
        if tensor_type is None:
            raise UserError(
                f"the graph does not declare a dtype for {tensor}. Name another tensor.",
                code="unknown_tensor_dtype",
            )
        return tensor_type

    def describe(self, tensor: str) -> str:
        """Return the name and any known type of `tensor`, as in "x float32 [?, 5, 4]"."""
        return f"{tensor} {self.find(tensor) or ''}".rstrip()
