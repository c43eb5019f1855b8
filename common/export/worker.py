"""Processing an external model in a subprocess, with limits on time and memory.

The parent only waits, so this module does not import TensorFlow.
"""

from __future__ import annotations

import json
import sys
from importlib import import_module
from typing import Any, NamedTuple

from ..errors import CommandError, UserError, handle_errors
from ..system import ROOT
from ..system.limits import ResourceLimitError, run_with_limits

TIMEOUT_SECONDS = 600
MEMORY_LIMIT_GIGABYTES = 8
# With -c, sys.path[0] is the working directory, which may contain the model author's code.
_BOOTSTRAP = "import sys; sys.path[0] = sys.argv[1]; from common.export.worker import main; main()"


class ExportRequest(NamedTuple):
    """The arguments of `birnn export MODEL`, in types that JSON can pass to the subprocess."""

    source: str
    format: str
    output_path: str
    inputs: list[str]
    outputs: list[str]
    fixed_values: dict[str, float]
    forget_bias: float | None
    sample_path: str | None
    call_number: int | None


def call_in_subprocess(function: str, source: str, *arguments: Any) -> None:
    """Call `function(source, *arguments)` under the limits. It prints its own report or error.

    Args:
        function: Its module in this package and its name, as in "inspection:print_model_report".
        source: The path of the model that it reads.
        arguments: Its other arguments, which must be JSON values.
    """
    call = json.dumps([*function.split(":"), source, *arguments])
    command = [sys.executable, "-c", _BOOTSTRAP, str(ROOT), call]
    try:
        status = run_with_limits(command, TIMEOUT_SECONDS, MEMORY_LIMIT_GIGABYTES)
    except ResourceLimitError as limit:
        raise UserError(
            f"processing {source} exceeded the limit of {limit}, and was stopped.\n"
            "To export a smaller subgraph of a checkpoint, use --inputs and --outputs.",
            code="resource_limit_exceeded",
            path=source,
        ) from None
    if status in (CommandError.status, UserError.status):
        sys.exit(status)
    if status:
        raise CommandError(
            f"TensorFlow crashed on the graph of {source}, with exit status {status}. "
            "Nothing was written.",
            code="export_crashed",
            path=source,
        )


def main() -> None:
    """The entry point of the subprocess."""
    module_name, function_name, *arguments = json.loads(sys.argv[2])
    with handle_errors():
        getattr(import_module(f".{module_name}", __package__), function_name)(*arguments)


def export_in_subprocess(request: ExportRequest) -> None:
    call_in_subprocess("external:export_from_fields", *request)
