"""Choosing the inputs and outputs of an external model, where its graph leaves one choice."""

from __future__ import annotations

from itertools import chain
from typing import Any

from ..errors import UserError
from .candidates import DECISION_OPS, SPLIT_OPS, Candidates
from .cutting import resolve_pipeline_tensors
from .dataflow import Dataflow
from .index import LAYER_OPS, GraphIndex, get_node_name, normalize_tensor_name
from .inference import CAPTURE_HINT

_MAX_LISTED_CANDIDATES = 6
_SLICE_OPS = ("Slice", "StridedSlice")


def get_signature_tensors(meta_graph: Any, index: GraphIndex) -> tuple[list[str], list[str]]:
    """Return the inputs and outputs of the serving signature, or else of the only signature.

    Both lists are empty if `meta_graph` has neither. `index` is that of its normalized graph.
    """
    signatures = {
        name: signature
        for name, signature in meta_graph.signature_def.items()
        if not name.startswith("__")
    }
    if "serving_default" in signatures:
        signatures = {"serving_default": signatures["serving_default"]}
    if len(signatures) != 1:
        return [], []
    [signature] = signatures.values()
    inputs, outputs = (
        [normalize_tensor_name(tensor_infos[key].name) for key in sorted(tensor_infos)]
        for tensor_infos in (signature.inputs, signature.outputs)
    )
    return resolve_pipeline_tensors(index, inputs), resolve_pipeline_tensors(index, outputs)


def choose_outputs(flow: Dataflow, source: object) -> list[str]:
    """Return the only result of `flow` that is no part of a loss or a metric.

    It is one tensor, or the logits and the transitions of a CRF that the graph does not decode.

    Raises:
        UserError: The graph at `source` leaves no choice, or several.
    """
    candidates = Candidates(flow)
    if candidates.transitions or candidates.has_ctc_decoder:
        choices = _find_decoder_choices(flow, candidates)
    else:
        results = _find_final_results(flow, candidates)
        # A result that needs a label may be a metric. It is never chosen, but it counts.
        choices = (
            [] if results and set(results) <= flow.label_nodes else [[name] for name in results]
        )
    if len(choices) == 1 and _uses_all_weights(flow, choices[0]):
        return choices[0]

    tensors = list(dict.fromkeys(chain(candidates.list_by_role(), *choices)))
    if len(choices) > 1:
        chosen = set(chain(*choices))
        tensors.sort(key=lambda tensor: tensor not in chosen)
        cause, code = f"{source} has several candidate outputs", "ambiguous_output"
    else:
        cause = f"no tensor of {source} is a prediction from all of its weights outside a loss"
        code = "output_not_found"
    listing = "; ".join(map(flow.types.describe, tensors[:_MAX_LISTED_CANDIDATES]))
    listing += "; ..." if len(tensors) > _MAX_LISTED_CANDIDATES else ""
    introduction = ": " if len(choices) > 1 else ". The nearest are: "
    raise UserError(
        f"{cause}{introduction + listing if listing else ''}.\nChoose with --outputs, which birnn "
        f"inspect lists, or {CAPTURE_HINT}.",
        code=code,
        path=source,
        option="--outputs",
    )


def _uses_all_weights(flow: Dataflow, tensors: list[str]) -> bool:
    return flow.weights <= flow.index.find_value_ancestors(tensors)


def _find_decoder_choices(flow: Dataflow, candidates: Candidates) -> list[list[str]]:
    """A CRF or a CTC decoder has no layers, so its scores and states are only by-products."""
    if candidates.decoded_ids:
        return candidates.decoded_ids
    # A CRF reads its input many times, so a tensor with one reader is not yet that input.
    logits = [name for name in candidates.logits if len(flow.get_value_consumers(name)) > 1]
    return [[name, *candidates.transitions] for name in logits]


def _find_final_results(flow: Dataflow, candidates: Candidates) -> list[str]:
    """Return the sinks, loss inputs and probabilities from which no other of them is computed."""
    index = flow.index
    sinks = [name for name in candidates.sinks if index.nodes[name].op != "Exit"]
    if flow.loss_nodes:  # a trained model's prediction is not an RNN result that it never reads
        sinks = [
            name
            for name in sinks
            if [name] in candidates.decoded_ids or not candidates.is_by_product(name)
        ]
    results = [_skip_decision(flow, candidates, name) for name in sinks]
    probabilities = [name for name in candidates.probabilities if _is_only_scored(flow, name)]
    for tensor in filter(flow.is_fetchable, (*probabilities, *flow.loss_inputs)):
        results += _find_whole_predictions(flow, tensor)

    complete = index.find_value_ancestors(filter(flow.uses_all_weights, results))
    results = [
        tensor
        for tensor in results
        if flow.uses_all_weights(tensor) or not candidates.is_by_product(tensor, complete)
    ]
    sources = {tensor: candidates.find_source(tensor) for tensor in results}
    intermediates = index.find_value_ancestors(
        name for node in sources.values() for name in flow.get_activation_inputs(node)
    )
    readers = intermediates | {node.name for node in sources.values()}
    final_results: dict[Any, str] = {}
    for tensor, node in sources.items():
        key: Any = node.name
        is_intermediate = node.name in intermediates
        if node.op in SPLIT_OPS:  # each of its outputs is a result of its own
            key = tensor
            is_intermediate = any(other.name in readers for other in index.get_consumers(tensor))
        elif node.op in ("Softmax", "Sigmoid"):  # a program may build one twice
            key = (node.op, node.input[0])
        if not is_intermediate:
            final_results.setdefault(key, tensor)
    return list(final_results.values())


def _skip_decision(flow: Dataflow, candidates: Candidates, tensor: str) -> str:
    """Return the scores if `tensor` is their argmax or a sample from them, and else `tensor`."""
    node = candidates.find_source(tensor, _SLICE_OPS)
    return flow.get_activation_inputs(node)[0] if node.op in DECISION_OPS else tensor


def _is_only_scored(flow: Dataflow, name: str) -> bool:
    """Return whether no other activation joins node `name`, as one joins attention weights."""
    descendants = flow.index.find_value_descendants([name])
    return all(
        get_node_name(tensor) in descendants
        for descendant in descendants - flow.loss_nodes - {name}
        if flow.types.get_rank(descendant) != 0
        for tensor in flow.get_activation_inputs(flow.index.nodes[descendant])
    )


def _find_whole_predictions(flow: Dataflow, tensor: str) -> list[str]:
    """Return `tensor`, unless the loss starts before it. Add the other parts of its layer's result.

    One layer may compute a mean and a variance, of which a loss compares only the mean.
    """
    predictions = [tensor]
    node = flow.index.get_producer(tensor)
    while node.op not in (*LAYER_OPS, "Merge") and flow.get_activation_inputs(node):
        if node.op in ("Log", "Log1p", *DECISION_OPS):
            return []
        operand = flow.get_activation_inputs(node)[0]
        if node.op in SPLIT_OPS:
            predictions += [
                normalize_tensor_name(f"{node.name}:{part}")
                for part in range(node.attr["num_split"].i)
            ]
        elif node.op in _SLICE_OPS:
            siblings = flow.index.get_consumers(operand, *_SLICE_OPS)
            predictions += [sibling.name for sibling in siblings]
        node = flow.index.get_producer(operand)
    return predictions
