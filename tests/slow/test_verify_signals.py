"""Interrupting verify. `docker stop` signals only the parent; Ctrl-C signals the process group."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

from common.system import ROOT, WINDOWS
from helpers import read_run_json

import pytest

pytestmark = pytest.mark.skipif(WINDOWS, reason="sends POSIX signals")


def interrupt_verify(temp_directory, send_signal, *arguments):
    """Call `send_signal(pid)` once `verify 08` is training. Return its exit status and stderr."""
    with subprocess.Popen(
        [sys.executable, ROOT / "birnn", "verify", "08", "--full", *arguments],
        stderr=subprocess.PIPE,
        encoding="utf-8",
        env={**os.environ, "TMPDIR": str(temp_directory)},
        start_new_session=True,
        # A shell's background job inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            while not any(temp_directory.glob("*/08*/events.*")):
                assert process.poll() is None
                time.sleep(0.05)
            time.sleep(0.5)  # training starts just after the event file is opened
            send_signal(process.pid)
            stderr = process.communicate(timeout=60)[1]
            with pytest.raises(ProcessLookupError):  # no tutorial is left running
                os.killpg(process.pid, 0)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    assert "Traceback" not in stderr
    return process.returncode, stderr


def test_verify_sigterm_saves_run_and_logs_resume_command(tmp_path):
    output_directory = tmp_path / "runs"
    status, stderr = interrupt_verify(
        tmp_path, lambda pid: os.kill(pid, signal.SIGTERM), "--out", output_directory
    )
    assert status == 143
    assert stderr.strip().endswith(f"verify 08 --full --out {output_directory}")
    [run_directory] = output_directory.iterdir()
    assert read_run_json(run_directory)["step"] > 0


def test_verify_sigint_deletes_temporary_runs(tmp_path):
    status, stderr = interrupt_verify(tmp_path, lambda pid: os.killpg(pid, signal.SIGINT))
    assert status == 130
    assert "--out" in stderr
    assert not list(tmp_path.glob("*/08*"))
