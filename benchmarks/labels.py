"""Compare tutorial 13 with CRFsuite or TF-IDF, on birnn's own splits of each dataset.

    .venv/bin/python benchmarks/labels.py [DATA ...]

Without DATA it uses the built-in dataset. A table's classes must be in a column named label.
"""

from __future__ import annotations

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from common.tasks import tag

from processes import (
    BENCHMARKS_DIRECTORY,
    install_peer_environment,
    print_header,
    print_row,
    time_birnn,
)

MAX_LENGTH = 200  # tutorial 13's default


def evaluate_peer(
    dataset: tag.TaggingDataset, python: Path, directory: Path
) -> tuple[float, float]:
    """Return the test score of the peer's best trial on validation, and the seconds per trial."""
    splits = {"train": dataset.train, "valid": dataset.valid, "test": dataset.test}
    examples = {
        name: [(example.tokens, example.tags) for example in split]
        for name, split in splits.items()
    }
    settings = {"is_classification": dataset.spec.reads == "sentences", "unit": dataset.spec.unit}
    path = directory / "splits.json"
    path.write_text(json.dumps({**settings, **examples}))
    script = BENCHMARKS_DIRECTORY / "labellers.py"
    result = json.loads(subprocess.check_output([python, script, path]))
    best = max(
        result["trials"], key=lambda trial: dataset.compute_score(dataset.valid, trial["valid"])
    )
    return dataset.compute_score(dataset.test, best["test"]), result["seconds"]


def compare_with_peer(path: str | None, python: Path, directory: Path) -> None:
    """Print one row for the dataset at `path`, or for the built-in one if it is None."""
    dataset = tag.load(tag.LayoutOptions(data=path), MAX_LENGTH)
    timing = time_birnn(
        "run", "13", *(["--data", path] if path else []), "--out", directory / "run"
    )
    metrics = dict(line.rsplit(": ", 1) for line in timing.lines if line.startswith("test "))
    label = f"test {dataset.score_name}"
    peer_score, peer_seconds = evaluate_peer(dataset, python, directory)
    print_row(
        Path(path).name if path else "HKCanCor",
        f"{dataset.score_name} {metrics[label]}",
        f"{peer_score:.4f}",
        metrics.get(f"{label} of a dictionary", ""),
        f"{timing.seconds:.0f}",
        f"{peer_seconds:.0f}",
    )


def main() -> None:
    python = install_peer_environment("labellers")
    print_header("data", "test score", "the peer's", "a dictionary's", "seconds", "the peer's")
    paths: list[str | None] = list(sys.argv[1:])
    for path in paths or [None]:
        with TemporaryDirectory() as directory:
            compare_with_peer(path, python, Path(directory))


if __name__ == "__main__":
    main()
