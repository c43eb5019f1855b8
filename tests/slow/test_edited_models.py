"""Tutorials with an edited recurrent model still train, resume, predict and check themselves."""

import re

from common import plots
from common.catalogue import TUTORIALS
from edited_scripts import (
    MISMATCH,
    SERIES,
    STORY,
    TINY_OPTIONS,
    assert_fault,
    comment_out,
    run_edited,
)
from fixture_data import DATA
from helpers import (
    assert_error,
    load_variables,
    parse_metrics,
    parse_tsv,
    read_run_json,
    run_in_process,
)

import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("no_plots")

RNN_TUTORIALS = ["01", "02", "03", "09", "10", "11", "12", "13", "14"]
CELL_02, CELL_03 = "BasicLSTMCell(lstm_size)", "BasicLSTMCell(size, forget_bias=0.0)"
MIXED_STACK = "MultiRNNCell([tf.contrib.rnn.GRUCell(9), tf.contrib.rnn.LSTMCell(lstm_size)])"
OUTPUT_03 = "output = tf.stack(outputs, axis=1)"


@pytest.mark.parametrize(
    ("number", "extra_options"),
    [
        *(pytest.param(number, [], id=number) for number in RNN_TUTORIALS),
        pytest.param("12", ["--data", DATA / "shops.csv"], id="12_many_series"),
        pytest.param("13", ["--no-crf", "--forward-only"], id="13_forward_only"),
    ],
)
def test_tutorial_trains_with_gru_cell(tmp_path, number, extra_options):
    source = TUTORIALS[number].read_text("utf-8")
    # Replace each cell's class, and keep its first argument: the number of units.
    calls = set(re.findall(r"(\.(?:Basic)?LSTMCell\(([\w.]+).*?\))", source))
    edits = [(call, f".GRUCell({size})") for call, size in calls]
    result = run_edited(tmp_path, number, *edits, options=[*TINY_OPTIONS[number], *extra_options])

    names = " ".join(load_variables(result.directory))
    assert "gru_cell" in names
    assert "lstm_cell" not in names
    metadata = read_run_json(result.directory)
    assert metadata["finished"]
    assert metadata["unusable"] is None  # birnn predict reproduces the script's predictions


@pytest.mark.parametrize(
    ("number", "edit", "variable_name"),
    [
        pytest.param("02", (CELL_02, MIXED_STACK), "cell_1", id="02_mixed_stack"),
        pytest.param("03", (CELL_03, "BasicRNNCell(size)"), "basic_rnn_cell", id="03_plain_rnn"),
        pytest.param(
            "03",
            (OUTPUT_03, "output = tf.layers.dense(tf.stack(outputs, 1), size, tf.tanh)"),
            "dense",
            id="03_dense_layer",
        ),
        pytest.param(
            "03",
            ("GradientDescentOptimizer(learning_rate)", "AdamOptimizer(learning_rate / 100)"),
            "Adam",
            id="03_adam",
        ),
        pytest.param("11", (CELL_03, "GRUCell(size)"), "gru_cell", id="11_gru"),
    ],
)
def test_edited_language_model_resumes_samples_and_scores(tmp_path, number, edit, variable_name):
    result = run_edited(tmp_path, number, edit)
    directory = result.directory
    assert any(variable_name in name for name in load_variables(directory))
    plots.heatmaps.assert_not_called()  # 02 plots the gates only of a BasicLSTMCell
    assert run_in_process(result.script, "--out", directory, "--resume").stdout == result.stdout
    assert len(run_in_process("sample", directory, "--prompt", "Tom").stdout.split()) > 20
    perplexity = parse_metrics(run_in_process("score", directory, STORY).stdout)["perplexity"]
    expected, *_ = read_run_json(directory)["results"].values()
    assert float(perplexity) == pytest.approx(expected, rel=0.15)


def test_09_gru_predicts_but_has_no_torch_export(tmp_path):
    edit = ("LSTMCell(options.rnn_size, init", "GRUCell(options.rnn_size, kernel_init")
    directory = run_edited(tmp_path, "09", edit).directory
    [(_, _, probability)] = parse_tsv(run_in_process("predict", directory, "42").stdout)
    assert 0 <= float(probability) <= 1
    export_options = ["--format", "torch", "--to", tmp_path / "model.npz"]
    run_in_process("export", directory, *export_options, status=2)


def test_13_added_layer_is_trained_and_shared(tmp_path):
    old = "            features = final\n"
    result = run_edited(
        tmp_path, "13", (old, old + "        features = tf.layers.dense(features, 9)\n")
    )
    names = load_variables(result.directory)
    kernel_names = [name for name in names if re.fullmatch(r"dense.*/kernel", name)]
    assert len(kernel_names) == 2  # the new layer and the output layer


def test_variable_without_gradient_is_allowed(tmp_path):
    edit = (OUTPUT_03, f"tf.get_variable('unused', [1]); {OUTPUT_03}")
    assert read_run_json(run_edited(tmp_path, "03", edit).directory)["finished"]


def test_01_trains_identically_without_optional_calls(tmp_path):
    original_directory = tmp_path / "original"
    options = [*TINY_OPTIONS["01"], "--threads", 1, "--out", original_directory]
    original = run_in_process("01", *options)
    result = run_edited(
        tmp_path, "01", comment_out("transpose_weights_once()"), comment_out("mnist.expose(")
    )
    assert result.stdout == original.stdout
    np.testing.assert_equal(load_variables(result.directory), load_variables(original_directory))
    assert "probabilities" in result.stderr
    error = run_in_process("predict", result.directory, SERIES, status=2).error
    assert_error(error, "missing_tensor", path=result.directory)


def test_12_non_causal_model_is_rejected_before_training(tmp_path):
    edit = ("dense(outputs, horizon", "dense(outputs + outputs[:, ::-1], horizon")
    result = run_edited(tmp_path, "12", edit, status=2)
    assert_error(result.error, "model_not_causal")
    assert not result.directory.exists()


def test_09_predict_check_runs_without_metric_and_print_lines(tmp_path):
    result = run_edited(
        tmp_path,
        "09",
        ("[tokens, probability], cost", "[tokens, probability + 0.5], cost"),
        comment_out("sequence_error, token_error = data.error_rates(decode, data.test)"),
        comment_out("data.print_examples("),
    )
    assert_fault(result, MISMATCH)


def test_12_predict_check_runs_without_print_forecasts(tmp_path):
    faulty_edit = ("expose(change=ensemble,", "expose(change=ensemble + 1,")
    result = run_edited(tmp_path, "12", faulty_edit, comment_out("data.print_forecasts("))
    assert_fault(result, MISMATCH)


def test_03_medium_preset_applies_dropout_only_in_training(tmp_path):
    first = run_in_process("03", "--preset", "medium", *TINY_OPTIONS["03"], "--out", tmp_path)
    assert b"dropout" in (tmp_path / "model.meta").read_bytes()
    assert run_in_process("03", "--out", tmp_path, "--resume").stdout == first.stdout
