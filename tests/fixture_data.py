"""The stored run directories of released formats, and small settings for each tutorial."""

import json
import shutil
import tarfile

from common.run_format.migrations import FORMAT_VERSION
from common.runtime import TF1, require_runtime
from common.system import ROOT
from helpers import run_in_process

import pytest

FIXTURES = ROOT / "tests" / "fixtures"
DATA = FIXTURES / "format-3"
# By format and run name: its data file, its transcript if uninterrupted, and commands' outputs.
STORED_RUNS = {
    version: json.loads((FIXTURES / f"format-{version}" / "answers.json").read_bytes())
    for version in range(1, FORMAT_VERSION)
}
requires_tf1 = pytest.mark.skipif(require_runtime() != TF1, reason="the runs were trained on tf1")

_LANGUAGE = "--num-steps 3 --batch-size 8 --epochs 2"
_SEQ2SEQ = (
    "--rnn-size 24 --rnn-num-layers 1 --embedding-size 8 --learning-rate 0.03 --batch-size 32 "
    "--epochs 2 --min-epoch-updates 50"
)
_SMALL_SETTINGS = {
    "00": (None, "--steps 3 --tries 1 --updates 2"),
    "01": ("series.npz", "--n-hidden 4 --max-samples 6000"),
    "02": ("story.txt", f"{_LANGUAGE} --lstm-size 12"),
    "03": ("story.txt", f"{_LANGUAGE} --hidden-size 12 --init-scale 0.5"),
    "04": (None, "--rnn-size 4 --encoder-embedding-size 4"),
    "05": (None, ""),
    "06": (None, ""),
    "07": ("houses.csv", "--target price"),
    "08": ("houses.csv", "--target size --epochs 2 --learning-rate 0.3"),
    "09": ("numbers.tsv", _SEQ2SEQ),
    "10": ("series.npz", "--n-hidden 4 --max-samples 1500 --batch-size 16"),
    "11": ("story.txt", f"{_LANGUAGE} --hidden-size 12 --learning-rate 0.05"),
    "12": ("sales.csv", "--target sales --lstm-size 4 --epochs 2 --min-epoch-updates 10"),
    "13": (
        "names.bio",
        "--n-hidden 4 --embedding-size 4 --pair-rows 31 --learning-rate 0.05 --batch-size 16 "
        "--epochs 2 --min-epoch-updates 25 --min-sentences 100",
    ),
    "14": ("numbers.tsv", _SEQ2SEQ),
}


def get_small_options(number):
    """Return arguments with which tutorial `number` learns a fixture file in a few seconds."""
    data_file, options = _SMALL_SETTINGS[number]
    data_options = ["--data", DATA / data_file] if data_file else []
    return [*data_options, *options.split(), "--threads", 1]


def extract_stored_runs(version, destination):
    """Copy the run directories of format `version` and their data files to `destination`."""
    shutil.copytree(FIXTURES / f"format-{version}", destination)
    with tarfile.open(destination / "runs.tar.xz") as archive:
        archive.extractall(destination)
    return destination


def resume_stored_run(version, name, status=0):
    """Resume the extracted run `name` in the working directory."""
    data_file = STORED_RUNS[version][name]["data"]
    options = ["--out", name, "--resume", "--checkpoint-seconds", 30]
    data_options = ["--data", data_file] if data_file else []
    return run_in_process(name[:2], *options, *data_options, status=status)


def assert_same_output(actual, expected):
    """Compare word by word. Numbers may differ in their last digits on another CPU."""
    assert len(actual.split()) == len(expected.split())
    for actual_word, expected_word in zip(actual.split(), expected.split()):
        if actual_word != expected_word:
            expected_value = float(expected_word.rstrip("%"))
            assert float(actual_word.rstrip("%")) == pytest.approx(expected_value, 2e-3)
