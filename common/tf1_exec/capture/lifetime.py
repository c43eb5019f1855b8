"""Recording from the start of a program to its end, however it ends."""

from __future__ import annotations

import os
import threading
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from ...errors import UserError, handle_errors, log_info
from ...export.capture.directory import format_calls, write_capture
from ...system.processes import install_termination_handler
from .hooks import record_calls
from .recorder import Recorder


@contextmanager
def capture_program(directory: Path) -> Iterator[None]:
    """Record the calls in the block, and write them to `directory`, even after an exception.

    If the block succeeds without an inference call, this exits with status 2.
    """
    process_id = os.getpid()
    install_termination_handler()  # a server ends with SIGTERM or Ctrl-C
    with record_calls() as recorder:
        has_failed = True
        try:
            yield
            threading._shutdown()  # type: ignore[attr-defined]  # wait for the program's threads
            has_failed = False
        except SystemExit as system_exit:
            has_failed = bool(system_exit.code)
            raise
        finally:
            if os.getpid() == process_id:  # not in a forked child
                with handle_errors():
                    _write_recorded_calls(recorder, directory, has_failed)


def _write_recorded_calls(recorder: Recorder, directory: Path, has_failed: bool) -> None:
    calls = recorder.get_calls()
    if calls:
        write_capture(directory, calls)
        log_info("\n".join([f"birnn: captured in {directory}:", *format_calls(calls)]))
        return
    if has_failed:  # the program's own error and status take precedence
        log_info("birnn: the program failed before any inference call, so nothing was captured.")
        return
    raise UserError(
        f"nothing was written to {directory}: no session call applied weights to a feed or an "
        f"iterator, apart from {recorder.training_call_count:,} training calls.\n"
        "Capture the script that predicts or samples.",
        code="no_inference_call",
        path=directory,
        option="--capture",
    )
