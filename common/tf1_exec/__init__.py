"""Running an external TF1 program without modifying its files.

The program runs in a new interpreter, where bootstrap.py loads `common` under the name `_birnn`.
Every import of birnn's own modules must therefore be relative.
"""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path
from typing import Any, NamedTuple, Sequence

from ..errors import UserError
from ..runtime.machine import get_cpu_count

THREAD_COUNT_VARIABLES = ("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS")


def validate_program_path(path: str) -> None:
    """Raise UserError if `path` is a directory, does not exist, or is a notebook."""
    if Path(path).is_dir():
        raise UserError(
            f"{path} is a directory. Pass the .py file to run.", code="not_a_file", path=path
        )
    if not Path(path).exists():
        raise UserError(
            f"{path} does not exist. Check the path; in Docker, mount it with -v.",
            code="path_not_found",
            path=path,
        )
    if path.lower().endswith(".ipynb"):
        raise UserError(
            f"{path} is a notebook. Export it from Jupyter as a .py file, and run that.",
            code="program_is_notebook",
            path=path,
        )


class ExecOptions(NamedTuple):
    """How to run a program, in types that JSON can pass to its interpreter.

    Attributes:
        seed: The seed for `random`, NumPy and every graph. None leaves them unseeded.
        is_python_2: Whether to run it as Python 2 even if its syntax is valid Python 3.
        is_module: Whether the program is a module name, as for `python -m`, and not a path.
        capture_directory: The absolute path at which to record its inference calls, if any.
    """

    seed: int | None = None
    is_python_2: bool = False
    is_module: bool = False
    capture_directory: str | None = None


def build_command(
    program: str,
    arguments: Sequence[str],
    seed: int | None,
    is_python_2: bool = False,
    *,
    python: str = sys.executable,
    **options: Any,
) -> list[str]:
    """Return the command that runs a program. Start it with `build_environment()`.

    Args:
        program: The program's main file, or its module name.
        arguments: Its sys.argv[1:].
        seed: See ExecOptions.
        is_python_2: See ExecOptions.
        python: The interpreter, which must have the runtime's packages.
        options: The other fields of ExecOptions.
    """
    bootstrap_script = str(Path(__file__).with_name("bootstrap.py"))
    encoded_options = json.dumps(ExecOptions(seed, is_python_2, **options))
    return [python, bootstrap_script, encoded_options, program, *arguments]


def build_environment() -> dict[str, str]:
    """Return os.environ with defaults for the thread counts and the hash seed.

    The user's own variables take precedence, and so does a ConfigProto in the program.
    """
    defaults = dict.fromkeys(THREAD_COUNT_VARIABLES, str(get_cpu_count()))
    defaults["PYTHONHASHSEED"] = "0"  # many programs assign token ids in set iteration order
    return {**defaults, **os.environ}
