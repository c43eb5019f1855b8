"""Locating a runtime's virtual environment, and rebuilding it when it is missing or stale.

The launcher deletes only files that it created.
"""

from __future__ import annotations

import hashlib
import os
import shutil
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Iterator

from ..errors import UserError, log_info
from ..runtime import TF1, Runtime
from ..system import ROOT, WINDOWS
from .installation import INSTALLED_ENTRIES, Installation, get_venv_python

# Marks a directory as created by the launcher. The file is empty until the installation completes.
_MARKER_FILE = "birnn-stamp"


def _get_default_directory(runtime: Runtime) -> Path:
    """Return a path in the checkout, or in the user's cache: an installed copy may be read-only."""
    if (ROOT / "pyproject.toml").exists():
        return ROOT / (".venv" if runtime == TF1 else f".venv-{runtime.name}")
    cache = os.environ.get("LOCALAPPDATA" if WINDOWS else "XDG_CACHE_HOME")
    return Path(cache or Path.home() / ".cache").absolute() / "birnn" / f"venv-{runtime.name}"


def _compute_marker_content(runtime: Runtime, venv_directory: Path) -> bytes:
    lock_hash = hashlib.sha256((ROOT / runtime.lock_file).read_bytes()).hexdigest()
    return os.fsencode(f"{lock_hash} {venv_directory}")  # a venv is not relocatable


def _is_up_to_date(runtime: Runtime, venv_directory: Path) -> bool:
    marker_file = venv_directory / _MARKER_FILE
    return (
        os.path.exists(get_venv_python(venv_directory))
        and marker_file.exists()
        and marker_file.read_bytes() == _compute_marker_content(runtime, venv_directory)
    )


def _is_available(directory: Path) -> bool:
    """Return whether `directory` is absent, is empty, or was created by the launcher."""
    if not os.path.lexists(directory):
        return True
    # A symlink, or a junction on Windows, may point to the environment of another checkout.
    if not directory.is_dir() or directory.resolve() != directory.parent.resolve() / directory.name:
        return False
    names = os.listdir(directory)
    return not names or _MARKER_FILE in names


def _choose_venv_directory(runtime: Runtime) -> Path:
    """Return the default directory, with "-birnn" appended while that path belongs to the user."""
    default = _get_default_directory(runtime)
    for candidate in (default, *default.parent.glob(f"{default.name}-birnn*")):
        if _is_up_to_date(runtime, candidate):
            return candidate
    candidate = default
    while not _is_available(candidate):
        candidate = candidate.with_name(candidate.name + "-birnn")
    return candidate


@contextmanager
def _acquire_file_lock(path: str) -> Iterator[None]:
    """Block until `path` is locked exclusively. The OS releases it even if the process dies."""
    with open(path, "a") as lock_file:
        if sys.platform == "win32":
            import msvcrt

            while True:
                with suppress(OSError):  # each attempt times out after ten seconds
                    msvcrt.locking(lock_file.fileno(), msvcrt.LK_LOCK, 1)
                    break
        else:
            import fcntl

            fcntl.flock(lock_file, fcntl.LOCK_EX)
        yield


def _remove_path(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    elif os.path.lexists(path):
        path.unlink()


def _build_environment(runtime: Runtime, venv_directory: Path) -> None:
    installation = Installation(runtime, venv_directory)
    default_directory = _get_default_directory(runtime)
    marker_file = venv_directory / _MARKER_FILE
    if venv_directory != default_directory:
        log_info(f"birnn did not create {default_directory}, and does not modify it.")
    log_info(f"Setting up the {runtime.name} runtime in {venv_directory}. This happens once.")
    venv_directory.mkdir(exist_ok=True)
    marker_file.write_bytes(b"")
    for name in INSTALLED_ENTRIES:
        _remove_path(venv_directory / name)
    installation.run()
    marker_file.write_bytes(_compute_marker_content(runtime, venv_directory))


def ensure_environment(runtime: Runtime) -> Path:
    """Build the environment of `runtime` unless it is up to date, and return its interpreter."""
    venv_directory = _choose_venv_directory(runtime)
    current_prefix = Path(sys.prefix).resolve()
    # An interpreter cannot rebuild the environment that it runs from.
    if venv_directory.resolve() in (current_prefix, current_prefix.parent):
        raise UserError(
            f"{venv_directory} is corrupt or out of date.\n"
            "Delete it, and start birnn with a Python from outside it.",
            code="environment_in_use",
            path=venv_directory,
        )
    if not _is_up_to_date(runtime, venv_directory):
        venv_directory.parent.mkdir(parents=True, exist_ok=True)
        with _acquire_file_lock(f"{venv_directory}.lock"):
            if not _is_up_to_date(runtime, venv_directory):  # another process may have built it
                _build_environment(runtime, venv_directory)
    return get_venv_python(venv_directory)
