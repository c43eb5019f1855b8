"""Collecting the inference calls of a program, by kind, with their weights and samples."""

from __future__ import annotations

import os
import sys
import threading
import traceback
from typing import Any, Callable, Sequence
from weakref import WeakKeyDictionary

import numpy as np

from ...export.capture.directory import Arrays, CapturedCall
from ..imports import ProgramLoader
from .call_graph import CallKey, Inference
from .planning import CallPlan, plan_call

# A program that adds an op for every call makes a new kind of call each time.
_MAX_KIND_COUNT = 32
_MAX_PLAN_COUNT = 256  # for each session
_CONSECUTIVE_SAMPLE_COUNT = 50  # later calls are sampled only for new shapes or scalars
_MAX_SAMPLE_COUNT = 100
_MAX_SAMPLE_BYTES = 64 * 2**20  # for each kind. Two samples are always kept, to show the states.


class _SessionState:
    """The plans of a session's calls, and what is known about its variables.

    Attributes:
        weights: The values of the variables that no call has changed since they were read.
    """

    def __init__(self) -> None:
        self.plans: dict[CallKey, CallPlan] = {}
        self.weights: Arrays = {}
        self.state_updates: dict[str, str] = {}
        self.fetched_variables: dict[str, str] = {}

    def plan_call(self, graph: Any, key: CallKey) -> CallPlan:
        """Return the plan of the call `key`, and account for the variables that it changes."""
        key = key._replace(
            state_updates=tuple(self.state_updates.items()),
            fetched_variables=tuple(self.fetched_variables.items()),
        )
        plan = self.plans.pop(key) if key in self.plans else plan_call(graph, key)
        self.plans[key] = plan
        if len(self.plans) > _MAX_PLAN_COUNT:
            del self.plans[next(iter(self.plans))]  # the least recently used
        self.state_updates.update(plan.state_updates)
        self.fetched_variables.update(plan.fetched_variables)
        for values in (self.weights, self.fetched_variables):
            for name in list(values) if plan.written_variables is None else plan.written_variables:
                values.pop(name, None)
        return plan


class _CallKind:
    """The calls that have one graph, one signature and one model, in any session.

    Attributes:
        identity: The result of `_get_identity`.
        call_count: The number of calls.
        training_call_count: The Recorder's `training_call_count` at the last call.
    """

    def __init__(self, inference: Inference, identity: Any, weights: Arrays) -> None:
        self._inference = inference
        self._location = _find_program_location()
        self.identity = identity
        self.call_count = self.training_call_count = 0
        self.restart(weights)

    def restart(self, weights: Arrays) -> None:
        """Discard the samples, because training has changed the weights to `weights`."""
        self._weights = weights
        self._current_call_count = 0
        self._constants: Arrays = {}
        self._samples: list[tuple[Arrays, Arrays]] = []
        self._sampled_forms: set[Any] = set()
        self._sample_bytes = 0

    def adopt_equal_weights(self, weights: Arrays) -> bool:
        """Return whether `weights` equal this kind's. If so, keep them, to compare by identity."""
        is_equal = all(
            array is self._weights[name] or np.array_equal(array, self._weights[name])
            for name, array in weights.items()
        )
        if is_equal:
            self._weights = weights
        return is_equal

    def add_call(self, inputs: Arrays, outputs: Arrays) -> None:
        if not self._samples:
            self._constants = {
                name: array.copy() for name, array in inputs.items() if not array.ndim
            }
        self._constants = {
            name: value
            for name, value in self._constants.items()
            if np.array_equal(inputs[name], value)
        }
        self.call_count += 1
        self._current_call_count += 1

        form = tuple(array.shape or array.item() for array in inputs.values())
        is_informative = (
            len(self._samples) < _CONSECUTIVE_SAMPLE_COUNT or form not in self._sampled_forms
        )
        has_capacity = (
            len(self._samples) < _MAX_SAMPLE_COUNT and self._sample_bytes < _MAX_SAMPLE_BYTES
        )
        if len(self._samples) < 2 or (is_informative and has_capacity):
            self._sampled_forms.add(form)
            self._samples.append((_copy_arrays(inputs), _copy_arrays(outputs)))
            self._sample_bytes += sum(
                array.nbytes for array in (*inputs.values(), *outputs.values())
            )

    def build_captured_call(self) -> CapturedCall:
        return CapturedCall(
            signature=self._inference.signature,
            graph=self._inference.graph,
            weights=self._weights,
            location=self._location,
            call_count=self.call_count,
            current_call_count=self._current_call_count,
            constant_inputs=[
                name for name in self._constants if name in self._inference.input_sources
            ],
            samples=list(self._samples),
        )


