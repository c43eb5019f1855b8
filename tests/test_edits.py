"""Edited copies of the tutorials: edits that docs/ suggests, and typical mistakes.

tests/slow/test_edited_models.py and test_suggested_edits.py have the edits that take longer.
"""

from common.catalogue import TUTORIALS
from edited_scripts import (
    HOUSES,
    MISMATCH,
    NONDETERMINISM,
    STORY,
    SUGGESTED_EDITS,
    assert_fault,
    comment_out,
    read_suggestions,
    run_edited,
    run_suggestion,
)
from helpers import assert_error, import_script, parse_metrics, read_run_json, run_in_process

import pytest

pytestmark = pytest.mark.usefixtures("no_plots")

LOGITS_08 = "tf.matmul(x, weights)"

# Edits, as (old, new), after which birnn predict cannot reproduce the script's predictions.
CLIP_INPUTS_07 = ("{model.x: data.test.x}", "{model.x: data.test.x.clip(0)}")
NORMALIZE_BATCH_08 = ("{x: batch}", "{x: (batch - batch.mean()) / batch.std() + 1}")
DROPOUT_08 = (LOGITS_08, "tf.matmul(tf.nn.dropout(x, 0.5), weights)")
NOISE_02 = ("tf.nn.embedding_lookup(", "0.5 * tf.random_normal([]) + tf.nn.embedding_lookup(")


def test_every_suggestion_has_applicable_edit():
    suggestions = read_suggestions()
    assert sorted(key for key, _, _ in suggestions) == sorted(SUGGESTED_EDITS)
    for key, number, _ in suggestions:
        edit = SUGGESTED_EDITS[key]
        assert edit is None or edit[0] in TUTORIALS[number].read_text("utf-8"), key


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        pytest.param("with", {"y = tf.identity(x), five runs": "0 0 0 0 0"}, id="05_outside_block"),
        pytest.param("tf.abs", {"weights within 1e-4 of the closed form": "False"}, id="07_abs"),
    ],
)
def test_suggested_edit_prints_documented_lines(tmp_path, key, expected):
    metrics = parse_metrics(run_suggestion(tmp_path, key).stdout)
    assert {label: metrics[label] for label in expected} == expected


def test_07_penalized_bias_moves_less_than_target(tmp_path):
    metrics = parse_metrics(run_suggestion(tmp_path, "alpha * tf.square(bias)").stdout)
    assert 90 < float(metrics["adding 100 to the target moves the bias by"]) < 99.9


def test_variable_outside_network_is_rejected(tmp_path):
    old = "labels=tf.reshape(targets, [-1]), logits=logits"
    result = run_edited(tmp_path, "03", (old, f"{old} + tf.Variable(0.0, name='extra')"), status=2)
    assert_error(result.error, "unshared_variable")
    assert "extra" in str(result.error)


def test_03_non_causal_model_is_rejected_before_training(tmp_path):
    edit = ("unroll(stacked_lstm, inputs)", "unroll(stacked_lstm, inputs[:, ::-1])")
    result = run_edited(tmp_path, "03", edit, status=2)
    assert_error(result.error, "model_not_causal")
    assert not result.directory.exists()


@pytest.mark.parametrize(
    ("number", "edit", "fault", "command"),
    [
        pytest.param("07", CLIP_INPUTS_07, MISMATCH, ["predict", HOUSES], id="07_clipped_inputs"),
        pytest.param("08", NORMALIZE_BATCH_08, MISMATCH, ["predict", HOUSES], id="08_batch_mean"),
        pytest.param("08", DROPOUT_08, NONDETERMINISM, ["predict", HOUSES], id="08_dropout"),
        pytest.param("02", NOISE_02, NONDETERMINISM, ["score", STORY], id="02_noise"),
    ],
)
def test_commands_reject_model_that_fails_predict_check(tmp_path, number, edit, fault, command):
    result = run_edited(tmp_path, number, edit)
    assert_fault(result, fault)
    export_command = ["export", "--format", "savedmodel", "--to", tmp_path / "exported"]
    for name, *arguments in (command, export_command):
        error = run_in_process(name, result.directory, *arguments, status=2).error
        assert_error(error, "unusable_model", path=result.directory)
        assert read_run_json(result.directory)["unusable"] in str(error)


@pytest.mark.parametrize(
    ("number", "faulty_edit", "deleted_statements"),
    [
        pytest.param(
            "07",
            CLIP_INPUTS_07,
            [
                "rmse = data.rmse(",
                'run.results["test_rmse"]',
                'print(f"test RMSE',
                "data.print_baseline(",
            ],
            id="07",
        ),
        pytest.param("08", NORMALIZE_BATCH_08, ['print(f"Accuracy', "data.report("], id="08"),
    ],
)
def test_predict_check_runs_without_metric_and_print_lines(
    tmp_path, number, faulty_edit, deleted_statements
):
    deletions = [comment_out(statement) for statement in deleted_statements]
    assert_fault(run_edited(tmp_path, number, faulty_edit, *deletions), MISMATCH)


def test_missing_record_predictions_is_logged(tmp_path):
    result = run_edited(tmp_path, "08", comment_out("data.record_predictions("))
    assert "record_predictions" in result.stderr
    assert read_run_json(result.directory)["unusable"] is None


def test_nondeterminism_check_runs_without_record_predictions(tmp_path):
    result = run_edited(tmp_path, "08", DROPOUT_08, comment_out("data.record_predictions("))
    assert_fault(result, NONDETERMINISM)


def test_unfed_placeholder_is_named(tmp_path):
    result = run_edited(
        tmp_path,
        "08",
        (LOGITS_08, "tf.matmul(x * tf.placeholder('float', [], 'keep_prob'), weights)"),
        ("{x: batch}", "{x: batch, 'keep_prob:0': 1}"),
        ("y: batch_y}", "y: batch_y, 'keep_prob:0': 1}"),
    )
    assert "keep_prob" in result.stderr
    error = run_in_process("predict", result.directory, HOUSES, status=2).error
    assert_error(error, "unfed_placeholder")
    assert "keep_prob" in str(error)


def test_user_error_in_notebook_has_no_traceback(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("builtins.__IPYTHON__", True, raising=False)
    with pytest.raises(Exception) as exception_info:
        import_script("08").main(["--data", "absent.csv"])
    assert exception_info.value._render_traceback_() == []  # IPython prints this as the traceback
    assert_error(exception_info.value.__context__, "path_not_found")
    assert "absent.csv" in capsys.readouterr().err
