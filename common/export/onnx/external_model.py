"""Exporting a whole external model to ONNX, with a report of its inputs and outputs."""

from __future__ import annotations

from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...errors import UserError
from ...graphs import inference
from ...graphs.cutting import (
    cut_graph,
    ensure_output_nodes,
    normalize_graph,
    resolve_pipeline_tensors,
)
from ...graphs.dataflow import Dataflow
from ...graphs.endpoints import choose_outputs, get_signature_tensors
from ...graphs.freezing import specialize_graph
from ...graphs.index import PLACEHOLDER_OPS, VARIABLE_OPS, GraphIndex, get_node_name
from ...graphs.loading import ExternalModel
from ...graphs.pure_graph import extract_required_subgraph
from ...graphs.tensor_types import TensorType, TensorTypes
from ...graphs.variable_states import find_next_value, find_state_updates
from ...graphs.variables import find_non_trainable_variables
from ..frozen import FrozenGraph, describe_signature, freeze_subgraph
from ..sample_inputs import Arrays
from .converter import write_onnx
from .model_file import validate_model_size
from .states import RecurrentState, find_recurrent_states, find_state_source


class OnnxExportOptions(NamedTuple):
    """The values of --inputs, --outputs, --fix and --sample, with normalized tensor names."""

    inputs: list[str]
    outputs: list[str]
    fixed_values: dict[str, float]
    sample_inputs: Arrays


def export_to_onnx(model: ExternalModel, options: OnnxExportOptions, path: Path) -> list[str]:
    """Write `model` to `path`, and return the lines of the report."""
    frozen, notes = _freeze_for_inference(model, options)
    max_difference = write_onnx(frozen, path)
    return [
        *describe_signature(frozen.info),
        *notes,
        *model.describe_omitted_variables(),
        f"samples: {len(frozen.samples)}",
        f"largest difference from the graph: {max_difference:.2g}",
    ]


def _freeze_for_inference(
    model: ExternalModel, options: OnnxExportOptions
) -> tuple[FrozenGraph, list[str]]:
    """Return the frozen graph, and the report's lines on states, constants and dropout."""
    graph_def = _normalize_model(model, options)
    index = GraphIndex(graph_def)
    signature_inputs, signature_outputs = get_signature_tensors(model.meta_graph, index)
    options = _resolve_options(index, options)
    requested_inputs = options.inputs or ([] if options.outputs else signature_inputs)
    requested_inputs = [name for name in requested_inputs if name not in options.fixed_values]
    inputs = list(cut_graph(graph_def, requested_inputs).values())
    constants = _fix_tensors(graph_def, options.fixed_values)
    tensors = options.outputs or signature_outputs
    is_inferred = not tensors
    if is_inferred:
        tensors = choose_outputs(Dataflow(graph_def, model.weights, inputs), model.source)
    outputs = ensure_output_nodes(graph_def, tensors)

    named_inputs = inputs if options.inputs else []
    settings = inference.configure_inference(graph_def, outputs, constants, named_inputs)
    constants.update(settings.constants)
    source = extract_required_subgraph(graph_def, outputs, model.variables)
    inference.reject_unproven_flags(settings.unproven_flags)
    live_graph = specialize_graph(source, constants, outputs)
    inference.reject_batch_statistics(live_graph)
    required = {node.name for node in live_graph.node}
    inference.reject_moving_averages(model, required)
    validate_model_size(sum(model.types[name].byte_count for name in required & model.types.keys()))

    states = find_recurrent_states(GraphIndex(graph_def), model.weights, outputs)
    states += _expose_variable_states(model, graph_def, states, required, bool(options.inputs))
    inputs, defaults = _resolve_placeholders(
        graph_def, outputs, inputs, constants, bool(options.inputs)
    )
    outputs, successors, notes = _connect_states(graph_def, states, inputs, outputs, is_inferred)
    frozen = freeze_subgraph(
        graph_def, model.variables, inputs, outputs, constants, options.sample_inputs
    )
    frozen.info["states"] = successors
    notes += [f"fixed: {name} = {_format_constant(value)}" for name, value in constants.items()]
    notes += [f"fixed: {name} = its default" for name in defaults]
    return frozen, notes + (["dropout: off"] if settings.has_dropout else [])


def _normalize_model(model: ExternalModel, options: OnnxExportOptions) -> Any:
    """Return the normalized graph of `model`, which must have the tensors that `options` name."""
    if not model.graph_file:
        raise UserError(
            f"{model.source} has weights but no graph (.meta file), and ONNX needs both.\n"
            "Run its program with birnn exec --capture, and export the capture.",
            code="missing_graph",
            path=model.source,
        )
    graph_def = normalize_graph(model.meta_graph.graph_def)
    node_names = [node.name for node in graph_def.node]
    for tensor in (*options.inputs, *options.outputs, *options.fixed_values):
        if get_node_name(tensor) not in node_names:
            close_matches = get_close_matches(get_node_name(tensor), node_names)
            hint = f" Similar names: {', '.join(close_matches)}." if close_matches else ""
            raise UserError(
                f"{model.graph_file} has no tensor named {tensor}.{hint}",
                code="tensor_not_found",
                path=model.graph_file,
            )
    return graph_def


