"""Each tutorial runs once, with small settings and without a download."""

from common.catalogue import MINIMAL_SCRIPTS, TUTORIALS
from fixture_data import get_small_options
from helpers import parse_metrics, read_run_json, run_in_process
from minimal_scripts import run_minimal_script

import pytest

# For a tutorial that trains no model: a line that it must print.
EXPECTED_LINES = {
    "00": "backward by hand equals tf.gradients: True",
    "04": "steps with an output: [20, 13]",
    "05": "y = tf.identity(x), five runs: 1 2 3 4 5",
    "06": "equals the convolution's input gradient: True",
}
# For the others: the label of a metric, and its open interval. The baseline lies outside it.
METRIC_BOUNDS = {
    "01": ("Testing Accurancy", 0.8, 1.01),
    "02": ("valid perplexity, state carried", 1, 10),
    "03": ("Test Perplexity", 1, 10),
    "07": ("test RMSE", 0, 10),
    "08": ("Accuracy", 0.8, 1.01),
    "09": ("test word error", -1, 80),
    "10": ("test accuracy", 0.8, 1.01),
    "11": ("Test Perplexity", 1, 10),
    "12": ("test RMSE", 0, 8),
    "13": ("test F1", 0.8, 1.01),
    "14": ("test word error", -1, 80),
}
# For a minimal script: the labels of its metric and of its baseline's.
MINIMAL_LABELS = {
    "language_model": ("valid perplexity", "valid perplexity of the unigram baseline"),
    "seq2seq": (
        "valid word accuracy of the model",
        "valid word accuracy of the letter-by-letter baseline",
    ),
    "forecast": ("valid RMSE of the LSTM", "valid RMSE of the naive forecast"),
    "bilstm_crf": ("valid word F1 of the model", "valid word F1 of the most frequent tags"),
}


@pytest.mark.parametrize("number", TUTORIALS, ids=[path.stem for path in TUTORIALS.values()])
def test_tutorial_gives_expected_result(tmp_path, monkeypatch, number):
    cache, directory = tmp_path / "cache", tmp_path / "run"
    monkeypatch.setenv("BIRNN_DATA_DIR", str(cache))

    stdout = run_in_process(number, *get_small_options(number), "--out", directory).stdout

    if number in EXPECTED_LINES:
        assert EXPECTED_LINES[number] in stdout.splitlines()
    else:
        label, minimum, maximum = METRIC_BOUNDS[number]
        metrics = parse_metrics(stdout.replace("Accurancy:", "Accurancy: "))
        assert minimum < float(metrics[label].rstrip("%")) < maximum
    metadata = read_run_json(directory)
    assert metadata["finished"]
    assert metadata["unusable"] is None  # birnn predict reproduces the script's predictions
    assert not cache.exists()


@pytest.mark.parametrize("name", [path.stem for path in MINIMAL_SCRIPTS.values()])
def test_minimal_script_beats_baseline(tmp_path, monkeypatch, name):
    monkeypatch.setenv("BIRNN_DATA_DIR", str(tmp_path / "cache"))
    metrics = parse_metrics(run_minimal_script(name).stdout)
    model, baseline = (float(metrics[label].rstrip("%")) for label in MINIMAL_LABELS[name])
    assert model < baseline if name in ("language_model", "forecast") else model > baseline
    assert not (tmp_path / "cache").exists()
