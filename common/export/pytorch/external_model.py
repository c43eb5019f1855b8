"""Exporting the LSTMs of an external model to PyTorch, with a report of what was converted."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from ...errors import UserError, log_info
from ...graphs.cutting import normalize_graph
from ...graphs.editing import extract_subgraph, replace_outputs_with_placeholders
from ...graphs.freezing import specialize_graph
from ...graphs.index import PLACEHOLDER_OPS, VARIABLE_OPS, GraphIndex, get_node_name
from ...graphs.inference import configure_inference, reject_moving_averages
from ...graphs.loading import ExternalModel
from ...graphs.pure_graph import find_computable_nodes, is_allowed
from ..lstm_steps import UnsupportedModelError, find_lstm_steps
from ..parity import Sample, validate_sample_names
from ..sample_inputs import Arrays
from .archive import write_archive
from .blocks import Block, assemble_blocks, check_block
from .cells import LstmCell, find_lstm_cells, reject_unsupported_cells
from .lstm import LstmModule, convert_stacks
from .reference import ReferenceGraph
from .stacks import Stack, infer_stacks_from_scopes
from .tracing import trace_cells


def export_to_pytorch(
    model: ExternalModel, forget_bias: float | None, sample_inputs: Arrays, path: Path
) -> list[str]:
    """Write the LSTMs of `model` as nn.LSTM parameters, and its other weights unchanged.

    Args:
        model: The model to export.
        forget_bias: The value of --forget-bias, for cells that no graph contains.
        sample_inputs: The arrays of --sample, by node name.
        path: The file to write.

    Returns:
        The lines of the report.
    """
    try:
        cells, blocks = _find_cells_and_blocks(model, forget_bias, sample_inputs)
        checked_blocks = _check_distinct_blocks(blocks)
    except UnsupportedModelError as error:
        if model.graph_file:
            hint = "Use --format onnx, which exports the whole model."
        else:
            hint = "Keep it in TensorFlow: birnn exec runs its original program."
        raise UserError(
            f"cannot export {model.source} to PyTorch: {error}.\n{hint}",
            code=error.code,
            path=model.source,
            option="--format",
        ) from None
    stacks = [stack for block, _ in checked_blocks for stack in block.stacks]
    stacks += infer_stacks_from_scopes([cell for cell in cells if not cell.steps])
    modules = convert_stacks(stacks)
    report = [line for pair in zip(modules, stacks) for line in _describe_module(*pair)]

    sample = Sample({}, {})
    remaining_names = [module.name for module in modules]
    for block, max_difference in checked_blocks:
        names = [remaining_names.pop(0) for _ in block.stacks]
        first, last = names[0], names[-1]
        sample.inputs[first], sample.outputs[last] = block.x, block.h
        for name, states in zip(names, block.initial_states_by_stack):
            c, h = map(np.stack, zip(*states))
            if np.any(c) or np.any(h):
                sample.inputs.update({f"{name}.c": c, f"{name}.h": h})
                report.append(f"{name} starts from a nonzero state: sample.input.{name}.c and .h")
        output_names = [trace.output_name for trace in block.traces[-len(block.layers[-1]) :]]
        report.append(f"{first} reads: {block.traces[0].input_name}")
        report.append(f"{last} gives: {' and '.join(output_names)}, within {max_difference:.2g}")
    report += [f"{name} is not checked: no graph shows it" for name in remaining_names]
    if remaining_names:
        log_info(
            f"No graph contains the cells of {', '.join(remaining_names)}, so there is no parity "
            "check. They are assumed to be standard, and stacked as their scopes suggest.\n"
            "Check the program for activation=, cell_clip=, wrappers and [cell] * n."
        )

    cell_variables = {name for cell in cells for name in cell.variables}
    weights = {name: array for name, array in model.weights.items() if name not in cell_variables}
    report += [f"unchanged: {name} {list(array.shape)}" for name, array in weights.items()]
    report += model.describe_omitted_variables()
    write_archive(path, weights, modules, {}, sample)
    return report


def _find_cells_and_blocks(
    model: ExternalModel, forget_bias: float | None, sample_inputs: Arrays
) -> tuple[list[LstmCell], list[Block]]:
    """Return all LSTM cells, and the blocks of those that the graph contains."""
    reject_unsupported_cells(model.weights)
    reject_moving_averages(model, model.weights)
    source = _load_allowed_graph(model)
    settings = configure_inference(source, [node.name for node in source.node], {}, [])
    index = GraphIndex(specialize_graph(source, settings.constants))
    steps = find_lstm_steps(index, model.weights)
    cells = find_lstm_cells(model.weights, steps, forget_bias)
    if not steps:
        return cells, []

    computable = find_computable_nodes(index, is_allowed)
    for step in steps:
        if get_node_name(step.h) not in computable:
            raise UnsupportedModelError(
                f"{step.kernel} depends on an op outside the allowlist", code="op_not_allowed"
            )
    validate_sample_names(sample_inputs, [node.name for node in index.find_nodes(*PLACEHOLDER_OPS)])
    source = extract_subgraph(source, find_computable_nodes(GraphIndex(source), is_allowed))
    reference = ReferenceGraph(source, model.variables, settings, sample_inputs)
    return cells, assemble_blocks(trace_cells(reference, index, steps, cells))


def _load_allowed_graph(model: ExternalModel) -> Any:
    """Return the graph with placeholders for what cannot run: the check can use random data."""
    graph_def = normalize_graph(model.meta_graph.graph_def)
    for node in list(graph_def.node):
        if not is_allowed(node) or (node.op in VARIABLE_OPS and node.name not in model.variables):
            replace_outputs_with_placeholders(graph_def, node)
    return graph_def


def _check_distinct_blocks(blocks: list[Block]) -> list[tuple[Block, float]]:
    """Check every block. Return the first one for each set of cells, with its difference.

    A program may build its model several times, for example for training and for testing.
    """
    distinct: dict[tuple[str, ...], tuple[Block, float]] = {}
    for block in blocks:
        distinct.setdefault(block.kernel_names, (block, check_block(block)))
    return list(distinct.values())


def _describe_module(module: LstmModule, stack: Stack) -> list[str]:
    arguments = ", ".join(f"{key}={value}" for key, value in module.arguments.items() if value)
    lines = [f"{module.name}: nn.LSTM({arguments})"]
    for depth, layer in enumerate(stack):
        for cell, direction in zip(layer, ("", " reverse")):
            label = f"{module.name} layer {depth}{direction}"
            lines.append(f"{label}: {cell.scope}, forget_bias {cell.forget_bias:g}")
    return lines