def _resolve_options(index: GraphIndex, options: OnnxExportOptions) -> OnnxExportOptions:
    """Let `options` name the outputs of an iterator, which are now placeholders."""
    resolve = partial(resolve_pipeline_tensors, index)
    return OnnxExportOptions(
        resolve(options.inputs),
        resolve(options.outputs),
        dict(zip(resolve(options.fixed_values), options.fixed_values.values())),
        dict(zip(resolve(options.sample_inputs), options.sample_inputs.values())),
    )


def _fix_tensors(graph_def: Any, fixed_values: dict[str, float]) -> dict[str, np.ndarray]:
    """Cut the graph at the tensors of --fix, in place, and return their arrays by placeholder."""
    types = TensorTypes(graph_def, fixed_values)
    arrays = {}
    for tensor, value in fixed_values.items():
        dtype, shape = types.require(tensor)
        array = np.full(shape.as_list() if shape.is_fully_defined() else [], value)
        arrays[tensor] = array.astype(dtype.as_numpy_dtype)
    array_types = {tensor: TensorType.from_array(array) for tensor, array in arrays.items()}
    names = cut_graph(graph_def, arrays, array_types)
    return {names[tensor]: array for tensor, array in arrays.items()}


def _format_constant(array: np.ndarray) -> str:
    value = array.flat[0] if array.size else np.nan
    return str(value) if array.dtype == bool else f"{value:g}"


def _expose_variable_states(
    model: ExternalModel,
    graph_def: Any,
    cell_states: list[RecurrentState],
    required: set[str],
    is_input_list_complete: bool,
) -> list[RecurrentState]:
    """Replace each variable in `required` that carries a state with a placeholder, in place.

    Such a variable is assigned from the data, or is the untrained source of one of `cell_states`.
    The result has the states of the first kind.
    """
    index, states = GraphIndex(graph_def), []
    for name, updates in find_state_updates(index).items():
        if name not in required:
            continue
        next_value = find_next_value(index, updates, required)
        sources = index.find_ancestors([next_value] if next_value else [])
        has_other_inputs = any(index.nodes[key].op == "Placeholder" for key in sources - required)
        if next_value is None or has_other_inputs:
            raise _build_state_error(name)
        states.append(RecurrentState(name, next_value))
    untrained = find_non_trainable_variables(model.meta_graph) & required
    untrained &= {node.name for node in index.find_nodes(*VARIABLE_OPS)}  # not yet cut or fixed
    names = {state.initial for state in states}
    names |= untrained & {find_state_source(index, state) for state in cell_states}
    if names and is_input_list_complete:
        raise _build_state_error(min(names))
    cut_graph(graph_def, sorted(names))
    return states


def _build_state_error(variable: str) -> UserError:
    return UserError(
        f"the variable {variable} carries a state from one call to the next, and an export has no "
        f"variables.\nAdd it to --inputs, reset it with --fix {variable}=0, or "
        f"{inference.CAPTURE_HINT}.",
        code="state_in_variables",
        option="--inputs",
    )


def _connect_states(
    graph_def: Any,
    states: list[RecurrentState],
    inputs: list[str],
    outputs: list[str],
    is_extensible: bool,
) -> tuple[list[str], dict[str, str], list[str]]:
    """Return the outputs, the successor of each input that is a state, and the report's lines.

    If `is_extensible`, the final value of each state that `inputs` feed is added to `outputs`.
    """
    index = GraphIndex(graph_def)
    states_by_source = {index.find_source(state.final): state for state in states}
    exported = {index.find_source(name): name for name in outputs}
    fed = [
        key for key, state in states_by_source.items() if find_state_source(index, state) in inputs
    ]
    missing = [key for key in fed if key not in exported and is_extensible]
    added = ensure_output_nodes(graph_def, [states_by_source[key].final for key in missing])
    exported.update(zip(missing, added))
    successors, notes = {}, []
    for key, state in states_by_source.items():
        if key not in exported:
            notes.append(f"state: {state.initial} becomes {state.final}")
        elif key in fed:
            initial = index.find_source(state.initial, stop_at=inputs)
            notes.append(f"feed back: {exported[key]} as {initial}")
            if initial in inputs:  # and not a slice of one
                successors[initial] = exported[key]
    return outputs + added, successors, notes


def _resolve_placeholders(
    graph_def: Any,
    outputs: list[str],
    named_inputs: list[str],
    constants: dict[str, np.ndarray],
    is_input_list_complete: bool,
) -> tuple[list[str], list[str]]:
    """Return all inputs of `outputs`, and the placeholders that keep their defaults.

    An input that has a default loses it, in place.
    """
    index = GraphIndex(graph_def)
    required = index.find_ancestors(outputs)
    names = [node.name for node in index.find_nodes(*PLACEHOLDER_OPS) if node.name in required]
    names = [name for name in names if name not in constants and name not in named_inputs]
    types = TensorTypes(graph_def, names)
    new_inputs, defaults = [], []
    for name in names:
        has_default = index.nodes[name].op == "PlaceholderWithDefault"
        if has_default and (is_input_list_complete or not types.require(name).shape.ndims):
            defaults.append(name)
        elif is_input_list_complete:
            raise UserError(
                f"the outputs also depend on {types.describe(name)}.\n"
                f"Add it to --inputs, or give it a value with --fix {name}=VALUE.",
                code="unfed_placeholder",
                option="--inputs",
            )
        else:
            new_inputs.append(name)
    cut_graph(graph_def, new_inputs)
    return [name for name in named_inputs if name not in constants] + new_inputs, defaults
