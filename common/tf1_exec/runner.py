"""Running a program as `__main__`, as if `python FILE.py` or `python -m MODULE` had started it."""

from __future__ import annotations

import builtins
import io
import os
import random
import runpy
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from ..errors import UserError, handle_errors
from . import ExecOptions
from .detection import has_python_2_file
from .imports import ProgramLoader, install_import_hooks
from .mnist import install_cache_handler
from .tracebacks import print_exception_with_diagnosis


def run_program(options: ExecOptions) -> None:
    """Run the program in sys.argv, and propagate its exceptions. See `build_command`."""
    if options.seed is not None:
        import numpy as np

        random.seed(options.seed)
        np.random.seed(options.seed)
    if isinstance(sys.stdout, io.TextIOWrapper):  # Python 2 printed Chinese in any locale
        sys.stdout.reconfigure(errors="backslashreplace")
    sys.excepthook = print_exception_with_diagnosis
    install_cache_handler()
    install_import_hooks(options.seed)

    if options.capture_directory is None:
        _run_main(options)
    else:
        import_module("tensorflow")  # through the import hooks, which set it up
        from .capture.lifetime import capture_program

        with capture_program(Path(options.capture_directory)):
            _run_main(options)


def _run_main(options: ExecOptions) -> None:
    program = sys.argv[0]
    directory = os.getcwd() if options.is_module else os.path.dirname(os.path.realpath(program))
    # Python has put the directory of bootstrap.py first, unless PYTHONSAFEPATH is set.
    if Path(sys.path[0]).resolve() == Path(__file__).resolve().parent:
        sys.path[0] = directory
    if options.is_module:
        _run_module(program, options.is_python_2)
    else:
        ProgramLoader.is_python_2 = options.is_python_2 or has_python_2_file(program)
        _run_as_main(program)


def _run_as_main(path: str, **module_attributes: Any) -> None:
    loader = ProgramLoader("__main__", path)
    main_module = sys.modules["__main__"] = ModuleType("__main__")
    vars(main_module).update(
        __file__=path, __loader__=loader, __cached__=None, __builtins__=builtins
    )
    vars(main_module).update(module_attributes)
    loader.exec_module(main_module)


def _run_module(name: str, is_python_2: bool) -> None:
    ProgramLoader.is_python_2 = is_python_2 or any(
        has_python_2_file(str(path), directory)
        for directory in _get_program_roots()
        for path in _find_module_files(name, directory)
    )
    sys.argv[0] = "-m"  # as in Python, while it imports the parent packages
    spec = _find_main_spec(name)
    if isinstance(spec.loader, ProgramLoader):
        sys.argv[0] = spec.loader.path
        _run_as_main(spec.loader.path, __spec__=spec, __package__=spec.parent)
    else:  # a library's module, which is not translated
        runpy.run_module(spec.name, run_name="__main__", alter_sys=True)


def _get_program_roots() -> list[Path]:
    """Return the working directory and the entries of PYTHONPATH."""
    entries = ["", *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    return [Path(entry).resolve() for entry in dict.fromkeys(entries)]


def _find_module_files(name: str, directory: Path) -> list[Path]:
    """Return the files under `directory` that running module `name` executes. It imports none."""
    components = [*name.split("."), "__main__"]
    stems = [directory.joinpath(*components[: depth + 1]) for depth in range(len(components))]
    paths = [path for stem in stems for path in (Path(f"{stem}.py"), stem / "__init__.py")]
    return [path for path in paths if path.is_file()]


def _find_main_spec(name: str) -> ModuleSpec:
    """Import the parent packages of `name`. Return its spec, or for a package that of __main__."""
    spec = None
    for component in (*name.split("."), "__main__"):
        module_name = f"{spec.name}.{component}" if spec else component
        is_parent_package = not spec or spec.submodule_search_locations is not None
        if spec and spec.name == name and not is_parent_package:
            break
        spec = find_spec(module_name) if component and is_parent_package else None
        if not spec:
            with handle_errors():
                raise UserError(
                    f"-m {name}: there is no module named {module_name!r}.\nPass a dotted name "
                    "without .py, in the directory that contains its top-level package.",
                    code="module_not_found",
                    option="-m",
                )
    assert spec
    return spec
