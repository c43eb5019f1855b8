"""Exporting the runs of format 1, and a trained run that PyTorch cannot represent."""

import json
import tarfile

from common.system import ROOT
from common.tf1 import tf
from helpers import assert_error, parse_tsv, run_in_process, write_edited_copy

import numpy as np
import pytest

FORMAT_1 = ROOT / "tests" / "fixtures" / "format-1"


@pytest.fixture(scope="module")
def format_1_runs(tmp_path_factory):
    directory = tmp_path_factory.mktemp("format-1")
    with tarfile.open(FORMAT_1 / "runs.tar.xz") as archive:
        archive.extractall(directory)
    return directory


def export_run(run, format, target, status=0):
    return run_in_process("export", run, "--format", format, "--to", target, status=status)


def test_savedmodel_of_format_1_run_matches_stored_predictions(format_1_runs, tmp_path):
    export_run(format_1_runs / "10-series", "savedmodel", tmp_path / "model")
    info = json.loads((tmp_path / "model" / "assets.extra" / "model.json").read_text())
    x = (np.load(FORMAT_1 / "series.npz")["x"] - info["offset"]) / info["scale"]
    with tf.Graph().as_default(), tf.Session() as session:
        tf.saved_model.loader.load(session, ["serve"], str(tmp_path / "model"))
        probabilities = session.run("probabilities:0", {"x:0": x})
    stored = json.loads((FORMAT_1 / "answers.json").read_text())["10-series"]["answers"]
    _, expected_labels, expected_probabilities = zip(*parse_tsv(stored["predict series.npz"]))
    assert tuple(info["labels"][index] for index in probabilities.argmax(axis=1)) == expected_labels
    np.testing.assert_allclose(
        probabilities.max(axis=1), np.array(expected_probabilities, float), atol=1e-4
    )


@pytest.mark.parametrize(("name", "layer_count"), [("01", 1), ("03", 2), ("10", 1), ("11", 1)])
def test_pytorch_export_of_format_1_run_keeps_spec(format_1_runs, name, layer_count, tmp_path):
    export_run(format_1_runs / name, "torch", tmp_path / "a.npz")
    info = json.loads(np.load(tmp_path / "a.npz")["birnn"].item())
    stored = json.loads((format_1_runs / name / "model.json").read_text())
    assert info["lstms"]["lstm"]["num_layers"] == layer_count
    assert {key: info[key] for key in stored} == stored


def test_pytorch_export_rejects_seq2seq_run(format_1_runs, tmp_path):
    result = export_run(format_1_runs / "09", "torch", tmp_path / "a.npz", status=2)
    assert_error(result.error, "unsupported_task", option="--format")


def test_pytorch_export_rejects_gru_run(tmp_path, no_plots):
    script = write_edited_copy(tmp_path, "10", "BasicLSTMCell", "GRUCell")
    options = ("--data", FORMAT_1 / "series.npz", "--max-samples", 300, "--n-hidden", 4)
    run_in_process(script, *options, "--threads", 1, "--out", tmp_path / "run")
    result = export_run(tmp_path / "run", "torch", tmp_path / "a.npz", status=2)
    assert_error(result.error, "unsupported_gru", option="--format")
