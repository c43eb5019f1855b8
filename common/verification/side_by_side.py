"""Running a user's copy of post 1 and tutorial 01 concurrently, with the same seed."""

from __future__ import annotations

import ast
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from itertools import zip_longest
from math import ceil
from tempfile import TemporaryFile, mkdtemp
from typing import IO, Any, Iterator

from ..catalogue import TUTORIALS
from ..errors import CommandError, UserError
from ..runtime.machine import get_cpu_count
from ..tf1_exec import THREAD_COUNT_VARIABLES, build_command, build_environment
from ..tf1_exec.source import parse_source, read_source
from .transcripts import get_comparable_lines


def read_max_samples(path: str) -> int | None:
    """Return the last top-level `max_samples` of the program `path`, if it is a constant.

    It is the only setting that tutorial 01 takes from the program, so that a short run can match.
    """
    try:
        tree = parse_source(read_source(path), path).tree
    except SyntaxError:  # running the program reports it
        return None
    values = [
        statement.value
        for statement in tree.body
        if isinstance(statement, ast.Assign)
        and getattr(statement.targets[0], "id", None) == "max_samples"
    ]
    if not values:
        return None
    try:  # it may be an arithmetic expression, such as 128 * 100
        expression = compile(ast.Expression(values[-1]), path, "eval")
        return max(1, ceil(eval(expression, {"__builtins__": {}})))
    except (NameError, TypeError, ValueError, ArithmeticError):
        return None


@contextmanager
def _start_process(command: list[str], **keywords: Any) -> Iterator[subprocess.Popen[str]]:
    """Start `command` with its stdout piped, and kill it when the block exits."""
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, encoding="utf-8", errors="replace", **keywords
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def _read_transcript_lines(process: subprocess.Popen[str]) -> Iterator[str]:
    for line in process.stdout or ():
        yield from get_comparable_lines(line)


def _read_tutorial_lines(process: subprocess.Popen[str], stderr_file: IO[bytes]) -> Iterator[str]:
    yield from _read_transcript_lines(process)
    if process.wait():
        stderr_file.seek(0)
        cause = stderr_file.read().decode(errors="replace").rpartition("birnn: ")[2].strip()
        message = f"tutorial 01 exited with status {process.returncode}. {cause}"
        if process.returncode == UserError.status:
            raise UserError(message, code="tutorial_user_error")
        raise CommandError(message, code="tutorial_failed")


def _read_program_lines(process: subprocess.Popen[str], path: str) -> Iterator[str]:
    yield from _read_transcript_lines(process)
    if process.wait():
        raise UserError(
            f"{path} exited with status {process.returncode}. Correct it, and try again.",
            code="program_failed",
            path=path,
        )


@contextmanager
def run_side_by_side(
    path: str, seed: int, max_samples: int | None
) -> Iterator[Iterator[tuple[str | None, str | None]]]:
    """Run a program and tutorial 01 concurrently. Both are killed when the block exits.

    Args:
        path: The program's main file.
        seed: The random seed of both.
        max_samples: The tutorial's --max-samples, or None for its default.

    Yields:
        An iterator of (program line, tutorial line), as they are printed. A line is None once its
        process has exited. Iteration raises CommandError if either exits with a nonzero status.
    """
    thread_count = str(get_cpu_count())  # the thread count determines the summation order
    environment = {
        **build_environment(),
        **dict.fromkeys(THREAD_COUNT_VARIABLES, thread_count),
        "PYTHONIOENCODING": "utf-8",
        "PYTHONUNBUFFERED": "1",
    }
    with ExitStack() as stack:
        temp_directory = mkdtemp()
        # On Windows, the files of a killed process may still be open.
        stack.callback(shutil.rmtree, temp_directory, ignore_errors=True)
        stderr_file = stack.enter_context(TemporaryFile())
        tutorial_command = [sys.executable, str(TUTORIALS["01"]), "--seed", str(seed)]
        tutorial_command += ["--threads", thread_count]
        tutorial_command += ["--out", os.path.join(temp_directory, "run")]
        if max_samples:
            tutorial_command += ["--max-samples", str(max_samples)]
        program_command = build_command(path, [], seed)
        program = stack.enter_context(_start_process(program_command, env=environment))
        tutorial = stack.enter_context(
            _start_process(tutorial_command, env=environment, stderr=stderr_file)
        )
        yield zip_longest(
            _read_program_lines(program, path), _read_tutorial_lines(tutorial, stderr_file)
        )
