"""run.json: a run's options, progress and results."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ..errors import UserError
from ..system.storage import read_json, write_json
from . import METADATA_FILE, SPEC_FILE
from .migrations import FORMAT_VERSION, migrate_options


@dataclass
class RunMetadata:
    """The content of run.json. The field names are its keys."""

    format: int
    tutorial: str
    runtime: str
    versions: dict[str, str]
    options: dict[str, Any]
    data_sha256: str | None = None
    step: int | None = None  # of the checkpoint that training resumes from
    best_step: int | None = None  # of the checkpoint with the lowest validation error
    best_score: float | None = None
    finished: bool = False
    results: dict[str, float] = field(default_factory=dict)
    unusable: str | None = None  # the reason why commands refuse the model, if they do
    unusable_code: str | None = None  # the error code of that reason

    @property
    def model_step(self) -> int | None:
        """The step of the checkpoint that inference uses."""
        return self.best_step or self.step

    def save(self, directory: Path, **changes: Any) -> None:
        """Write run.json with `changes`, then apply them. A failed write changes neither."""
        changes["format"] = FORMAT_VERSION
        write_json(directory / METADATA_FILE, {**asdict(self), **changes})
        vars(self).update(changes)


def load_metadata(directory: Path) -> RunMetadata:
    """Read the run.json in `directory`, and migrate its options to the current format."""
    path = directory / METADATA_FILE
    if not path.is_file():
        raise UserError(
            f"{directory} is not a run directory: it has no {METADATA_FILE}. Check the path.",
            code="not_a_run",
            path=directory,
        )
    stored = read_json(path)
    try:
        if stored["format"] > FORMAT_VERSION:
            raise UserError(
                f"{directory} has format {stored['format']}, and this release reads up to "
                f"{FORMAT_VERSION}. Update birnn to open it.",
                code="unsupported_run_format",
                path=directory,
            )
        if stored["format"] < FORMAT_VERSION:
            has_spec = stored.get("step") is not None
            migrate_options(stored, read_json(directory / SPEC_FILE) if has_spec else {})
        return RunMetadata(**stored)
    except (TypeError, KeyError):
        raise UserError(
            f"{path} was not written by birnn. Check the path.", code="not_a_run", path=path
        ) from None