def _get_identity(inference: Inference, inputs: Arrays) -> tuple[Any, ...]:
    """Return what makes a kind of call. A boolean scalar selects a mode, so its value counts.

    The session does not: an Estimator builds the same graph again for each `predict`.
    """
    flags = [bool(array) for array in inputs.values() if array.dtype == bool and not array.ndim]
    signature = inference.signature
    return signature.inputs, sorted(signature.outputs), flags, inference.graph


def _copy_arrays(arrays: Arrays) -> Arrays:
    """The program may modify its arrays in place."""
    return {name: array.copy() for name, array in arrays.items()}


def _find_program_location() -> str:
    """Return the file and line of the innermost frame that is the program's own."""
    for frame, line_number in traceback.walk_stack(sys._getframe()):
        if isinstance(frame.f_globals.get("__loader__"), ProgramLoader):
            return f"{os.path.basename(frame.f_code.co_filename)}, line {line_number}"
    return "a library's line"


class Recorder:
    """Runs the calls of a program, and records those that are inference.

    Args:
        fetch_unrecorded: A function of a session and tensor names, which returns their values.

    Attributes:
        training_call_count: The number of calls that ran an optimizer or computed a gradient.
    """

    def __init__(self, fetch_unrecorded: Callable[[Any, list[str]], list[Any]]) -> None:
        self._fetch_unrecorded = fetch_unrecorded
        self._lock = threading.RLock()  # queue runners and servers call from several threads
        self._sessions: WeakKeyDictionary[Any, _SessionState] = WeakKeyDictionary()
        self._kinds: list[_CallKind] = []
        self.training_call_count = 0

    def run_call(
        self,
        session: Any,
        key: CallKey,
        feeds: dict[str, Any],
        execute: Callable[[tuple[str, ...]], Sequence[Any]],
    ) -> Sequence[Any]:
        """Run a call once, and return the values of `key.fetches`.

        Args:
            session: The program's session.
            key: The call's tensors.
            feeds: The values of `key.feeds`.
            execute: Runs the call. It takes further tensors to fetch, whose values come last.
        """
        with self._lock:
            state = self._sessions.setdefault(session, _SessionState())
            plan = state.plan_call(session.graph, key)
            self.training_call_count += plan.written_variables is None
        inference = plan.inference
        if not inference:
            return execute(())

        states = self._read_variables(session, inference.state_reads)
        tensors = dict.fromkeys([*inference.input_sources.values(), *inference.signature.outputs])
        extra_fetches = tuple(
            name for name in tensors if name not in feeds and name not in key.fetches
        )
        results = execute(extra_fetches)
        values = {**feeds, **dict(zip((*key.fetches, *extra_fetches), results))}
        inputs = {
            name: np.asarray(values[source]) for name, source in inference.input_sources.items()
        }
        outputs = {name: np.asarray(values[name]) for name in inference.signature.outputs}
        with self._lock:
            unread = {
                name: read
                for name, read in inference.weight_reads.items()
                if name not in state.weights
            }
            state.weights.update(self._read_variables(session, unread))
            weights = {name: state.weights[name] for name in inference.weight_reads}
            kind = self._find_or_add_kind(inference, inputs, weights)
            kind.training_call_count = self.training_call_count
            kind.add_call({**inputs, **states}, outputs)
        return results[: len(key.fetches)]

    def _read_variables(self, session: Any, reads: dict[str, str]) -> Arrays:
        values = self._fetch_unrecorded(session, list(reads.values()))
        return dict(zip(reads, map(np.asarray, values)))

    def _find_or_add_kind(self, inference: Inference, inputs: Arrays, weights: Arrays) -> _CallKind:
        """Other weights are a later version of a model after training, and else another model."""
        identity = _get_identity(inference, inputs)
        kinds = [kind for kind in reversed(self._kinds) if kind.identity == identity]
        for kind in kinds:
            if kind.adopt_equal_weights(weights):
                return kind
        if kinds and kinds[0].training_call_count != self.training_call_count:
            kinds[0].restart(weights)
            return kinds[0]
        if len(self._kinds) == _MAX_KIND_COUNT:
            self._kinds.remove(min(self._kinds, key=lambda kind: kind.call_count))
        self._kinds.append(_CallKind(inference, identity, weights))
        return self._kinds[-1]

    def get_calls(self) -> list[CapturedCall]:
        """Return the kinds of inference call, in the order of their first calls."""
        with self._lock:
            return [kind.build_captured_call() for kind in self._kinds]
