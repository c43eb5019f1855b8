"""model.json: the decisions that a task made when it read the training data."""

from __future__ import annotations

from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator, NamedTuple

from ..errors import UserError
from ..system.storage import read_json, write_json
from . import SPEC_FILE
from .migrations import FORMAT_VERSION, migrate_spec


class SpecFile(NamedTuple):
    """The content of model.json, in two forms."""

    stored: dict[str, Any]  # as written; the data fingerprint hashes this
    migrated: dict[str, Any]  # in the current format; tasks read this


@contextmanager
def handle_invalid_spec(directory: Path) -> Iterator[None]:
    """Report a missing key or a wrong type in the block as a corrupt model.json."""
    try:
        yield
    except (AttributeError, KeyError, TypeError):
        path = directory / SPEC_FILE
        raise UserError(
            f"{path} is corrupt. Copy it again.", code="corrupt_run_file", path=path
        ) from None


def load_spec_file(directory: Path) -> SpecFile:
    """Read the model.json in `directory`."""
    stored = read_json(directory / SPEC_FILE)
    with handle_invalid_spec(directory):
        return SpecFile(stored, migrate_spec(stored))


def save_spec_file(directory: Path, spec: dict[str, Any]) -> None:
    """Write `spec`, the result of `Spec.to_json`, to `directory` with the format version."""
    write_json(directory / SPEC_FILE, {"format": FORMAT_VERSION, **spec})
