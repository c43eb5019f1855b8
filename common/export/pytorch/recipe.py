"""Exporting a run as the layers of the PyTorch recipe in docs/export.md."""

from __future__ import annotations

from functools import partial
from pathlib import Path

import numpy as np

from ...errors import UserError
from ...graphs.index import ADD_OPS, GraphIndex, is_floating
from ...graphs.sessions import open_session
from ...tf1 import tf
from ..frozen import FrozenGraph
from ..lstm_steps import UnsupportedModelError, find_lstm_steps
from ..parity import OutputMismatchError, Sample, check_output, check_samples
from ..sample_inputs import Arrays
from .archive import write_archive
from .cells import LstmCell, find_lstm_cells, reject_unsupported_cells
from .lstm import convert_stacks, run_lstm
from .stacks import Layer, group_into_stacks, infer_stacks_from_scopes

_SUPPORTED_TASKS = ("classify", "language")
_MIN_PROBABILITY = 1e-30
_FORMAT_HINT = "Use --format savedmodel or onnx."
# The recipe raises these when the shapes of the model's layers do not fit it.
_SHAPE_ERRORS = (ValueError, TypeError, LookupError, tf.errors.InvalidArgumentError)


def write_pytorch(model: FrozenGraph, path: Path) -> float:
    """Write the run `model` to `path`, and return the result of its parity check."""
    if model.info["task"] not in _SUPPORTED_TASKS:
        raise UserError(
            "only the sequence classifiers and the language models have a PyTorch export; 07, 09, "
            f"12, 13 and 14 do not.\n{_FORMAT_HINT}",
            code="unsupported_task",
            option="--format",
        )
    try:
        return _convert_and_write(model, path)
    except UnsupportedModelError as error:
        raise UserError(
            f"cannot export this run to PyTorch: {error}.\n{_FORMAT_HINT}",
            code=error.code,
            option="--format",
        ) from None


def _convert_and_write(model: FrozenGraph, path: Path) -> float:
    index = GraphIndex(model.graph_def)
    frozen_weights = index.get_frozen_weights()
    reject_unsupported_cells(frozen_weights)
    cells = find_lstm_cells(frozen_weights, find_lstm_steps(index, frozen_weights))
    _reject_clipping(index)

    is_language_model = "tokens" in model.sample.inputs
    stacks = group_into_stacks(_order_layers(cells, is_language_model))
    if len(stacks) > 1:
        lower, upper = stacks[0][-1][0], stacks[1][0][0]
        raise UnsupportedModelError(
            f"{lower.scope} and {upper.scope} differ in size or in direction, so one nn.LSTM "
            "cannot contain both",
            code="incompatible_layers",
        )
    modules = convert_stacks(stacks)
    info = dict(model.info)
    try:
        [lstm] = modules
        with open_session(model.graph_def) as session:
            weights = _extract_non_recurrent_weights(session, index, cells)
        if is_language_model:
            run_recipe = partial(_run_language_model, lstm.state_dict, weights)
            max_difference = check_samples(run_recipe, model.samples)
        else:
            info["readout_step"], max_difference = _check_classifier(
                lstm.state_dict, weights, model.samples
            )
    except (OutputMismatchError, *_SHAPE_ERRORS):
        raise UnsupportedModelError(
            "the PyTorch recipe in docs/export.md does not reproduce its outputs",
            code="recipe_mismatch",
        ) from None
    write_archive(path, weights, modules, info, model.sample)
    return max_difference


def _reject_clipping(index: GraphIndex) -> None:
    """The parity check can miss clipping, because the sample may stay within the bounds."""
    for node in index.find_nodes("Minimum", "Maximum", "ClipByValue", "Relu6"):
        if is_floating(node):
            raise UnsupportedModelError(
                f"{node.name} clips values, and the PyTorch recipe does not",
                code="unsupported_clipping",
            )


def _order_layers(cells: list[LstmCell], is_language_model: bool) -> list[Layer]:
    """Return the layers of a run, from the bottom up."""
    if is_language_model:
        # Its graph has one step per layer, so [cell] * n appears as n steps of one cell.
        return [(cell,) for cell in cells for _ in cell.steps]
    layers = [layer for stack in infer_stacks_from_scopes(cells) for layer in stack]
    # If both directions share one cell, only the forward scope has weights.
    return [
        layer * 2 if len(layer) == 1 and "/fw/" in layer[0].scope else layer for layer in layers
    ]


