"""A run directory: creating and locking it, and committing progress to it."""

from __future__ import annotations

import platform
import time
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any, Iterator

import numpy as np

from ..errors import UserError
from ..options import CommonOptions
from ..run_format import GRAPH_FILE, METADATA_FILE, SPEC_FILE, TRANSCRIPT_FILE
from ..run_format.metadata import RunMetadata, load_metadata
from ..run_format.migrations import FORMAT_VERSION
from ..runtime import require_runtime
from ..system.shells import format_birnn_command
from ..system.storage import PARTIAL_SUFFIX, write_atomically
from .events import list_event_files
from .transcript import Transcript

_LOCK_FILE = ".lock"


class RunDirectory:
    """A locked run directory, with the metadata and the transcript that are written to it."""

    def __init__(self, path: Path, options: CommonOptions, metadata: RunMetadata) -> None:
        self.path = path
        self.options = options
        self.metadata = metadata
        self.transcript = Transcript(self._read_stored_transcript())

    def commit(self, **changes: Any) -> None:
        """Write the transcript so far, then run.json with `changes` and the current options."""
        content = self.transcript.get_text().encode("utf-8", "backslashreplace")
        write_atomically(self.path / TRANSCRIPT_FILE, content)
        self.metadata.save(self.path, options=self.options.to_dict(), **changes)

    def format_resume_hint(self) -> str:
        """Return the command that resumes this run, or "" if its script trains nothing."""
        if not hasattr(self.options, "resume"):
            return ""
        script = self.options.script.resolve()
        command = format_birnn_command("run", script, "--out", self.path.resolve(), "--resume")
        return f"To resume:\n  {command}"

    def _read_stored_transcript(self) -> str | None:
        """Return None if the run has no checkpoint to resume from."""
        if self.metadata.step is None:
            return None
        path = self.path / TRANSCRIPT_FILE
        return path.read_text("utf-8", "replace") if path.exists() else ""


@contextmanager
def open_run_directory(options: CommonOptions) -> Iterator[RunDirectory]:
    """Lock `options.out`, or a new directory under runs/, for the duration of the block.

    If a new run fails on its input before the first checkpoint, its files are removed, so that
    the corrected command can use the same --out.
    """
    is_new_directory = not options.out or not Path(options.out).exists()
    path = Path(options.out) if options.out else _create_unique_directory(options.script.stem)
    path.mkdir(parents=True, exist_ok=True)
    new_metadata = None
    try:
        with _lock_directory(path):
            if not getattr(options, "resume", False):
                new_metadata = _create_metadata(path, options)
            yield RunDirectory(path, options, new_metadata or _load_resumable_metadata(path))
    except (UserError, MemoryError):
        if new_metadata and new_metadata.step is None:
            _remove_run_files(path, remove_directory=is_new_directory)
        raise


def _create_unique_directory(tutorial: str) -> Path:
    """Create runs/TUTORIAL-TIMESTAMP. A suffix separates runs that start in the same second."""
    name = f"{tutorial}-{time.strftime('%Y%m%d-%H%M%S')}"
    for attempt in count(1):
        path = Path("runs", name if attempt == 1 else f"{name}-{attempt}")
        with suppress(FileExistsError):
            path.mkdir(parents=True)
            break
    return path


def _require_empty(path: Path) -> None:
    """Allow only the files that a run leaves if it is killed before it writes run.json."""
    names = {entry.name for entry in path.iterdir()}
    if names - {_LOCK_FILE, METADATA_FILE + PARTIAL_SUFFIX}:
        raise UserError(
            f"{path} is not empty. Give --out a new directory, or add --resume to resume a run.",
            code="directory_not_empty",
            path=path,
            option="--out",
        )


@contextmanager
def _lock_directory(path: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout

    if not (path / METADATA_FILE).exists():
        _require_empty(path)  # before the lock file is added to an unrelated directory
    try:
        lock = FileLock(str(path / _LOCK_FILE)).acquire(timeout=0)
    except Timeout:
        raise UserError(
            f"{path} is in use by another run. Wait for it, or stop it.",
            code="directory_locked",
            path=path,
        ) from None
    with lock:
        yield


def _create_metadata(path: Path, options: CommonOptions) -> RunMetadata:
    _require_empty(path)
    runtime = require_runtime()
    versions = {
        "python": platform.python_version(),
        "tensorflow": runtime.tensorflow,
        "numpy": np.__version__,
    }
    tutorial = options.script.stem
    metadata = RunMetadata(FORMAT_VERSION, tutorial, runtime.name, versions, options.to_dict())
    metadata.save(path)
    return metadata


def _load_resumable_metadata(path: Path) -> RunMetadata:
    metadata = load_metadata(path)
    if metadata.runtime != require_runtime().name:
        raise UserError(
            f"{path} was trained on the {metadata.runtime} runtime. "
            f"Resume it with BIRNN_RUNTIME={metadata.runtime}.",
            code="runtime_mismatch",
            path=path,
            option="BIRNN_RUNTIME",
        )
    return metadata


def _remove_run_files(path: Path, remove_directory: bool) -> None:
    """Remove the files that a run writes before its first checkpoint, and no others."""
    names = [METADATA_FILE, SPEC_FILE, GRAPH_FILE]
    names += [name + PARTIAL_SUFFIX for name in names]
    for file in [*(path / name for name in [*names, _LOCK_FILE]), *list_event_files(path)]:
        with suppress(OSError):
            file.unlink()
    if remove_directory:
        with suppress(OSError):  # the script may have written files of its own
            path.rmdir()
