"""Evaluating tensors in the graph as it was loaded, with its variables, flags and dropout ops."""

from __future__ import annotations

from typing import Any, Iterable, Mapping, NamedTuple

import numpy as np

from ...graphs.editing import extract_subgraph
from ...graphs.index import PLACEHOLDER_OPS, GraphIndex, get_node_name
from ...graphs.inference import InferenceSettings
from ...graphs.pure_graph import open_pure_session
from ...graphs.sessions import get_tensor, get_tensors
from ...graphs.variables import load_variables
from ...tf1 import tf
from ..lstm_steps import UnsupportedModelError
from ..parity import run_with_generated_feed
from ..sample_inputs import Arrays


class Padding(NamedTuple):
    """Where a graph applies sequence lengths. They may be inputs, or computed from the data.

    Attributes:
        step_counts: For each tensor of lengths, the full length or a time-major tensor of it.
        skippable_tensors: Those of unrolled steps, which do not run once all sequences have ended.
    """

    step_counts: dict[str, int | str]
    skippable_tensors: set[str]


class ReferenceGraph:
    """The reference for the check of a PyTorch export.

    Args:
        graph_def: A normalized graph of allowed ops, which `configure_inference` has cut.
        variables: The values of its variables, by node name.
        settings: Its flags and dropout rates.
        sample_inputs: The arrays of --sample, by node name. The other inputs are random.
    """

    def __init__(
        self,
        graph_def: Any,
        variables: Mapping[str, np.ndarray],
        settings: InferenceSettings,
        sample_inputs: Arrays,
    ) -> None:
        self._graph_def, self._index = graph_def, GraphIndex(graph_def)
        self._variables, self._settings, self._sample_inputs = variables, settings, sample_inputs

    def evaluate(self, tensors: Iterable[str], padding: Padding) -> Arrays:
        """Return the values of `tensors` for one batch, in which every sequence is full."""
        sources = {name: self._skip_switches(name) for name in (*tensors, *padding.step_counts)}
        required = self._index.find_ancestors(sources.values())
        for flag in sorted(required.intersection(self._settings.unproven_flags)):
            raise UnsupportedModelError(
                f"its LSTMs depend on the boolean {flag}, and the graph does not show which value "
                "is inference",
                code="unproven_flag",
            )
        subgraph = extract_subgraph(self._graph_def, required)
        values: Arrays = {}
        with open_pure_session(subgraph) as session:
            load_variables(session, self._variables)
            for placeholders, names in _group_by_placeholders(
                GraphIndex(subgraph), sources, self._settings.constants
            ):
                fetches = {name: get_tensor(session.graph, sources[name]) for name in names}
                values.update(self._run_group(session, fetches, placeholders, padding))
        return values

    def _skip_switches(self, tensor: str) -> str:
        """Where a branch has been folded, a Switch's name no longer says which output is live."""
        for _ in self._index.nodes:  # bounded, because a corrupt graph may have a cycle
            if self._index.get_producer(tensor).op != "Switch":
                break
            tensor = self._index.get_producer(tensor).input[0]
        return tensor

    def _run_group(
        self,
        session: tf.Session,
        fetches: dict[str, tf.Tensor],
        placeholders: list[str],
        padding: Padding,
    ) -> Arrays:
        """Run once to learn the shapes of the lengths, and again with full lengths fed."""
        inputs = [
            tensor
            for tensor in get_tensors(session.graph, placeholders).values()
            if tensor.op.type == "Placeholder" or tensor.shape.ndims  # a scalar keeps its default
        ]
        names = {op.name for op in session.graph.get_operations()}
        overrides = {
            f"{name}:0": value
            for name, value in {**self._settings.constants, **self._sample_inputs}.items()
            if name in names
        }
        probes = {name: fetches[name] for name in fetches.keys() - padding.skippable_tensors}
        feed, values = run_with_generated_feed(session, probes, inputs, overrides, is_padded=False)
        for name, steps in padding.step_counts.items():
            if name in values and (isinstance(steps, int) or steps in values):
                step_count = steps if isinstance(steps, int) else len(values[steps])
                feed[fetches[name].name] = np.full_like(values[name], step_count)
        if padding.step_counts:
            _, values = run_with_generated_feed(session, fetches, [], feed, is_padded=False)
        return dict(values)


def _group_by_placeholders(
    index: GraphIndex, sources: dict[str, str], constants: Arrays
) -> list[tuple[list[str], set[str]]]:
    """Partition the keys of `sources` into (placeholders, keys) groups that share no placeholder.

    The groups run separately, because two copies of a model may differ in batch size.
    """
    groups: list[tuple[list[str], set[str]]] = []
    for node in index.find_nodes(*PLACEHOLDER_OPS):
        if node.name in constants:
            continue
        descendants = index.find_descendants([node.name])
        placeholders = [node.name]
        dependents = {key for key, name in sources.items() if get_node_name(name) in descendants}
        for overlapping in [group for group in groups if group[1] & dependents]:
            groups.remove(overlapping)
            placeholders, dependents = overlapping[0] + placeholders, overlapping[1] | dependents
        if dependents:
            groups.append((placeholders, dependents))
    independent = set(sources).difference(*(dependents for _, dependents in groups))
    return [*groups, ([], independent)]
