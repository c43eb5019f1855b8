"""Atomic file writes, and the JSON files of a run directory."""

from __future__ import annotations

import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..errors import UserError

PARTIAL_SUFFIX = ".partial"  # marks a file that is still being written
_REPLACE_ATTEMPTS = 40
_RETRY_INTERVAL_SECONDS = 0.05


def write_atomically(path: Path, content: bytes) -> None:
    """Write `content` to `path`. After a crash, `path` has either its old content or the new."""
    partial_path = path.with_name(path.name + PARTIAL_SUFFIX)
    with partial_path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    for _ in range(_REPLACE_ATTEMPTS):
        with suppress(PermissionError):  # raised on Windows while another process has `path` open
            os.replace(partial_path, path)
            return
        time.sleep(_RETRY_INTERVAL_SECONDS)
    os.replace(partial_path, path)


def write_json(path: Path, value: Any) -> None:
    """Atomically write `value` to `path` as UTF-8 JSON."""
    text = json.dumps(value, indent=1, ensure_ascii=False) + "\n"
    write_atomically(path, text.encode("utf-8", "backslashreplace"))


def read_json(path: Path) -> Any:
    """Parse the JSON file `path` of a run directory. Invalid JSON is a UserError."""
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise UserError(
            f"{path} is corrupt ({error}). Copy the run directory again.",
            code="corrupt_run_file",
            path=path,
        ) from None
