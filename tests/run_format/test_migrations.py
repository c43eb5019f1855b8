"""Run directories of released formats keep their predictions. tests/slow resumes them all."""

import json

from common.run_format.metadata import load_metadata
from common.run_format.migrations import FORMAT_VERSION, migrate_options, migrate_spec
from common.run_format.spec_file import load_spec_file
from common.runs.trained_model import TrainedModel
from common.runtime import TF1, require_runtime
from fixture_data import (
    STORED_RUNS,
    assert_same_output,
    extract_stored_runs,
    requires_tf1,
    resume_stored_run,
)
from helpers import assert_error, parse_tsv, read_run_json, run_in_process

import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("no_plots")
ALL_RUNS = [(version, name) for version, runs in STORED_RUNS.items() for name in runs]


@pytest.fixture(scope="module")
def read_only_runs(tmp_path_factory):
    root = tmp_path_factory.mktemp("formats")
    return {version: extract_stored_runs(version, root / str(version)) for version in STORED_RUNS}


@pytest.fixture
def enter_runs(tmp_path, monkeypatch):
    """A function that extracts a format's runs, and makes them the working directory."""

    def enter(version):
        directory = extract_stored_runs(version, tmp_path / "runs")
        monkeypatch.chdir(directory)
        return directory

    return enter


@pytest.mark.parametrize(("version", "name"), ALL_RUNS)
def test_stored_run_keeps_its_predictions(read_only_runs, monkeypatch, version, name):
    monkeypatch.chdir(read_only_runs[version])
    for command, expected in STORED_RUNS[version][name]["answers"].items():
        verb, *arguments = command.split()
        assert_same_output(run_in_process(verb, name, *arguments).stdout, expected)


@pytest.mark.parametrize(("version", "name"), ALL_RUNS)
def test_migrate_spec_leaves_current_format_unchanged(read_only_runs, version, name):
    current = TrainedModel(read_only_runs[version] / name).spec.to_json()
    assert migrate_spec({"format": FORMAT_VERSION, **current}) == current


@pytest.mark.parametrize(
    ("version", "tutorial", "stored", "spec", "expected"),
    [
        (1, "mine", {"raw_pixels": True}, {}, {"standardise": False}),
        (2, "09_seq2seq", {"min_updates": 7}, {}, {"min_epoch_updates": 7}),
        (2, "11_ptb_tuned", {"min_updates": 7}, {}, {"min_updates": 7}),
        (2, "12_forecast", {"max_steps": 9}, {},
         {"latest_steps": 9, "missing": ["none"], "layout": "long"}),
        (2, "13_birnn_text", {}, {}, {"no_crf": True, "min_sentences": 0, "min_count": 1}),
        (3, "13_birnn_text", {"min_sentences": 5}, {}, {"min_sentences": 5, "min_count": 1}),
        (2, "10_birnn_tuned", {"rows_per_step": 3}, {"shape": [28, 28]},
         {"rows_per_step": 1, "pool": 1}),
        (3, "10_birnn_tuned", {"rows_per_step": 3}, {"shape": [28, 28]}, {"rows_per_step": 3}),
    ],
    ids=["raw_pixels", "09_min_updates", "11_min_updates", "12_max_steps", "13_without_crf",
         "13_with_augmentation", "10_without_padding", "10_with_padding"],
)  # fmt: skip
def test_migrate_options_reproduces_run(version, tutorial, stored, spec, expected):
    metadata = {"format": version, "tutorial": tutorial, "options": dict(stored)}
    migrate_options(metadata, spec)
    assert metadata["options"] == expected


@pytest.mark.parametrize(("version", "name"), [(1, "09"), (1, "11"), (2, "12"), (3, "12")])
def test_spec_is_migrated_after_run_json_was_restamped(enter_runs, version, name):
    directory = enter_runs(version) / name
    expected = load_spec_file(directory)
    load_metadata(directory).save(directory)  # as a resume does
    assert read_run_json(directory)["format"] == FORMAT_VERSION
    assert load_spec_file(directory) == expected
    assert TrainedModel(directory).spec.task == expected.migrated["task"]


@requires_tf1
def test_resume_format_2_forecaster_is_refused(enter_runs):
    directory = enter_runs(2) / "12-unfinished"
    before = read_run_json(directory)
    assert_error(resume_stored_run(2, "12-unfinished", status=2).error, "not_resumable")
    assert read_run_json(directory) == before


@requires_tf1
def test_resume_with_changed_split_is_refused(enter_runs):
    directory = enter_runs(1) / "10-series"
    assert_error(resume_stored_run(1, "10-series", status=2).error, "data_changed")
    assert read_run_json(directory)["format"] == 1


def test_resume_accepts_moved_data_and_refuses_changed_data(enter_runs):
    data_file = enter_runs(1) / "line.csv"
    rows = parse_tsv(run_in_process("predict", "run", data_file).stdout)
    np.testing.assert_allclose([float(row[1]) for row in rows], 3 * np.arange(10) + 1, atol=1e-5)
    command = ("07", "--out", "run", "--resume", "--data", data_file)
    if require_runtime() != TF1:
        error = run_in_process(*command, status=2).error
        assert_error(error, "runtime_mismatch", option="BIRNN_RUNTIME")
        return
    assert "coefficient of x: 3\n" in run_in_process(*command).stdout
    data_file.write_text(data_file.read_text().replace("28", "29"))
    assert_error(run_in_process(*command, status=2).error, "data_changed", option="--data")


def test_corrupt_or_newer_run_is_refused(enter_runs):
    directory = enter_runs(1) / "run"

    def get_predict_error():
        return run_in_process("predict", directory, "line.csv", status=2).error

    next(directory.glob("*.data-*")).write_bytes(b"truncated")
    assert_error(get_predict_error(), "corrupt_checkpoint", path=directory)
    (directory / "model.json").write_text("{}")
    assert_error(get_predict_error(), "corrupt_run_file", path=directory / "model.json")
    (directory / "run.json").write_text(json.dumps({**read_run_json(directory), "format": 99}))
    assert_error(get_predict_error(), "unsupported_run_format", path=directory)
