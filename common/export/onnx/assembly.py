"""Converting a flat graph with tf2onnx, and nesting its nodes in their loops and conditionals."""

from __future__ import annotations

import logging
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper
from tf2onnx import tf_loader, tfonnx

from ...tf1 import tf
from .flat_graph import FlatGraph, OnnxNode, Subgraph, build_conversion_error
from .model_file import OPSET

_FLOATING_TYPES = (onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE)
_REMEDIES = {
    "CTCBeamSearchDecoder": "Name its input, the logits, in --outputs, and decode them yourself."
}


class _Node(NamedTuple):
    """A NodeProto, and the tensors that it needs. Its subgraphs are still to be built."""

    proto: Any
    dependencies: list[str]
    subgraphs: dict[str, Subgraph]


def assemble_graph(
    graph: FlatGraph,
    inputs: dict[str, tf.Tensor],
    weights: dict[str, tf.Tensor],
    outputs: dict[str, tf.Tensor],
) -> Any:
    """Return the GraphProto of the default graph. It still lacks initializers for `weights`.

    The keys of the dicts are the names in ONNX.
    """
    onnx_nodes = graph.find_onnx_nodes(list(outputs.values()))
    tensors = [*outputs.values(), *(tensor for node in onnx_nodes for tensor in node.dependencies)]
    nodes, initializers, onnx_names = _convert_ops(tensors)
    assembler = _Assembler(nodes, onnx_names)
    for onnx_node in onnx_nodes:
        assembler.add_onnx_node(onnx_node)
    for name, tensor in {**inputs, **weights}.items():
        assembler.rename(tensor, name)
    graph_proto = assembler.build_graph(inputs, outputs)
    _protect_captured_transposes(graph_proto)
    graph_proto.initializer.extend(initializers)
    return graph_proto


def _convert_ops(tensors: list[tf.Tensor]) -> tuple[list[_Node], Any, dict[str, str]]:
    """Return the nodes and initializers that compute `tensors`, and each tensor's ONNX name.

    tf2onnx spends time on the whole graph for each output, so it gets one: an op that reads all
    `tensors`. Its optimizers are skipped, because onnxruntime has the same, and faster ones.
    """
    logging.getLogger("tf2onnx").setLevel(logging.CRITICAL)
    tensors = list({tensor.name: tensor for tensor in tensors}.values())
    sink = tf.identity_n(tensors)[0]
    graph_def = tf_loader.tf_optimize([], [sink.name], sink.graph.as_graph_def(add_shapes=True))
    with tf.Graph().as_default() as folded_graph:
        tf.import_graph_def(graph_def, name="")
        converted = tfonnx.process_tf_graph(
            folded_graph,
            opset=OPSET,
            input_names=[],
            output_names=[sink.name],
            custom_op_handlers={"IdentityN": (lambda *arguments: None, [])},
            custom_rewriter=[_select_with_where],
        )
    sink_node = converted.get_node_by_name(sink.op.name)
    onnx_names = {tensor.name: name for tensor, name in zip(tensors, sink_node.input)}
    graph_proto = converted.make_graph("")
    nodes = []
    for proto in graph_proto.node:
        if proto.name != sink_node.name and not onnx.defs.has(proto.op_type):
            cause = f"{proto.name} is a {proto.op_type} op, which has no ONNX equivalent"
            raise build_conversion_error(cause, _REMEDIES.get(proto.op_type))
        implicit_inputs = converted.get_node_by_name(proto.name).get_implicit_inputs()
        nodes.append(_Node(proto, [*proto.input, *sorted(implicit_inputs)], {}))
    return nodes, graph_proto.initializer, onnx_names


def _select_with_where(graph: Any, nodes: list[Any]) -> list[Any]:
    """By default tf2onnx multiplies by a mask, which turns an unselected infinity into NaN."""
    for node in nodes:
        if node.type in ("Select", "SelectV2") and node.output_dtypes[0] in _FLOATING_TYPES:
            node.set_attr("handles_nan", True)
    return nodes


def _describe_tensor(name: str, tensor: tf.Tensor) -> Any:
    """Return the ValueInfoProto of `tensor`. An unknown dimension gets a symbolic name."""
    element_type = helper.np_dtype_to_tensor_dtype(np.dtype(tensor.dtype.as_numpy_dtype))
    shape = None
    if tensor.shape.ndims is not None:
        sizes = enumerate(tensor.shape.as_list())
        shape = [f"{name}_dim_{axis}" if size is None else size for axis, size in sizes]
    return helper.make_tensor_value_info(name, element_type, shape)


