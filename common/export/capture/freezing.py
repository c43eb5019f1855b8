"""Turning a captured call into a frozen graph, and into the samples that replay it."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Iterable, NamedTuple

import numpy as np
from google.protobuf.message import DecodeError

from ...errors import UserError
from ...graphs import editing
from ...graphs.cutting import cut_graph, ensure_output_nodes
from ...graphs.index import VARIABLE_OPS, GraphIndex, get_node_name, is_floating
from ...graphs.tensor_types import TensorType
from ...tf1 import tf
from ..frozen import FrozenGraph, freeze_subgraph
from ..onnx.external_model import OnnxExportOptions
from ..parity import Sample
from .directory import Arrays, CapturedCall, build_corrupt_capture_error, format_scalar
from .states import find_state_successors
from .subgraphs import find_derived_nodes

_MAX_STORED_SAMPLE_BYTES = 2**18


class FrozenCall(NamedTuple):
    """A captured call, ready for the writer of a format.

    Attributes:
        frozen: Its frozen graph, whose samples are synthetic. `info["states"]` maps each state's
            input to the output that is its next value.
        source: The captured GraphDef, with the inputs and outputs of `frozen`.
        constants: The values of the other placeholders of `source`.
        recorded: The program's own feeds and results. It is empty if --fix changes the results, or
            if --outputs names none of them.
    """

    frozen: FrozenGraph
    source: Any
    constants: Arrays
    recorded: list[Sample]


def freeze_call(directory: Path, call: CapturedCall, options: OnnxExportOptions) -> FrozenCall:
    """Freeze `call`, which is from the capture in `directory`."""
    graph_def = _parse_graph(directory, call)
    signature, first_inputs = call.signature, call.samples[0][0]
    scalar_variables = [name for name, array in call.weights.items() if not array.ndim]
    _validate_names("--inputs", options.inputs, signature.inputs)
    nodes = GraphIndex(graph_def).nodes
    unknown_outputs = [name for name in options.outputs if get_node_name(name) not in nodes]
    _validate_names("--outputs", unknown_outputs, signature.outputs)
    _validate_names("--fix", options.fixed_values, [*signature.inputs, *scalar_variables])

    constants = {
        name: first_inputs[name] for name in call.constant_inputs if name not in options.inputs
    }
    is_changed = False
    for name, value in options.fixed_values.items():
        recorded_value = {**call.weights, **first_inputs}[name]
        fixed_value = np.full_like(recorded_value, value)
        was_constant = name in constants or name in call.weights
        is_changed |= not (was_constant and np.array_equal(fixed_value, recorded_value))
        constants[name] = fixed_value
    inputs = [name for name in signature.inputs if name not in constants]
    _cut_at_inputs(graph_def, call, inputs, constants)

    successors = find_state_successors(graph_def, call, inputs)
    tensors = list(dict.fromkeys(options.outputs or [*signature.outputs, *successors.values()]))
    output_names = dict(zip(tensors, ensure_output_nodes(graph_def, tensors)))
    outputs = list(output_names.values())
    frozen = _freeze_with_synthetic_samples(graph_def, call, inputs, outputs, constants, options)
    inputs = frozen.info["inputs"]
    frozen.info["states"] = {
        name: output_names[tensor]
        for name, tensor in successors.items()
        if name in inputs and tensor in output_names
    }
    is_replayable = not is_changed and not output_names.keys().isdisjoint(signature.outputs)
    recorded = [
        Sample(
            {name: feeds[name] for name in inputs},
            {output_names[name]: results[name] for name in results if name in output_names},
        )
        for feeds, results in (call.samples if is_replayable else [])
    ]
    required = GraphIndex(graph_def).find_ancestors(outputs)
    constants = {name: value for name, value in constants.items() if name in required}
    source = editing.extract_subgraph(
        graph_def, find_derived_nodes(GraphIndex(graph_def), required)
    )
    return FrozenCall(frozen, source, constants, recorded)


def _parse_graph(directory: Path, call: CapturedCall) -> Any:
    try:
        graph_def = tf.GraphDef.FromString(call.graph)
    except DecodeError as error:
        raise build_corrupt_capture_error(directory, error) from None
    names = GraphIndex(graph_def).nodes
    for tensor in (*call.signature.inputs, *call.signature.outputs, *call.weights):
        if get_node_name(tensor) not in names:
            raise build_corrupt_capture_error(directory, f"its graph has no tensor {tensor}")
    return graph_def


def _validate_names(option: str, names: Iterable[str], allowed: list[str]) -> None:
    for name in names:
        if name not in allowed:
            raise UserError(
                f"{option} {name} is not a tensor of the captured call.\n"
                f"Choose from: {', '.join(allowed)}",
                code="tensor_not_found",
                option=option,
            )


def _cut_at_inputs(
    graph_def: Any, call: CapturedCall, inputs: list[str], constants: Arrays
) -> None:
    """Give `inputs` and `constants` placeholders of known rank, also if they are variables."""
    index = GraphIndex(graph_def)
    types = {name: TensorType.from_array(array) for name, array in constants.items()}
    for name in inputs:
        value = call.samples[0][0][name]
        shape = tf.TensorShape(index.nodes[name].attr["shape"].shape)
        shape = tf.TensorShape([None] * value.ndim) if shape.ndims is None else shape
        types[name] = TensorType(tf.as_dtype(value.dtype), shape)
    cut_graph(graph_def, types, types)


def _freeze_with_synthetic_samples(
    graph_def: Any,
    call: CapturedCall,
    inputs: list[str],
    outputs: list[str],
    constants: Arrays,
    options: OnnxExportOptions,
) -> FrozenGraph:
    """The stored sample may have the recorded shapes, which are valid, but no recorded value."""
    required = GraphIndex(graph_def).find_ancestors(outputs)
    recorded = {name: call.samples[0][0][name] for name in inputs if name in required}
    is_small = sum(value.nbytes for value in recorded.values()) <= _MAX_STORED_SAMPLE_BYTES
    shapes = {name: value.shape for name, value in recorded.items()}

    def freeze(sample_inputs: Arrays) -> FrozenGraph:
        return freeze_subgraph(
            graph_def,
            call.weights,
            inputs,
            outputs,
            constants,
            sample_inputs,
            shapes if is_small and not sample_inputs else {},
        )

    try:
        return freeze(options.sample_inputs)
    except UserError as error:
        if error.code == "random_output":
            raise _build_random_output_error(graph_def, call, constants) from None
        if options.sample_inputs or error.code not in ("sample_run_failed", "non_finite_output"):
            raise
    rng = np.random.RandomState(0)
    return freeze(
        {
            # 1 is valid as an id and as a length.
            name: np.full_like(
                value, rng.uniform(0, 1, value.shape) if value.dtype.kind == "f" else 1
            )
            for name, value in recorded.items()
        }
    )


def _build_random_output_error(graph_def: Any, call: CapturedCall, constants: Arrays) -> UserError:
    values = {**call.weights, **call.samples[0][0], **constants}
    scalars = [
        f"{node.name} = {format_scalar(values[node.name])}"
        for node in GraphIndex(graph_def).find_nodes("Placeholder", *VARIABLE_OPS)
        if node.name in values
        and not values[node.name].ndim
        and (is_floating(node, "dtype") or node.attr["dtype"].type == tf.bool)
    ]
    remedy = "Choose others with --outputs, or capture it again without the noise."
    if scalars:
        remedy = f"If it leaves dropout on, use --fix NAME=VALUE on one of: {', '.join(scalars)}."
    return UserError(
        f"the program's outputs at {call.location} are random, so no export can reproduce them.\n"
        f"{remedy}",
        code="random_output",
        option="--fix" if scalars else "--outputs",
    )
