"""The interface of a run for tasks and plots, which may not import `runs`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Dict, List, NoReturn, Tuple

from .options import CommonOptions

if TYPE_CHECKING:
    from typing_extensions import Protocol
else:
    Protocol = object  # Python 3.7 has none

Curves = Dict[str, List[Tuple[int, float]]]  # (step, value) points by metric name


class RunContext(Protocol):
    """The members of `runs.run.Run` that reports use. See that class for their meaning."""

    options: CommonOptions
    folder: Path
    results: dict[str, float]
    curves: Curves

    def raise_divergence(self, symptom: str) -> NoReturn: ...
