"""The sys.excepthook for programs: the standard traceback, followed by a diagnosis."""

from __future__ import annotations

import linecache
import os
import re
import sys
import traceback
from contextlib import suppress
from types import TracebackType

from ..errors import log_info
from .diagnoses import find_diagnosis

_INTERNAL_PATH_PREFIXES = (os.path.dirname(__file__) + os.sep, "<frozen importlib")
_CONTEXT_LINE_COUNT = 6


def _remove_internal_frames(trace: TracebackType | None) -> TracebackType | None:
    entries = []
    while trace:
        if not trace.tb_frame.f_code.co_filename.startswith(_INTERNAL_PATH_PREFIXES):
            entries.append(trace)
        trace = trace.tb_next
    for entry in reversed(entries):
        entry.tb_next = trace
        trace = entry
    return trace


def _read_source_context(trace: TracebackType | None) -> str:
    """Return the lines around each frame: Python 3.7 reports only a statement's last line."""
    return "".join(
        linecache.getline(frame.f_code.co_filename, line_number + offset)
        for frame, line_number in traceback.walk_tb(trace)
        for offset in range(-_CONTEXT_LINE_COUNT, _CONTEXT_LINE_COUNT)
    )


def _describe_float_flags(trace: TracebackType | None) -> str:
    """Return a comment line for each absl flag in `trace` whose value is an integral float.

    diagnoses.toml matches these lines with a `source_pattern`.
    """
    flags = getattr(sys.modules.get("absl.flags"), "FLAGS", {})
    failing_lines = "".join(
        linecache.getline(frame.f_code.co_filename, line_number)
        for frame, line_number in traceback.walk_tb(trace)
    )
    names = [name for name in re.findall(r"\.(\w+)", failing_lines) if name in flags]
    values = {name: flags[name].value for name in names}
    return "".join(
        f"\n# the flag {name} is a float"
        for name, value in values.items()
        if isinstance(value, float) and value.is_integer()
    )


def print_exception_with_diagnosis(
    error_type: type[BaseException], error: BaseException, trace: TracebackType | None
) -> None:
    """Print `error` without birnn's frames, and then its cause and remedy if they are known."""
    trace = _remove_internal_frames(trace)
    with suppress(OSError, ValueError):  # the program may have closed stdout
        sys.stdout.flush()
    traceback.print_exception(error_type, error, trace)
    source_context = _read_source_context(trace) + _describe_float_flags(trace)
    diagnosis = find_diagnosis(f"{error_type.__name__}: {error}", source_context)
    if diagnosis:
        log_info(f"\nbirnn: cause: {diagnosis.cause}\nbirnn: edit: {diagnosis.edit}")
