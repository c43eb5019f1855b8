"""The entry point. Any Python may start it: it finds or builds the runtime and re-executes there.

This module and everything that it imports at load time may use only the standard library.
"""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from importlib import import_module

from ..catalogue import MINIMAL_SCRIPTS, TUTORIALS, read_title
from ..errors import UserError, handle_errors
from ..runtime import get_installed_runtime, get_requested_runtime
from ..system import LAUNCHER, ROOT
from ..system.processes import exec_process, install_termination_handler
from .parser import parse_command


def main() -> None:
    with handle_errors():
        command = parse_command()
        if command.name == "list":
            _list_tutorials()
        elif command.name == "run":
            _run_script(command)
        elif command.name == "test":
            _run_tests(command)
        elif get_installed_runtime() != get_requested_runtime():
            exec_process(_ensure_runtime_python(), ROOT / "birnn", *sys.argv[1:])
        else:
            install_termination_handler()
            import_module(f".{command.name}", __package__).main(command)


def _ensure_runtime_python() -> str:
    """Return the interpreter of the requested runtime, building its environment if necessary."""
    if get_installed_runtime() == get_requested_runtime():
        return sys.executable
    from ..launcher.environments import ensure_environment

    return str(ensure_environment(get_requested_runtime()))


def _list_tutorials() -> None:
    for script in TUTORIALS.values():
        print(f"{script.stem:<24}{read_title(script)}")
    for name, script in MINIMAL_SCRIPTS.items():
        print(f"{name:<24}{read_title(script)}")


def _run_script(command: Namespace) -> None:
    python = _ensure_runtime_python()
    search_paths = [str(ROOT)]  # so that a copy outside tutorials/ can import common
    if os.environ.get("PYTHONPATH"):
        search_paths.append(os.environ["PYTHONPATH"])
    os.environ["PYTHONPATH"] = os.pathsep.join(search_paths)
    exec_process(python, command.script, *command.forwarded_arguments)


def _run_tests(command: Namespace) -> None:
    if not (ROOT / "tests").is_dir():
        raise UserError(
            f"an installed birnn has no tests. Run {LAUNCHER} test in a checkout.",
            code="tests_not_installed",
        )
    python = _ensure_runtime_python()
    os.chdir(ROOT)
    os.environ["PYTHONUTF8"] = "1"  # for the tests' files and pipes, regardless of the code page
    xdist_options = ("--numprocesses=logical", "--maxprocesses=8", "--dist=worksteal")
    exec_process(python, "-m", "pytest", *xdist_options, *command.forwarded_arguments)
