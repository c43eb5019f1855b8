"""Running a subprocess with a timeout and a memory limit."""

from __future__ import annotations

import subprocess
import time
from contextlib import suppress
from typing import Sequence

import psutil

_POLL_INTERVAL_SECONDS = 0.02


class ResourceLimitError(Exception):
    """A subprocess exceeded a limit. The message is that limit, such as "60 seconds"."""


def run_with_limits(command: Sequence[str], timeout_seconds: float, max_gigabytes: float) -> int:
    """Run `command` and return its exit status.

    Args:
        command: The program and its arguments.
        timeout_seconds: The limit on wall-clock time.
        max_gigabytes: The limit on the total resident memory of the process and its descendants.

    Raises:
        ResourceLimitError: A limit was exceeded, and the process tree was killed.
    """
    deadline = time.monotonic() + timeout_seconds
    with psutil.Popen(command, stdin=subprocess.DEVNULL) as child:
        try:
            while child.poll() is None:
                if time.monotonic() > deadline:
                    raise ResourceLimitError(f"{timeout_seconds:g} seconds")
                if _measure_resident_gigabytes(child) > max_gigabytes:
                    raise ResourceLimitError(f"{max_gigabytes:g} GB of memory")
                time.sleep(_POLL_INTERVAL_SECONDS)
            return int(child.returncode)
        finally:
            for process in _list_process_tree(child):
                with suppress(psutil.Error):
                    process.kill()


def _list_process_tree(root: psutil.Process) -> list[psutil.Process]:
    """Return `root` and its descendants. On Windows, a venv's python.exe spawns the interpreter."""
    try:
        return [*root.children(recursive=True), root]
    except psutil.Error:  # `root` has exited
        return []


def _measure_resident_gigabytes(root: psutil.Process) -> float:
    total_bytes = 0
    for process in _list_process_tree(root):
        with suppress(psutil.Error):
            total_bytes += process.memory_info().rss
    return total_bytes / 2**30
