"""birnn exec: run an external TF1 program."""

import os
import sys
from argparse import Namespace

from .. import tf1_exec
from ..export.capture.directory import validate_capture_target
from ..system.processes import exec_process
from ..tf1_exec.overlays import ensure_overlay


def main(command: Namespace) -> None:
    is_module = command.module is not None
    if not is_module:
        tf1_exec.validate_program_path(command.program)
    if command.capture:
        validate_capture_target(command.capture)
    program_command = tf1_exec.build_command(
        command.module if is_module else command.program,
        command.forwarded_arguments,
        command.seed,
        command.python2,
        python=str(ensure_overlay(command.packages)) if command.packages else sys.executable,
        is_module=is_module,
        capture_directory=command.capture and str(command.capture.absolute()),
    )
    os.environ.update(tf1_exec.build_environment())
    exec_process(*program_command)
