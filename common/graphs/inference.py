"""Proving which setting of a training graph is inference. What cannot be proved is refused."""

from __future__ import annotations

from itertools import product
from typing import Any, Collection, Container, Mapping, NamedTuple

import numpy as np

from ..errors import UserError
from ..tf1 import tf
from .batch_statistics import find_batch_statistics
from .constants import ConstantValues
from .cutting import cut_graph
from .dropout import disable_dropouts, find_dropouts
from .editing import extract_subgraph
from .freezing import specialize_graph
from .index import PLACEHOLDER_OPS, VARIABLE_OPS, GraphIndex, get_data_inputs, get_node_name
from .loading import ExternalModel
from .variables import find_moving_averages

CAPTURE_HINT = "record the program's own inference with birnn exec --capture"

_MAX_FLAG_COUNT = 4  # every combination of values is tried
_KERAS_FLAG = "keras_learning_phase"  # Keras defines false as inference


class InferenceSettings(NamedTuple):
    """The result of `configure_inference`.

    Attributes:
        constants: The proven values of boolean flags and dropout rates, by placeholder.
        unproven_flags: The other boolean flags.
        has_dropout: Whether the outputs had stock dropout.
    """

    constants: dict[str, np.ndarray]
    unproven_flags: list[str]
    has_dropout: bool


def configure_inference(
    graph_def: Any,
    outputs: list[str],
    fixed_values: Mapping[str, np.ndarray],
    inputs: Collection[str],
) -> InferenceSettings:
    """Choose the flags and dropout rates that `outputs` depend on.

    The chosen tensors become placeholders of `graph_def`. Any other stock dropout gets a
    rate of 0 there.

    Args:
        graph_def: A normalized graph, which is edited in place.
        outputs: The output nodes.
        fixed_values: The placeholders that the user has fixed, with their values.
        inputs: The placeholders that the user has named. Like `fixed_values`, they are left alone.
    """
    index = GraphIndex(graph_def)
    subgraph = extract_subgraph(graph_def, index.find_ancestors(outputs))
    index = GraphIndex(subgraph)
    bound = [name for name in (*fixed_values, *inputs) if name in index.nodes]
    flags = [name for name in find_scalar_inputs(index, tf.bool) if name not in bound]
    constants = _prove_flags(subgraph, outputs, fixed_values, flags)
    has_dropout = bool(find_dropouts(index, ConstantValues(index)))
    if has_dropout:
        known = {**fixed_values, **constants}
        subgraph = specialize_graph(subgraph, known, outputs)
        rates, names = _find_dropout_settings(subgraph, outputs, bound)
        constants.update(rates)
        index = GraphIndex(graph_def)
        dropouts = find_dropouts(index, ConstantValues(index))
        disable_dropouts(graph_def, [dropout for dropout in dropouts if dropout.node.name in names])
    cut_graph(graph_def, constants)
    return InferenceSettings(
        constants, [name for name in flags if name not in constants], has_dropout
    )


def find_scalar_inputs(index: GraphIndex, *dtypes: tf.DType) -> list[str]:
    """Return the placeholders of `dtypes` that may be scalars. A boolean variable counts too."""
    ops = (*PLACEHOLDER_OPS, *VARIABLE_OPS) if tf.bool in dtypes else PLACEHOLDER_OPS
    return [
        node.name
        for node in index.find_nodes(*ops)
        if node.attr["dtype"].type in dtypes and not node.attr["shape"].shape.dim
    ]


def _prove_flags(
    graph_def: Any, outputs: list[str], fixed_values: Mapping[str, np.ndarray], flags: list[str]
) -> dict[str, np.ndarray]:
    """Return the values of those `flags` that have a proof.

    A setting may be inference if every other one has all of its dropout and batch statistics too.
    A flag is proven if all such settings agree on it, or if it changes none of their computations.
    """
    proven = {name: np.array(False) for name in flags if name.endswith(_KERAS_FLAG)}
    flags = [name for name in flags if name not in proven]
    if not 0 < len(flags) <= _MAX_FLAG_COUNT:
        return proven
    training_nodes, computations = {}, {}
    for setting in product((False, True), repeat=len(flags)):
        values = dict(zip(flags, map(np.array, setting)))
        index = GraphIndex(
            specialize_graph(graph_def, {**fixed_values, **proven, **values}, outputs)
        )
        dropouts = [dropout.node.name for dropout in find_dropouts(index, ConstantValues(index))]
        training_nodes[setting] = {*dropouts, *find_batch_statistics(index)}
        computations[setting] = _describe_computation(index, outputs, values)
    common_nodes = set.intersection(*training_nodes.values())
    settings = [setting for setting, names in training_nodes.items() if names == common_nodes]
    for flag_index, name in enumerate(flags if settings else []):
        false_computations, true_computations = (
            [computations[setting] for setting in settings if setting[flag_index] == value]
            for value in (False, True)
        )
        if not true_computations or false_computations == true_computations:
            proven[name] = np.array(False)
        elif not false_computations:
            proven[name] = np.array(True)
    return proven


