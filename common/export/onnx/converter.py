"""Converting a frozen graph to ONNX, and checking the written file in onnxruntime."""

from __future__ import annotations

import base64
import gc
import json
from pathlib import Path
from typing import Any

from ...errors import UserError
from ...graphs.freezing import LARGE_ARRAY_BYTES
from ...graphs.tensor_types import TensorType
from ...tf1 import tf
from ..frozen import FrozenGraph
from ..parity import check_samples
from ..sample_inputs import Arrays
from .flat_graph import FlatGraph, build_conversion_error
from .flattening import flatten_graph
from .model_file import open_model_file, summarize_error, validate_model_size, write_model_file


def write_onnx(model: FrozenGraph, path: Path) -> float:
    """Write `model` to `path`, run the file, and return the result of its parity check."""
    metadata = {
        "birnn": json.dumps(model.info),
        "birnn_sample": base64.b64encode(model.sample.to_npz_bytes()).decode(),
    }
    gc.disable()  # the conversion allocates millions of objects, and nearly all stay in use
    try:
        graph = _convert_graph(model)
    finally:
        gc.enable()
    write_model_file(path, graph, _read_weights(model), metadata)
    return check_samples(open_model_file(path), model.samples)


def _is_large_constant(node: Any) -> bool:
    """tf2onnx copies a constant many times, so these are treated like `FrozenGraph.weights`."""
    return bool(node.op == "Const" and node.ByteSize() > LARGE_ARRAY_BYTES)


def _read_weights(model: FrozenGraph) -> Arrays:
    constants = filter(_is_large_constant, model.graph_def.node)
    arrays = {node.name: tf.make_ndarray(node.attr["value"].tensor) for node in constants}
    return {**arrays, **model.weights}


def _convert_graph(model: FrozenGraph) -> Any:
    """Return the GraphProto of `model`, without initializers for the result of `_read_weights`."""
    from .assembly import assemble_graph  # tf2onnx is slow to import

    weight_types = {
        node.name: _get_weight_type(node)
        for node in model.graph_def.node
        if node.name in model.weights or _is_large_constant(node)
    }
    validate_model_size(sum(weight_type.byte_count for weight_type in weight_types.values()))
    graph = FlatGraph()
    with tf.Graph().as_default():
        inputs = {}
        for name in model.info["inputs"]:
            value, shape = model.sample.inputs[name], model.info["input_types"][name]["shape"]
            shape = [None] * value.ndim if shape is None else shape  # ONNX requires a rank
            inputs[name] = graph.add_placeholder(tf.as_dtype(value.dtype), shape, name)
        weights = {
            name: graph.add_placeholder(*weight_type, name)
            for name, weight_type in weight_types.items()
        }
        names = model.info["outputs"]
        try:
            tensors = flatten_graph(graph, model.graph_def, {**inputs, **weights}, names)
            for name, tensor in zip(names, tensors):
                tensor.set_shape([None] * model.sample.outputs[name].ndim)
            return assemble_graph(graph, inputs, weights, dict(zip(names, tensors)))
        except UserError:
            raise
        except Exception as error:  # the errors of tf2onnx have no common base class
            raise build_conversion_error(summarize_error(error)) from error


def _get_weight_type(node: Any) -> TensorType:
    shape = (
        node.attr["value"].tensor.tensor_shape if node.op == "Const" else node.attr["shape"].shape
    )
    return TensorType(tf.as_dtype(node.attr["dtype"].type), tf.TensorShape(shape))
