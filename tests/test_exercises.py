"""The checks of tutorials/exercises/, on each stub, its solution and typical mistakes."""

import re
import runpy

from common import exercises
from common.exercises.mistakes import DIAGNOSES
from common.system import ROOT
from helpers import assert_error

import numpy as np
import pytest

EXERCISES = ROOT / "tutorials" / "exercises"
# By exercise: an edit of the solution that no diagnosis matches, the error code, and the values
# that the message must name.
UNDIAGNOSED_MISTAKES = {
    "lstm_step": ("np.tanh(j)", "j", "value_mismatch", ["forget_bias 0", "c[0, 0]"]),
    "gru_step": ("[x, r * h]", "[x, h]", "value_mismatch", ["random state", "h[0, 0]"]),
    "gradient_through_time": ("@ w.T", "@ w", "value_mismatch", ["3 steps", "d_w[0, 0]"]),
    "windows": ("row_length - num_steps, n", "num_steps, n", "shape_mismatch", ["[1, 1, 3]"]),
    "masked_loss": ("< lengths", "<= lengths", "value_mismatch", ["with padding", "loss"]),
    "viterbi": ("path[::-1]", "path", "value_mismatch", ["path[0]"]),
    "unroll_with_state": ("(outputs, axis=1)", "(outputs)", "shape_mismatch", ["[4, 3, 6]"]),
    "dynamic_rnn_loss": ("tf.shape(labels)[1], ", "", "graph_failed", ["[3,4]", "[3,3]"]),
}
FUSED_LOSS = "tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)"
UNFUSED_LOSS = "-tf.log(tf.reduce_sum(tf.nn.softmax(logits) * tf.one_hot(labels, 7), axis=2))"
MASKED_MEAN = "tf.reduce_sum(losses * mask) / tf.reduce_sum(mask)"
LOG_SUM_EXP = "np.log(np.exp(z).sum(axis=2))"
# By exercise: an error code, and an edit of the solution that must cause it.
DIAGNOSED_MISTAKES = {
    "lstm_step": [
        ("pytorch_gate_order", "i, j, f, o =", "i, f, j, o ="),
        ("forget_bias_omitted", "f + forget_bias", "f"),
        ("concatenation_swapped", "[x, h]", "[h, x]"),
        ("state_swapped", "c, sigmoid(o) * np.tanh(c)", "sigmoid(o) * np.tanh(c), c"),
    ],
    "gru_step": [
        ("update_gate_inverted", "u * h + (1 - u) *", "(1 - u) * h + u *"),
        (
            "reset_after_product",
            "np.hstack([x, r * h]) @ candidate_kernel",
            "x @ candidate_kernel[:3] + r * (h @ candidate_kernel[3:])",
        ),
    ],
    "masked_loss": [
        ("missing_log_sum_exp", " - logits.max(axis=2, keepdims=True)", ""),
        (
            "missing_log_sum_exp",
            f"{LOG_SUM_EXP} - z_label",
            "-np.log(np.exp(z_label) / np.exp(z).sum(axis=2))",
        ),
        ("logits_not_normalized", LOG_SUM_EXP, "-logits.max(axis=2)"),
        ("padding_not_masked", "losses[is_token]", "losses"),
        ("padding_in_denominator", "losses[is_token]", "(losses * is_token)"),
        ("mean_of_row_means", "losses[is_token]", "((losses * is_token).sum(axis=1) / lengths)"),
        ("loss_not_averaged", ".mean()", ".sum()"),
    ],
    "unroll_with_state": [
        ("state_not_passed", "lstm(step_input, state)", "lstm(step_input, initial_state)"),
        ("initial_state_unused", "state = initial_state", "state = lstm.zero_state(3, 'float32')"),
        ("initial_state_unused", "initial_state, state\n", "state, state\n"),
        ("final_state_not_updated", "initial_state, state\n", "initial_state, initial_state\n"),
        ("state_swapped", "initial_state, state\n", "initial_state, (state.h, state.c)\n"),
        ("state_swapped", ": numpy_state}", ": type(numpy_state)(*numpy_state[::-1])}"),
        ("state_not_carried", ", initial_state: numpy_state", ""),
        ("type_mismatch", "return np.concatenate", "return tf.concat"),
    ],
    "dynamic_rnn_loss": [
        ("missing_sequence_length", "sequence_length=lengths, ", ""),
        ("state_swapped", "loss, state\n", "loss, (state.h, state.c)\n"),
        ("padding_not_masked", MASKED_MEAN, "tf.reduce_mean(losses)"),
        ("padding_in_denominator", MASKED_MEAN, "tf.reduce_mean(losses * mask)"),
        ("softmax_applied_twice", "logits=logits", "logits=tf.nn.softmax(logits)"),
        ("missing_log_sum_exp", FUSED_LOSS, UNFUSED_LOSS),
        ("type_mismatch", MASKED_MEAN, "0.0"),
    ],
}
each_exercise = pytest.mark.parametrize(
    "name", [path.stem for path in sorted(EXERCISES.glob("*.py"))]
)


