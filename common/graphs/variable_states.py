"""Finding the recurrent state that a graph keeps in variables from one call to the next."""

from __future__ import annotations

from typing import Any, Container

from .batch_statistics import find_batch_statistics
from .index import LAYER_OPS, PLACEHOLDER_OPS, GraphIndex, get_data_inputs, get_node_name
from .variables import OVERWRITE_OPS, find_updates


def find_data_updates(index: GraphIndex) -> dict[str, list[Any]]:
    """Return the assignments whose values are computed from a placeholder, by variable.

    An optimizer's are not among them, because `index` has no gradients. Nor is an assignment of a
    placeholder itself, with which a program sets a learning rate or loads an embedding.
    """
    placeholders = {
        node.name
        for node in index.find_nodes(*PLACEHOLDER_OPS)
        if node.attr["shape"].shape.dim or node.attr["shape"].shape.unknown_rank
    }
    computed = index.find_value_descendants(placeholders) - placeholders
    data_updates = {}
    for name, updates in find_updates(index).items():
        updates = [node for node in updates if _get_value_source(index, node) in computed]
        if updates:
            data_updates[name] = updates
    return data_updates


def find_state_updates(index: GraphIndex) -> dict[str, list[Any]]:
    """Return the result of `find_data_updates` without batch normalization's moving statistics."""
    data_updates = find_data_updates(index)
    statistics = find_batch_statistics(index) if data_updates else []
    averaged = index.find_descendants(statistics, LAYER_OPS, is_data_only=True)
    return {
        name: updates
        for name, updates in data_updates.items()
        if any(node.name not in averaged for node in updates)
    }


def find_next_value(index: GraphIndex, updates: list[Any], required: Container[str]) -> str | None:
    """Return the tensor that `updates` assign, if it can stand for the variable's next value.

    It can if there is one update, which overwrites the variable and which no node in `required`
    waits for to read the variable again.
    """
    if len(updates) != 1 or updates[0].op not in OVERWRITE_OPS:
        return None
    [update] = updates
    variable = update.input[0]
    if index.find_source(variable) != variable:  # it is assigned in a loop or a branch
        return None
    for name in index.find_descendants([update.name]) - {update.name}:
        inputs = get_data_inputs(index.nodes[name]) if name in required else []
        if any(index.find_source(tensor) == variable for tensor in inputs):
            return None
    return str(update.input[1])


def _get_value_source(index: GraphIndex, update: Any) -> str:
    return get_node_name(index.find_source(get_data_inputs(update)[-1]))
