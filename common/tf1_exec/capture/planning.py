"""Deciding from a program's graph whether a call is inference, and what to record of it."""

from __future__ import annotations

from typing import Any, Iterable, NamedTuple

from ...graphs.index import (
    GRADIENT_SCOPE,
    get_node_name,
)
from ...graphs.variables import OPTIMIZER_OP
from .call_graph import CallGraph, CallKey, Inference, get_tensor_name


class CallPlan(NamedTuple):
    """The effects of a call.

    Attributes:
        inference: What to record, or None if the call is not inference.
        written_variables: The variables that it may change, or None for any: it trains.
        state_updates: The state variables that it advances, and the tensors that it assigns.
        fetched_variables: The weight that it fetches, and the tensor, if it does nothing else.
    """

    inference: Inference | None
    written_variables: set[str] | None
    state_updates: dict[str, str]
    fetched_variables: dict[str, str]


def plan_call(graph: Any, key: CallKey) -> CallPlan:
    """Analyse the call `key` on the program's `graph`, which is not modified."""
    fed_tensors = {*key.feeds, *(tensor for tensor, _ in key.connections)}
    roots = [*key.fetches, *key.targets]
    ops = _find_required_ops(graph, roots, fed_tensors)
    if any(OPTIMIZER_OP.match(op.type) or GRADIENT_SCOPE.search(op.name) for op in ops):
        return CallPlan(None, None, {}, {})
    optional_roots = [tensor for _, tensor in (*key.state_updates, *key.fetched_variables)]
    optional_roots += _find_loop_results(ops)
    if optional_roots:
        ops = _find_required_ops(graph, roots + optional_roots, fed_tensors)
    call = CallGraph(graph, ops, key)
    writes = call.find_writes(roots)
    state_updates = {
        variable: node.input[1] for node, variable in writes if call.is_state_update(node, variable)
    }
    written_variables = {variable for _, variable in writes}
    fetched_variables = {}
    if len(roots) == len(key.fetches) == 1 and call.is_weight_read(key.fetches[0]):
        fetched_variables[call.index.find_source(key.fetches[0])] = key.fetches[0]
    inference = call.extract_inference(writes, {**dict(key.state_updates), **state_updates})
    return CallPlan(inference, written_variables, state_updates, fetched_variables)


def _find_required_ops(graph: Any, roots: Iterable[str], fed_tensors: set[str]) -> list[Any]:
    """Return the ops that computing `roots` runs, in graph order."""
    ops: dict[str, Any] = {}
    pending = [
        graph.get_operation_by_name(get_node_name(name))
        for name in roots
        if name not in fed_tensors
    ]
    while pending:
        op = pending.pop()
        if op.name in ops:
            continue
        ops[op.name] = op
        pending += [tensor.op for tensor in op.inputs if get_tensor_name(tensor) not in fed_tensors]
        pending += [
            dependency
            for dependency in op.control_inputs
            if not (len(dependency.outputs) == 1 and dependency.name in fed_tensors)
        ]
    return sorted(ops.values(), key=lambda op: op._id)


def _find_loop_results(ops: list[Any]) -> list[str]:
    """Return the final states and the stacked outputs of the loops among `ops`.

    The program may fetch only one of the two. An export may return a state, or check the outputs.
    """
    results = []
    candidates = [op for op in ops if op.type == "LoopCond"]
    for prefix in ("Switch", "Exit", "TensorArrayGather"):
        candidates = [
            consumer
            for op in candidates
            for consumer in op.outputs[0].consumers()
            if consumer.type.startswith(prefix) and not GRADIENT_SCOPE.search(consumer.name)
        ]
        results += [op.name for op in candidates]
    return results
