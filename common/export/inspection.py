"""The report of birnn inspect: the tensors that --inputs, --outputs and --fix may name."""

from __future__ import annotations

from pathlib import Path

from ..graphs.candidates import Candidates
from ..graphs.cutting import normalize_graph
from ..graphs.dataflow import Dataflow
from ..graphs.editing import extract_subgraph
from ..graphs.endpoints import get_signature_tensors
from ..graphs.index import PLACEHOLDER_OPS, GraphIndex
from ..graphs.loading import ExternalModel, load_external_model
from ..graphs.pure_graph import find_preprocessed_tensors
from ..graphs.variable_states import find_state_updates
from .onnx.states import RecurrentState, find_recurrent_states

_MAX_TENSORS_PER_ROLE = 12  # an unrolled graph may have one for each step


def print_model_report(source: str) -> None:
    """Print a `label: value` line for each part of the model at the path `source`."""
    model = load_external_model(Path(source))
    lines = [f"checkpoint: {model.source}", f"graph: {model.graph_file or 'none'}"]
    lines += _describe_graph(model) if model.graph_file else []
    lines += [f"variable: {name} {model.types[name]}" for name in model.weights]
    print(*lines, *model.describe_omitted_variables(), sep="\n")


def _describe_graph(model: ExternalModel) -> list[str]:
    graph_def = normalize_graph(model.meta_graph.graph_def)
    flow = Dataflow(graph_def, model.weights, [])
    index, describe = flow.index, flow.types.describe
    signature_inputs, signature_outputs = get_signature_tensors(model.meta_graph, index)
    roles = dict.fromkeys(signature_outputs, "signature")
    for tensor, role in Candidates(flow).list_by_role().items():
        roles.setdefault(tensor, role)

    lines = [f"input: {describe(tensor)} (signature)" for tensor in signature_inputs]
    required, used = index.find_ancestors(roles), index.find_ancestors(flow.activations)
    for node in index.find_nodes(*PLACEHOLDER_OPS):
        if node.name in used and node.name not in signature_inputs:
            notes = ["has a default"] if node.op == "PlaceholderWithDefault" else []
            notes += [] if node.name in required else ["no candidate output needs it"]
            lines.append(
                f"input: {describe(node.name)}" + (f" ({'; '.join(notes)})" if notes else "")
            )
    preprocessed = find_preprocessed_tensors(GraphIndex(extract_subgraph(graph_def, required)))
    lines += [
        f"input: {describe(name)} (after preprocessing that birnn does not run)"
        for name in preprocessed
    ]

    states = find_recurrent_states(index, model.weights, list(roles))
    for name, updates in find_state_updates(index).items():
        states += [RecurrentState(name, updates[0].input[-1])] if name in required else []
    states = list({index.find_source(state.final): state for state in states}.values())
    lines += [f"state: {describe(state.initial)} becomes {state.final}" for state in states]

    final_states = {state.final for state in states}
    for role in dict.fromkeys(roles.values()):
        tensors = [name for name in roles if roles[name] == role]
        if role == "RNN result":
            tensors = [name for name in tensors if name not in final_states]
        lines += [f"output: {describe(name)} ({role})" for name in tensors[-_MAX_TENSORS_PER_ROLE:]]
        if len(tensors) > _MAX_TENSORS_PER_ROLE:
            lines.append(f"outputs not shown: {len(tensors) - _MAX_TENSORS_PER_ROLE} ({role})")
    return lines