def _describe_computation(
    index: GraphIndex, outputs: list[str], flags: Mapping[str, np.ndarray]
) -> object:
    """Return a value that is equal for two specializations that differ only in Identity nodes."""
    nodes = [index.nodes[name] for name in index.find_ancestors(outputs, is_data_only=True)]
    edges = {
        node.name: list(map(index.find_source, get_data_inputs(node)))
        for node in nodes
        if node.op != "Identity"
    }
    flag_values = {name: bool(value) for name, value in flags.items() if name in edges}
    return list(map(index.find_source, outputs)), edges, flag_values


def _find_dropout_settings(
    graph_def: Any, outputs: list[str], bound: list[str]
) -> tuple[dict[str, np.ndarray], set[str]]:
    """Return the placeholder values that disable dropout, and the dropouts that these leave on.

    A placeholder gets a value only if dropout is its sole use. A dropout whose rate depends on a
    node in `bound` is in neither result.
    """
    index = GraphIndex(graph_def)
    user_controlled = index.find_value_descendants(bound)
    active = [
        dropout
        for dropout in find_dropouts(index, ConstantValues(index))
        if get_node_name(dropout.rate) not in user_controlled
    ]
    rate_nodes = index.find_value_ancestors(dropout.rate for dropout in active)
    candidates = find_scalar_inputs(index, tf.float16, tf.float32, tf.float64)
    rates = {}
    for name, number in product(filter(rate_nodes.__contains__, candidates), (1, 0)):
        dtype = tf.as_dtype(index.nodes[name].attr["dtype"].type).as_numpy_dtype
        setting = {name: np.array(number, dtype)}
        values = ConstantValues(index, setting)
        remaining = [dropout for dropout in active if not dropout.is_disabled(values)]
        if name in rates or len(remaining) == len(active):
            continue
        specialized = GraphIndex(specialize_graph(graph_def, setting, outputs))
        if name not in specialized.find_value_ancestors(outputs):
            rates.update(setting)
            active = remaining
    return rates, {dropout.node.name for dropout in active}


def reject_unproven_flags(flags: list[str]) -> None:
    if flags:
        raise UserError(
            f"the outputs depend on the boolean {flags[0]}, and the graph does not show which "
            f"value is inference.\nAdd --fix {flags[0]}=true or =false, or {CAPTURE_HINT}.",
            code="unproven_flag",
            option="--fix",
        )


def reject_batch_statistics(graph_def: Any) -> None:
    """Raise UserError if the specialized `graph_def` normalizes as in training."""
    for name in find_batch_statistics(GraphIndex(graph_def)):
        raise UserError(
            f"{name} normalizes with the statistics of the batch, as in training.\nIf a flag "
            f"selects the moving statistics, set it with --fix; or {CAPTURE_HINT}.",
            code="batch_statistics",
            option="--capture",
        )


def reject_moving_averages(model: ExternalModel, required: Container[str]) -> None:
    """Raise UserError if a variable in `required` has a moving average in a checkpoint.

    A SavedModel is served with its variables as they are, so it leaves no choice.
    """
    if model.meta_graph.signature_def:
        return
    index = GraphIndex(model.meta_graph.graph_def)
    for name, average in find_moving_averages(index, list(model.variables)).items():
        if name in required:
            raise UserError(
                f"the checkpoint has both {name} and its moving average {average}, and does not "
                f"say which of them inference uses.\nTo export either, {CAPTURE_HINT}.",
                code="moving_average_weights",
                option="--capture",
            )