def run_script(path):
    runpy.run_path(str(path), run_name="__main__")


def write_edited_solution(directory, name, old, new):
    source = (EXERCISES / "solutions" / f"{name}.py").read_text("utf-8")
    assert source.count(old) == 1
    script = directory / f"{name}.py"
    script.write_text(source.replace(old, new), "utf-8")
    return script


def capture_error(function, argument):
    """Return the CommandError with which `function(argument)` exits with status 1."""
    with pytest.raises(SystemExit) as exit_info:
        function(argument)
    assert exit_info.value.code == 1
    return exit_info.value.__context__


@each_exercise
def test_exercise_stub_is_not_implemented(name):
    assert_error(capture_error(run_script, EXERCISES / f"{name}.py"), "not_implemented")


@each_exercise
def test_exercise_solution_passes(name, capsys):
    run_script(EXERCISES / "solutions" / f"{name}.py")
    assert " agrees with " in capsys.readouterr().out


@each_exercise
def test_exercise_check_locates_mistake(name, tmp_path, capsys):
    old, new, code, expected_values = UNDIAGNOSED_MISTAKES[name]
    assert_error(capture_error(run_script, write_edited_solution(tmp_path, name, old, new)), code)
    stderr = capsys.readouterr().err
    assert all(value in stderr for value in expected_values), stderr


@pytest.mark.parametrize(
    ("name", "code", "old", "new"),
    [
        pytest.param(name, code, old, new, id=f"{name}-{code}")
        for name, mistakes in DIAGNOSED_MISTAKES.items()
        for code, old, new in mistakes
    ],
)
def test_exercise_check_names_mistake(tmp_path, name, code, old, new):
    assert_error(capture_error(run_script, write_edited_solution(tmp_path, name, old, new)), code)


def test_every_diagnosis_is_tested():
    tested_codes = {code for mistakes in DIAGNOSED_MISTAKES.values() for code, _, _ in mistakes}
    assert tested_codes >= DIAGNOSES.keys()


def test_masked_loss_statement_formulas_pass():
    statement = runpy.run_path(str(EXERCISES / "masked_loss.py"))["__doc__"]
    formulas = "\n".join(re.findall(r"^    (\w+ += .*)$", statement, re.MULTILINE))

    def compute_token_loss(logits, label):
        variables = {"logits": logits, "label": label, "log": np.log, "exp": np.exp}
        exec(formulas, variables)
        return variables["loss"]

    def masked_loss(logits, labels, lengths):
        indices = [(row, step) for row, length in enumerate(lengths) for step in range(length)]
        return np.mean([compute_token_loss(logits[index], labels[index]) for index in indices])

    exercises.check_masked_loss(masked_loss)  # exits with status 1 on a mismatch


@pytest.mark.parametrize(
    ("result", "code"),
    [(None, "return_count_mismatch"), ((None, None), "missing_return")],
    ids=["one_value_instead_of_two", "none_value"],
)
def test_exercise_check_rejects_malformed_result(result, code):
    assert_error(capture_error(exercises.check_windows, lambda *_: result), code)
