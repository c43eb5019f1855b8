"""Regenerate tutorials/expected/ and the plots in docs/ from full runs.

.venv/bin/python -m common.verification.regenerate [NN ...] [--out DIR]
"""

from __future__ import annotations

import json
import shutil
from pathlib import Path

from .. import plots
from ..arguments import OneLineErrorParser
from ..catalogue import TUTORIALS, get_tutorial_number
from ..errors import handle_errors
from ..run_format.metadata import load_metadata
from ..runs.checkpoints import read_loop_state
from ..system import ROOT
from .transcripts import BANDS_FILE, EXPECTED_DIRECTORY, compute_bands
from .tutorial_runs import TutorialRun, run_tutorial

_SEED_COUNTS = {"00": 5, "01": 5, "08": 5, "10": 5, "14": 2}  # fewer for longer runs
_DEFAULT_SEED_COUNT = 3
_TUTORIALS_WITH_CURVES = ("01", "03")
_PLOTS_TO_COPY = {"00": "gradients.png", "14": "attention.png"}  # the course in docs/ shows them


def _run_all_seeds(tutorial: str, runs_directory: Path) -> list[TutorialRun]:
    runs = [run_tutorial(tutorial, [], runs_directory)]  # no --seed, so that verify can reuse it
    for seed in range(1, _SEED_COUNTS.get(tutorial, _DEFAULT_SEED_COUNT)):
        runs.append(run_tutorial(tutorial, ["--seed", str(seed)], runs_directory))
    return runs


def _write_bands(tutorial: str, runs: list[TutorialRun]) -> None:
    """Update the entry for `tutorial` in BANDS_FILE, which has one line per tutorial."""
    entries = json.loads(BANDS_FILE.read_bytes()) if BANDS_FILE.exists() else {}
    bands = compute_bands([run.transcript for run in runs])
    entries[tutorial] = {"seeds": len(runs), "bands": bands}
    lines = [f"{json.dumps(number)}: {json.dumps(entries[number])}" for number in sorted(entries)]
    BANDS_FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def _plot_learning_curves(tutorial: str, runs: list[TutorialRun]) -> None:
    states = [read_loop_state(run.directory, load_metadata(run.directory).step) for run in runs]
    plots.plot_curves(ROOT / "docs" / f"curves-{tutorial}.png", *(state.curves for state in states))


def main() -> None:
    parser = OneLineErrorParser(description=__doc__)
    parser.add_argument("tutorials", nargs="*", type=get_tutorial_number, metavar="NN")
    parser.add_argument("--out", type=Path, default=Path("runs/expected"), metavar="DIR")
    arguments = parser.parse_args()
    for tutorial in arguments.tutorials or TUTORIALS:
        runs = _run_all_seeds(tutorial, arguments.out)
        (EXPECTED_DIRECTORY / f"{tutorial}.txt").write_text(runs[0].transcript, encoding="utf-8")
        _write_bands(tutorial, runs)
        if tutorial in _TUTORIALS_WITH_CURVES:
            _plot_learning_curves(tutorial, runs)
        if tutorial in _PLOTS_TO_COPY:
            shutil.copy(runs[0].directory / _PLOTS_TO_COPY[tutorial], ROOT / "docs")


if __name__ == "__main__":
    with handle_errors():
        main()