class _Assembler:
    """Puts each node into the innermost subgraph whose parameters it depends on.

    So a computation that is the same in every iteration of a loop runs once, before it.
    A subgraph is identified by its nesting depth, since only one per depth is open at a time.
    """

    def __init__(self, nodes: list[_Node], onnx_names: dict[str, str]) -> None:
        self._producers = {output: node for node in nodes for output in node.proto.output if output}
        self._onnx_names = onnx_names
        self._renamed: dict[str, str] = {}
        # For each tensor that is built, the depths of the subgraphs that it depends on.
        self._depths: dict[str, frozenset[int]] = {}
        self._open_graphs: list[list[Any]] = [[]]
        self._subgraph_count = 0

    def rename(self, placeholder: tf.Tensor, name: str) -> None:
        self._renamed[placeholder.name] = name

    def add_onnx_node(self, node: OnnxNode) -> None:
        subgraphs = {
            name: value for name, value in node.attributes.items() if isinstance(value, Subgraph)
        }
        inputs = ["" if tensor is None else self._onnx_names[tensor.name] for tensor in node.inputs]
        proto = helper.make_node(
            node.op_type,
            inputs,
            [output.name for output in node.outputs],
            f"{node.outputs[0].op.name}_node",
            **{name: value for name, value in node.attributes.items() if name not in subgraphs},
        )
        captured = [tensor for subgraph in node.subgraphs for tensor in subgraph.captured]
        dependencies = inputs + [self._onnx_names[tensor.name] for tensor in captured]
        self._producers.update(dict.fromkeys(proto.output, _Node(proto, dependencies, subgraphs)))

    def build_graph(self, inputs: dict[str, tf.Tensor], outputs: dict[str, tf.Tensor]) -> Any:
        self._add_outputs({name: tensor for name, tensor in outputs.items() if name not in inputs})
        graph = helper.make_graph(
            self._open_graphs[0],
            "model",
            [_describe_tensor(*item) for item in inputs.items()],
            [_describe_tensor(*item) for item in outputs.items()],
        )
        _rename_inputs(graph, self._renamed)
        return graph

    def _add_outputs(self, outputs: dict[str, tf.Tensor]) -> frozenset[int]:
        """Copy each tensor to its name in the innermost graph. Return the depths that they use."""
        sources = [self._onnx_names[tensor.name] for tensor in outputs.values()]
        self._add_ancestors(sources)
        for source, name in zip(sources, outputs):
            self._open_graphs[-1].append(helper.make_node("Identity", [source], [name]))
        return self._get_depths(sources)

    def _get_depths(self, names: list[str]) -> frozenset[int]:
        return frozenset().union(*(self._depths.get(name, ()) for name in names))

    def _add_ancestors(self, names: list[str]) -> None:
        pending = list(reversed(names))
        while pending:
            node = self._producers.get(pending[-1])
            if node is None or pending[-1] in self._depths:
                pending.pop()
                continue
            missing = [
                name
                for name in node.dependencies
                if name in self._producers and name not in self._depths
            ]
            pending += reversed(missing)
            if not missing:
                depths = self._get_depths(node.dependencies)
                for name, subgraph in node.subgraphs.items():
                    subgraph_proto, outer_depths = self._build_subgraph(
                        subgraph, node.proto.op_type
                    )
                    node.proto.attribute.append(helper.make_attribute(name, subgraph_proto))
                    depths |= outer_depths
                self._open_graphs[max(depths, default=0)].append(node.proto)
                self._depths.update(dict.fromkeys(filter(None, node.proto.output), depths))

    def _build_subgraph(self, subgraph: Subgraph, op_type: str) -> tuple[Any, frozenset[int]]:
        """Return the GraphProto of `subgraph`, and the outer depths that it depends on."""
        depth = len(self._open_graphs)
        self._open_graphs.append([])
        self._subgraph_count += 1
        name = f"subgraph_{self._subgraph_count}"
        parameters = {tensor.name: tensor for tensor in subgraph.parameters}
        self._depths.update(dict.fromkeys(parameters, frozenset([depth])))
        for parameter, tensor in zip(parameters, subgraph.captured):
            self._renamed[parameter] = self._onnx_names[tensor.name]
        outputs = {
            f"{name}/output_{index}": tensor for index, tensor in enumerate(subgraph.outputs)
        }
        depths = self._add_outputs(outputs) - {depth}
        graph = helper.make_graph(
            self._open_graphs.pop(),
            name,
            [_describe_tensor(*item) for item in parameters.items()] if op_type == "Loop" else [],
            [_describe_tensor(*item) for item in outputs.items()],
        )
        return graph, depths


def _rename_inputs(graph: Any, new_names: dict[str, str]) -> None:
    """Rename the inputs of all nodes in `graph`, at any depth. A new name may be renamed too."""
    for node in graph.node:
        for index, name in enumerate(node.input):
            while name in new_names:
                node.input[index] = name = new_names[name]
        for attribute in node.attribute:
            if attribute.HasField("g"):
                _rename_inputs(attribute.g, new_names)


def _protect_captured_transposes(graph: Any) -> set[str]:
    """Add a no-op Reshape after each Transpose that a subgraph reads. Return all names read.

    The optimizer of onnxruntime 1.10 overlooks such readers, and fails to load the model.
    """
    captured_names = set()
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                captured_names |= _protect_captured_transposes(attribute.g)
    for index, node in reversed(list(enumerate(graph.node))):
        if node.op_type == "Transpose" and node.output[0] in captured_names:
            name = node.output[0]
            node.output[0] = transposed = f"{name}/transposed"
            shape = f"{name}/shape"
            graph.node.insert(index + 1, helper.make_node("Shape", [transposed], [shape]))
            graph.node.insert(index + 2, helper.make_node("Reshape", [transposed, shape], [name]))
    return captured_names.union(*(node.input for node in graph.node))
