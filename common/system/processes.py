"""Starting and terminating processes, with the same behaviour on POSIX and Windows."""

from __future__ import annotations

import ctypes
import os
import signal
import struct
import subprocess
import sys
from contextlib import suppress
from typing import NoReturn, Sequence

from . import WINDOWS

_JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE = 0x2000
_JOB_OBJECT_EXTENDED_LIMIT_INFORMATION = 9
_GRACE_PERIOD_SECONDS = 2


def _kill_children_on_exit() -> None:
    """Join a kill-on-close job object. Otherwise a Windows child outlives a killed parent."""
    if sys.platform == "win32":
        # A JOBOBJECT_EXTENDED_LIMIT_INFORMATION, all zero except LimitFlags at offset 16.
        size = 144 if sys.maxsize > 2**32 else 112
        limits = struct.pack("16xI", _JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE).ljust(size, b"\0")
        current_process = ctypes.c_void_p(-1)
        kernel32 = ctypes.WinDLL("kernel32")
        job = kernel32.CreateJobObjectW(None, None)
        kernel32.SetInformationJobObject(job, _JOB_OBJECT_EXTENDED_LIMIT_INFORMATION, limits, size)
        kernel32.AssignProcessToJobObject(job, current_process)


def exec_process(*command: object) -> NoReturn:
    """Replace this process with `command`, which takes over its streams, signals and status."""
    argv = [str(argument) for argument in command]
    if sys.platform == "win32":
        # On Windows, os.execv returns to the shell immediately and splits arguments at spaces.
        for signal_number in (signal.SIGINT, signal.SIGBREAK):
            signal.signal(signal_number, lambda *_: None)  # the console signals the child too
        _kill_children_on_exit()
        sys.exit(ctypes.c_int32(subprocess.call(argv)).value)  # a crash status is 32 bits wide
    os.execv(argv[0], argv)


def install_termination_handler() -> None:
    """Raise SystemExit on SIGTERM (`docker stop`), or Ctrl-Break on Windows, so that cleanup runs.

    Without a handler, PID 1 of a container ignores SIGTERM.
    """
    if sys.platform == "win32":
        termination_signal = signal.SIGBREAK
    else:
        termination_signal = signal.SIGTERM
    signal.signal(termination_signal, lambda number, _frame: sys.exit(128 + number))


def run_python(arguments: Sequence[str]) -> subprocess.CompletedProcess[str]:
    """Run this interpreter with `arguments`, and capture its stdout and stderr.

    If this process is interrupted or terminated, it waits for the child to save a checkpoint.
    """
    with subprocess.Popen(
        [sys.executable, *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env={**os.environ, "PYTHONIOENCODING": "utf-8"},
        encoding="utf-8",
        errors="replace",
    ) as child:
        try:
            stdout, stderr = child.communicate()
        except (KeyboardInterrupt, SystemExit):
            # Ctrl-C has already reached the child, and a second signal would abort its checkpoint.
            with suppress(subprocess.TimeoutExpired):
                child.wait(_GRACE_PERIOD_SECONDS)
            # SIGTERM reached only this process. On Windows, every console event reaches both.
            if not WINDOWS:
                child.terminate()
            child.communicate()
            raise
    return subprocess.CompletedProcess(child.args, child.returncode, stdout, stderr)
