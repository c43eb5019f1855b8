"""The edits that docs/ suggests have their documented effect, with the documented options."""

import inspect
import re

from common import plots
from edited_scripts import run_suggestion
from fixture_data import DATA
from helpers import (
    import_script,
    load_variables,
    parse_metrics,
    parse_tsv,
    read_run_json,
    run_in_process,
    write_edited_copy,
)

import numpy as np
import pytest

pytestmark = [pytest.mark.release, pytest.mark.usefixtures("no_plots")]

LSTM_CHARACTER_PERPLEXITY = 10  # of 02, with the --unit char options of docs/post-2.md
ENCODER_CALL_09 = """_, context = tf.nn.dynamic_rnn(
            get_lstms(options, 123), embedded, source_lengths, dtype=tf.float32
        )"""
# By function of 14: the replacements with which docs/tuning.md calls it from 09.
EDITS_BY_FUNCTION = {
    "encode_bidirectional": {
        ENCODER_CALL_09: (
            "context = (encode_bidirectional(embedded, source_lengths, options.rnn_size)[1],) * 2"
        ),
    },
    "attend": {
        "_, context = ": "memory, context = ",
        "projection(outputs)": "projection(outputs + attend(outputs, memory, source_lengths)[0])",
        "projection(output)": (
            "projection(output + attend(output[:, None], memory, source_lengths)[0][:, 0])"
        ),
    },
    "beam_search": {
        "greedy_decode(decode_step, context, spec.longest_target + 1)": (
            "beam_search(decode_step, context, spec.longest_target + 1, width=4)"
        ),
    },
}


def parse_01_accuracy(run):
    return float(run.stdout.rpartition(":")[2])


def parse_percentage(run, label):
    return float(parse_metrics(run.stdout)[label].rstrip("%"))


def parse_02_perplexity(run, state="carried"):
    return float(parse_metrics(run.stdout)[f"valid perplexity, state {state}"])


def load_kernels(run):
    """Return the cells' kernels, without the optimizer's slots."""
    variables = load_variables(run.directory)
    return [value for name, value in variables.items() if name.endswith("/kernel")]


def compute_spectral_radius(run):
    """Return the largest absolute eigenvalue of a BasicRNNCell's recurrent weights."""
    [kernel] = load_kernels(run)
    return np.abs(np.linalg.eigvals(kernel[-kernel.shape[1] :])).max()


def test_01_middle_step_learns_faster(quick_run, tmp_path):
    original_accuracy = parse_01_accuracy(quick_run("01"))
    assert original_accuracy == pytest.approx(0.8, abs=0.05)
    assert parse_01_accuracy(run_suggestion(tmp_path, "outputs[14]")) > original_accuracy + 0.05


def test_01_first_step_matches_last_step_accuracy(quick_run, tmp_path):
    accuracy = parse_01_accuracy(run_suggestion(tmp_path, "outputs[0]"))
    assert accuracy == pytest.approx(parse_01_accuracy(quick_run("01")), abs=0.1)


def test_01_gru_predicts_but_has_no_torch_export(tmp_path):
    edited = run_suggestion(tmp_path, "GRUCell(n_hidden)")
    assert parse_01_accuracy(edited) > 0.5
    [(_, label, _)] = parse_tsv(
        run_in_process("predict", edited.directory, DATA / "seven.png").stdout
    )
    assert label.isdigit()
    export_options = ["--format", "torch", "--to", tmp_path / "model.npz"]
    assert "GRU" in run_in_process("export", edited.directory, *export_options, status=2).stderr


def test_01_small_output_weights_lower_first_loss(quick_run, tmp_path):
    def parse_first_loss(run):
        return float(re.search(r"Loss= ([\d.]+)", run.stdout)[1])

    # --max-samples only ends the run, so the unedited script prints the first line of --quick.
    edited = run_suggestion(tmp_path, "stddev=0.1")
    assert parse_first_loss(edited) < parse_first_loss(quick_run("01"))


def test_10_hard_example_mining_lowers_validation_error(tmp_path):
    run_in_process("10", "--out", tmp_path / "mined")
    mined_error = read_run_json(tmp_path / "mined")["best_score"]
    uniform = run_suggestion(tmp_path, "sample_hard_examples")
    assert mined_error < read_run_json(uniform.directory)["best_score"] < mined_error + 0.005


