"""The two runtimes, and detecting which one is installed in this interpreter.

This module and its imports must run on Python 3.6, to report that the interpreter is too old.
"""

import os
import platform
import sys
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple, Optional

from ..errors import UserError, handle_errors
from ..system import LAUNCHER, ROOT, WINDOWS
from ..system.shells import quote_command


class Runtime(NamedTuple):
    """A Python version, a TensorFlow version, and the lock file that pins the packages."""

    name: str
    python: str  # major.minor
    tensorflow: str  # major.minor.patch
    lock_file: str  # relative to ROOT


TF1 = Runtime("tf1", "3.7", "1.15.5", "requirements.txt")
COMPAT = Runtime("compat", "3.11", "2.15.1", "requirements-compat.txt")
RUNTIMES = {runtime.name: runtime for runtime in (TF1, COMPAT)}

_REQUIRED_MODULES = """PIL cchardet cpuinfo filelock loky matplotlib mpl_font openpyxl
    pandas pooch psutil regex tomli tqdm""".split()


def is_x86() -> bool:
    """Return whether this machine runs x86-64 builds of TensorFlow."""
    # Windows on Arm has no native TensorFlow, and emulates x86-64.
    return WINDOWS or platform.machine().lower() in ("x86_64", "amd64")


@lru_cache(maxsize=None)
def get_installed_runtime() -> Optional[Runtime]:
    """Return the fully installed runtime, or None. This does not import TensorFlow."""
    tensorflow_spec = find_spec("tensorflow")
    if not tensorflow_spec or not tensorflow_spec.origin:
        return None
    if not all(find_spec(name) for name in _REQUIRED_MODULES):
        return None
    site_packages = Path(tensorflow_spec.origin).parents[1]
    for runtime in RUNTIMES.values():
        if any(site_packages.glob(f"tensorflow*-{runtime.tensorflow}.dist-info")):
            return runtime
    return None


def get_requested_runtime() -> Runtime:
    """Return the runtime in BIRNN_RUNTIME, else the installed one, else this CPU's default."""
    name = os.environ.get("BIRNN_RUNTIME")
    if not name:
        return get_installed_runtime() or (TF1 if is_x86() else COMPAT)
    if name not in RUNTIMES:
        raise UserError(
            f"BIRNN_RUNTIME is {name!r}; it must be tf1 or compat.",
            code="invalid_environment_variable",
            option="BIRNN_RUNTIME",
        )
    return RUNTIMES[name]


def require_runtime() -> Runtime:
    """Return the requested runtime, or exit with status 2 if it is not installed."""
    with handle_errors():
        requested = get_requested_runtime()
        if get_installed_runtime() == requested:
            return requested
        if not platform.python_version().startswith(requested.python + "."):
            raise UserError(
                f"the {requested.name} runtime needs Python {requested.python}, and this is "
                f"{platform.python_version()}.\nUse {LAUNCHER} run NN, which downloads it.",
                code="wrong_python_version",
            )
        lock_file = ROOT / requested.lock_file
        install_command = quote_command(sys.executable, "-m", "pip", "install", "-r", lock_file)
        raise UserError(
            f"this Python lacks TensorFlow {requested.tensorflow} or another required package.\n"
            f"Use {LAUNCHER} run NN, or: {install_command}",
            code="missing_packages",
        )
