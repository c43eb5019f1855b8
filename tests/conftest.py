import gc
import json
import shutil
from itertools import count
from types import SimpleNamespace
from unittest.mock import MagicMock

from common.options import TargetOptions
from common.tasks import classify
from common.tf1 import tf
from helpers import parse_tsv, run_in_process, run_tutorial

import pytest
from filelock import FileLock

gc.set_threshold(50_000)  # building a graph allocates many objects, and little garbage


@pytest.fixture(scope="session")
def shared_directory(tmp_path_factory, worker_id):
    """A temporary directory that all pytest-xdist workers share."""
    worker_directory = tmp_path_factory.getbasetemp()
    return worker_directory if worker_id == "master" else worker_directory.parent


@pytest.fixture(scope="session")
def quick_run(shared_directory):
    """A function that returns a tutorial's cached --quick run. Tests must not modify the run."""

    def get_quick_run(number):
        directory = shared_directory / f"{number}-quick"
        output_file = directory.with_suffix(".json")
        with FileLock(directory.with_suffix(".lock")):
            if not output_file.exists():
                shutil.rmtree(directory, ignore_errors=True)  # left by a failed attempt
                result = run_tutorial(number, "--quick", "--out", directory, cwd=shared_directory)
                output = {"stdout": result.stdout, "stderr": result.stderr}
                output_file.write_text(json.dumps(output))
        return SimpleNamespace(directory=directory, **json.loads(output_file.read_text()))

    return get_quick_run


@pytest.fixture(scope="session")
def mnist():
    return classify.load(TargetOptions())


@pytest.fixture
def no_plots(monkeypatch):
    """Skip rendering, which takes longer than training a small model."""
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", MagicMock())
    for name in (
        "learning_curve",
        "heatmaps",
        "plot_confusion_matrix",
        "plot_misclassified",
        "plot_coefficient_path",
    ):
        monkeypatch.setattr(f"common.plots.{name}", MagicMock())


@pytest.fixture
def graph():
    """A new default graph."""
    with tf.Graph().as_default() as new_graph:
        yield new_graph


@pytest.fixture
def train_tutorial(tmp_path):
    """A function that trains a tutorial on a path. Its result has `directory` and `predict`."""
    directories = (tmp_path / f"run-{index}" for index in count())

    def train(number, data, *options, status=0):
        directory = next(directories)
        result = run_in_process(number, "--data", data, *options, "--out", directory, status=status)
        result.directory = directory
        result.predict = lambda *inputs, status=0: parse_tsv(
            run_in_process("predict", directory, *inputs, status=status).stdout
        )
        return result

    return train
