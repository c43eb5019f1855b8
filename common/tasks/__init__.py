"""One module or package per kind of model. Each has a spec, a loader and a dataset."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .base import Spec

_TASKS = ("classify", "regress", "language", "seq2seq", "forecast", "tag")


def parse_spec(spec_json: dict[str, Any]) -> Spec:
    """Build the spec from a migrated model.json, importing only the task that it names."""
    task = spec_json["task"]
    if task not in _TASKS:
        raise KeyError(task)
    return import_module(f".{task}", __name__).SPEC.from_json(spec_json)
