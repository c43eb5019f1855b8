"""Timing subprocesses, installing peer libraries, and printing Markdown tables."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

from common.system import ROOT

BENCHMARKS_DIRECTORY = Path(__file__).resolve().parent


class Timing(NamedTuple):
    seconds: float  # wall time
    peak_megabytes: float
    lines: list[str]  # the first 1,000 of stdout
    line_times: list[float]  # the seconds from the start until each line was printed


def time_process(*command: object, status: int = 0) -> Timing:
    """Run and measure `command`. Exit with its stderr unless its exit status is `status`."""
    lines, line_times, start_time = [], [], time.perf_counter()
    with TemporaryFile("w+") as stderr_file:
        process = subprocess.Popen(
            list(map(str, command)), stdout=subprocess.PIPE, stderr=stderr_file, text=True
        )
        assert process.stdout
        for _, line in zip(range(1000), process.stdout):
            lines.append(line.rstrip())
            line_times.append(time.perf_counter() - start_time)
        while process.stdout.read(1 << 20):
            pass
        _, wait_status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start_time
        stderr_file.seek(0)
        if wait_status != status << 8:
            sys.exit(f"{command} failed:\n{stderr_file.read()}")
    rss_units_per_megabyte = 2**20 if sys.platform == "darwin" else 2**10
    return Timing(seconds, usage.ru_maxrss / rss_units_per_megabyte, lines, line_times)


def time_birnn(*arguments: object, status: int = 0) -> Timing:
    return time_process(ROOT / "birnn", *arguments, status=status)


def install_peer_environment(name: str = "") -> Path:
    """Install requirements-`name`.txt into a virtual environment, and return its Python.

    Without `name`, install requirements.txt: PyTorch, pandas and scikit-learn.
    """
    venv_directory = ROOT / f".venv-{name or 'peers'}"
    requirements = f"requirements-{name}.txt" if name else "requirements.txt"
    if not venv_directory.exists():
        time_process("python3", "-m", "venv", venv_directory)
    time_process(venv_directory / "bin/pip", "install", "-r", BENCHMARKS_DIRECTORY / requirements)
    return venv_directory / "bin/python"


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))
