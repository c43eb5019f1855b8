"""Running a tutorial in a subprocess, to obtain its transcript and run directory."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple, Sequence

from ..catalogue import TUTORIALS
from ..errors import CommandError, UserError, log_info
from ..run_format import METADATA_FILE
from ..run_format.metadata import load_metadata
from ..system.processes import run_python


class TutorialRun(NamedTuple):
    """A finished run of a tutorial."""

    directory: Path
    transcript: str


def _is_run_directory(directory: Path) -> bool:
    return (directory / METADATA_FILE).exists()


def run_tutorial(tutorial: str, arguments: Sequence[str], parent_directory: Path) -> TutorialRun:
    """Run a tutorial to completion, resuming an earlier run with the same arguments if one exists.

    Args:
        tutorial: The two-digit number.
        arguments: The tutorial's arguments. They determine the run directory's name: "03-quick".
        parent_directory: Where to create the run directory.

    Raises:
        UserError: If the tutorial reports one, such as a dataset that cannot be downloaded.
        CommandError: If the tutorial fails in any other way.
    """
    name = "-".join([tutorial, *(argument.lstrip("-") for argument in arguments)])
    directory = parent_directory / name
    attempt = 1
    # A run without a checkpoint cannot be resumed, and its directory may contain the user's files.
    while _is_run_directory(directory) and load_metadata(directory).step is None:
        attempt += 1
        directory = parent_directory / f"{name}.{attempt}"
    command = [str(TUTORIALS[tutorial]), *arguments, "--out", str(directory)]
    if _is_run_directory(directory):
        command.append("--resume")
    log_info(f"Running {' '.join([tutorial, *arguments])}")
    result = run_python(command)
    if result.returncode == UserError.status:
        raise UserError(result.stderr.rpartition("birnn: ")[2].strip(), code="tutorial_user_error")
    if result.returncode:
        last_line = result.stderr.strip().rpartition("\n")[2]
        raise CommandError(f"exit status {result.returncode}: {last_line}", code="tutorial_failed")
    return TutorialRun(directory, result.stdout)
