"""A TensorFlow graph without control flow, and the ONNX nodes that it leaves to placeholders.

tf2onnx converts single ops reliably, but only some loops and conditionals. So it is given one
flat graph. Each Loop, If, LSTM or GRU is recorded beside that graph: its inputs are tensors of
the graph, and its outputs are placeholders. `assembly` joins the two.
"""

from __future__ import annotations

from typing import Any, NamedTuple, Sequence

from ...errors import UserError
from ...tf1 import tf


def build_conversion_error(cause: str, remedy: str | None = None) -> UserError:
    remedy = remedy or "Name earlier tensors in --outputs, and implement the rest yourself."
    return UserError(
        f"cannot convert this model to ONNX: {cause}.\n{remedy}", code="onnx_conversion_failed"
    )


class Subgraph(NamedTuple):
    """The body of a Loop, or a branch of an If.

    Attributes:
        parameters: Placeholders. The ops that depend on them belong to the subgraph.
        outputs: Its results.
        captured: For a branch, which has no inputs in ONNX: the outer tensor of each parameter.
    """

    parameters: list[tf.Tensor]
    outputs: list[tf.Tensor]
    captured: Sequence[tf.Tensor] = ()


class OnnxNode(NamedTuple):
    """An ONNX node. An input is None if it is omitted, and an attribute may be a Subgraph."""

    op_type: str
    inputs: Sequence[tf.Tensor | None]
    outputs: list[tf.Tensor]
    attributes: dict[str, Any]

    @property
    def subgraphs(self) -> list[Subgraph]:
        return [value for value in self.attributes.values() if isinstance(value, Subgraph)]

    @property
    def dependencies(self) -> list[tf.Tensor]:
        """All tensors that the node and its subgraphs take from the flat graph."""
        tensors = [tensor for tensor in self.inputs if tensor is not None]
        for subgraph in self.subgraphs:
            tensors += [*subgraph.captured, *subgraph.outputs]
        return tensors


class FlatGraph:
    """Collects the ONNX nodes of the default graph.

    Attributes:
        placeholders: All placeholders, in order of creation.
    """

    def __init__(self) -> None:
        self.placeholders: list[tf.Tensor] = []
        self._node_by_output: dict[str, OnnxNode] = {}

    def add_placeholder(self, dtype: tf.DType, shape: Any, name: str) -> tf.Tensor:
        self.placeholders.append(tf.placeholder(dtype, shape, name))
        return self.placeholders[-1]

    def add_onnx_node(
        self,
        op_type: str,
        inputs: Sequence[tf.Tensor | None],
        output_types: Sequence[tuple[tf.DType, Any]],
        **attributes: Any,
    ) -> list[tf.Tensor]:
        """Add an OnnxNode, and return a placeholder for each (dtype, shape) of `output_types`."""
        outputs = [self.add_placeholder(dtype, shape, op_type) for dtype, shape in output_types]
        node = OnnxNode(op_type, inputs, outputs, attributes)
        self._node_by_output.update({output.name: node for output in outputs})
        return outputs

    def find_onnx_nodes(self, tensors: Sequence[tf.Tensor]) -> list[OnnxNode]:
        """Return the OnnxNodes that `tensors` depend on."""
        nodes, visited, pending = {}, set(), list(tensors)
        while pending:
            tensor = pending.pop()
            if tensor.op in visited:
                continue
            visited.add(tensor.op)
            pending += tensor.op.inputs
            node = self._node_by_output.get(tensor.name)
            if node and node.outputs[0].name not in nodes:
                nodes[node.outputs[0].name] = node
                pending += node.dependencies
        return list(nodes.values())