def test_02_training_without_carried_state_raises_perplexity(tmp_path):
    key = "sess.run(model.initial_state)"
    original, edited = run_suggestion(tmp_path, key, is_edited=False), run_suggestion(tmp_path, key)
    assert parse_02_perplexity(original) == pytest.approx(LSTM_CHARACTER_PERPLEXITY, abs=0.5)
    assert parse_02_perplexity(edited) == pytest.approx(12, abs=0.5)
    assert parse_02_perplexity(original, "reset") > 1.2 * parse_02_perplexity(original)
    assert parse_02_perplexity(edited, "reset") < 1.05 * parse_02_perplexity(edited)


def test_02_high_forget_bias_opens_forget_gate(tmp_path):
    run_suggestion(tmp_path, "forget_bias=5.0")
    _, panels, *_ = plots.heatmaps.call_args[0]
    assert np.min(panels["forget gate"]) > 0.9


def test_02_gru_trains_and_samples(tmp_path):
    edited = run_suggestion(tmp_path, "GRUCell(lstm_size)")
    assert parse_02_perplexity(edited) == pytest.approx(LSTM_CHARACTER_PERPLEXITY, rel=0.1)
    plots.heatmaps.assert_not_called()
    assert len(run_in_process("sample", edited.directory).stdout) > 20


def test_02_plain_rnn_diverges_at_default_learning_rate(tmp_path):
    edited = run_suggestion(tmp_path, "BasicRNNCell(lstm_size)")
    assert parse_02_perplexity(edited) > 10_000
    assert compute_spectral_radius(edited) > 4


def test_02_plain_rnn_trains_at_lower_learning_rate(tmp_path):
    edited = run_suggestion(tmp_path, "BasicRNNCell")
    assert parse_02_perplexity(edited) < 2000
    assert compute_spectral_radius(edited) < 3


def test_03_repeated_cell_has_one_kernel(tmp_path):
    assert len(load_kernels(run_suggestion(tmp_path, "[cells[0]] * 2"))) == 1


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        ("lstm_step", {"one step in NumPy equals BasicLSTMCell's": "False"}),
        ("seed=123", {"two layers with seed=123 start identical": "False"}),
        (
            "source_sequence_len",
            {"steps with an output": "[20, 20]", "padding leaves the state alone": "False"},
        ),
    ],
    ids=["02_swapped_gates", "04_without_seed", "04_without_lengths"],
)
def test_suggested_edit_prints_documented_lines(tmp_path, key, expected):
    metrics = parse_metrics(run_suggestion(tmp_path, key).stdout)
    assert {label: metrics[label] for label in expected} == expected


def test_09_without_context_mispredicts_every_word(quick_run, tmp_path):
    assert parse_percentage(run_suggestion(tmp_path, "context"), "test word error") > 99
    assert parse_percentage(quick_run("09"), "test word error") < 95


@pytest.mark.parametrize(
    ("function_name", "max_error_ratio"),
    [("encode_bidirectional", 1.2), ("attend", 0.7), ("beam_search", 1)],
)
def test_09_works_with_function_copied_from_14(quick_run, tmp_path, function_name, max_error_ratio):
    tutorial = import_script("14")
    function_source = inspect.getsource(getattr(tutorial, function_name))
    inserted = f"NEG_INF = {tutorial.NEG_INF}\n{function_source}"
    script = write_edited_copy(tmp_path, "09", "def build_model", f"{inserted}\ndef build_model")
    source = script.read_text(encoding="utf-8")
    for old, new in EDITS_BY_FUNCTION[function_name].items():
        assert source.count(old) == 1
        source = source.replace(old, new)
    script.write_text(source, encoding="utf-8")

    edited = run_in_process(script, "--quick", "--out", tmp_path / "run")

    assert not read_run_json(tmp_path / "run")["unusable"]
    baseline_error = parse_percentage(quick_run("09"), "test phoneme error")
    assert parse_percentage(edited, "test phoneme error") < max_error_ratio * baseline_error