def _extract_non_recurrent_weights(
    session: tf.Session, index: GraphIndex, cells: list[LstmCell]
) -> Arrays:
    """Return the parameters of the recipe's modules `embedding`, `hidden` and `output`."""

    def evaluate_input(node_name: str, input_index: int) -> np.ndarray:
        return session.run(session.graph.get_operation_by_name(node_name).inputs[input_index])

    weights = {}
    for node in index.find_nodes("GatherV2"):
        if index.find_source(node.input[1]) == "tokens":
            weights["embedding.weight"] = evaluate_input(node.name, 0)

    cell_variables = {name for cell in cells for name in cell.variables}
    matmuls = [
        node
        for node in index.find_nodes("MatMul")
        if index.find_source(node.input[1]) not in cell_variables
    ]
    module_names = ["output"] if weights else ["output", "hidden"]
    if len(matmuls) > len(module_names):
        raise UnsupportedModelError(
            f"it has {len(matmuls)} dense layers, and the PyTorch recipe has at most "
            f"{len(module_names)}",
            code="too_many_dense_layers",
        )
    for name, matmul in zip(module_names, reversed(matmuls)):
        weight = evaluate_input(matmul.name, 1)
        weight = weight if matmul.attr["transpose_b"].b else weight.T
        bias, product = np.zeros_like(weight[:, 0]), matmul.name
        for reshape in index.get_consumers(product, "Reshape"):  # a dense layer on rank-3 inputs
            product = reshape.name
        for bias_add in index.get_consumers(product, *ADD_OPS):
            [addend] = [tensor for tensor in bias_add.input if tensor != product]
            bias = bias + index.get_constant_value(addend)
        weights.update({f"{name}.weight": np.ascontiguousarray(weight), f"{name}.bias": bias})
    return weights


def _apply_head(weights: Arrays, x: np.ndarray) -> np.ndarray:
    """Map hidden states `x` [batch, time, size] to log-probabilities [batch, time, classes]."""
    if "hidden.weight" in weights:
        x = np.maximum(x @ weights["hidden.weight"].T + weights["hidden.bias"], 0)
    logits = x @ weights["output.weight"].T + weights["output.bias"]
    return logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True)


def _run_classifier(state_dict: Arrays, weights: Arrays, x: np.ndarray) -> np.ndarray:
    """Return the log-probabilities at every step, [batch, time, classes]."""
    input_size = state_dict["weight_ih_l0"].shape[1]
    padded = np.pad(x.reshape(len(x), -1), [(0, 0), (0, -x[0].size % input_size)])
    hidden_states, _ = run_lstm(state_dict, padded.reshape(len(x), -1, input_size))
    return np.maximum(_apply_head(weights, hidden_states), np.log(_MIN_PROBABILITY))


def _check_classifier(
    state_dict: Arrays, weights: Arrays, samples: list[Sample]
) -> tuple[int, float]:
    """Return the readout step that best reproduces `samples`, and the parity check's result."""
    actual = np.concatenate(
        [_run_classifier(state_dict, weights, sample.inputs["x"]) for sample in samples]
    )
    probabilities = np.concatenate([sample.outputs["probabilities"] for sample in samples])
    expected = np.log(np.maximum(probabilities, _MIN_PROBABILITY))
    differences = actual - expected[:, None]  # [examples, steps, classes]
    step_errors = np.abs(differences).max(axis=(0, 2))
    readout_step = int(step_errors.argmin())
    # Compare log-probabilities too: a saturated softmax hides errors in the logits.
    check_output("log-probabilities", actual[:, readout_step], expected)
    return readout_step, check_output(
        "probabilities", np.exp(actual[:, readout_step]), probabilities
    )


def _run_language_model(state_dict: Arrays, weights: Arrays, inputs: Arrays) -> Arrays:
    embedded = weights["embedding.weight"][inputs["tokens"]]
    hidden_states, next_state = run_lstm(state_dict, embedded, inputs["state"])
    return {
        "log_probabilities": _apply_head(weights, hidden_states),
        "next_state": np.array(next_state),
    }
