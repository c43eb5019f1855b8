"""Running an edited copy of a tutorial: with tiny settings, or as a page of docs/ suggests."""

import re

from common.system import ROOT
from fixture_data import DATA
from helpers import read_run_json, run_in_process, write_edited_copy

STORY, HOUSES, SERIES = DATA / "story.txt", DATA / "houses.csv", DATA / "series.npz"
_LANGUAGE = ["--data", STORY, "--batch-size", 8, "--num-steps", 2, "--epochs", 1]
_SEQ2SEQ = ["--data", DATA / "numbers.tsv", "--rnn-size", 6, "--rnn-num-layers", 1]
_FIVE_UPDATES = ["--min-epoch-updates", 5, "--epochs", 1]
TINY_OPTIONS = {
    "01": ["--data", SERIES, "--n-hidden", 4, "--max-samples", 1500],
    "02": [*_LANGUAGE, "--lstm-size", 6],
    "03": [*_LANGUAGE, "--hidden-size", 6, "--num-layers", 1],
    "07": ["--data", HOUSES, "--target", "price"],
    "08": ["--data", HOUSES, "--target", "size", "--epochs", 1],
    "09": [*_SEQ2SEQ, *_FIVE_UPDATES],
    "10": ["--data", SERIES, "--n-hidden", 4, "--max-samples", 160, "--batch-size", 16],
    "11": [*_LANGUAGE, "--hidden-size", 6],
    "12": ["--data", DATA / "sales.csv", "--target", "sales", "--lstm-size", 4, *_FIVE_UPDATES],
    "13": ["--data", DATA / "names.bio", "--n-hidden", 4, "--min-sentences", 100, *_FIVE_UPDATES],
    "14": [*_SEQ2SEQ, *_FIVE_UPDATES],
}

# The codes of the predict check's faults.
MISMATCH, NONDETERMINISM = "prediction_mismatch", "nondeterministic_predictions"

_CELL_02 = "BasicLSTMCell(lstm_size)"
_IDENTITY_05 = "y = tf.identity(x) if with_identity else x"
_PENALTY_07 = "alpha * tf.reduce_sum(tf.square(weights))"
_STACK_03 = "stacked_lstm = tf.contrib.rnn.MultiRNNCell"

# The edits that docs/post-N.md suggests, as (old, new). A key is a code span that identifies the
# row by its edit column.
# fmt: off
SUGGESTED_EDITS = {
    "outputs[14]": ("outputs[-1], weights", "outputs[14], weights"),
    "outputs[0]": ("outputs[-1], weights", "outputs[0], weights"),
    "GRUCell(n_hidden)": ("BasicLSTMCell(n_hidden, forget_bias=1.0)", "GRUCell(n_hidden)"),
    "stddev=0.1": ("n_hidden, n_class])", "n_hidden, n_class], stddev=0.1)"),
    "sample_hard_examples": None,  # an option disables it
    "sess.run(model.initial_state)": (
        "model.initial_state: carried.numpy_state",
        "model.initial_state: sess.run(model.initial_state)",
    ),
    "forget_bias=5.0": (_CELL_02, "BasicLSTMCell(lstm_size, forget_bias=5.0)"),
    "GRUCell(lstm_size)": (_CELL_02, "GRUCell(lstm_size)"),
    "BasicRNNCell(lstm_size)": (_CELL_02, "BasicRNNCell(lstm_size)"),
    "BasicRNNCell": (_CELL_02, "BasicRNNCell(lstm_size)"),
    "lstm_step": ("i, j, f, o = np.split", "i, j, o, f = np.split"),
    "[cells[0]] * 2": (f"{_STACK_03}(cells)", f"{_STACK_03}([cells[0]] * 2)"),
    "source_sequence_len": ("encoder_embed, source_sequence_len, dtype", "encoder_embed, dtype"),
    "seed=123": (", seed=123)  # function 1", ")"),
    "with": (f"    {_IDENTITY_05}", f"    pass\n    {_IDENTITY_05}"),
    "alpha * tf.square(bias)": (_PENALTY_07, f"{_PENALTY_07} + alpha * tf.square(bias)"),
    "tf.abs": ("tf.square(prediction - y)", "tf.abs(prediction - y)"),
    "context": (
        "target_lengths, context",
        "target_lengths, lstms.zero_state(tf.shape(target)[0], tf.float32)",
    ),
}
# fmt: on


def comment_out(code):
    """Return the edit that disables the one-line statement starting with `code`."""
    return code, f"pass  # {code}"


def write_script(directory, number, edits):
    """Copy tutorial `number` to `directory`, and apply each (old, new) of `edits`."""
    script = write_edited_copy(directory, number, *edits[0])
    for old, new in edits[1:]:
        source = script.read_text("utf-8")
        assert old in source
        script.write_text(source.replace(old, new), "utf-8")
    return script


def list_demonstrations(module):
    return [name for name in vars(module) if name.startswith("show_")]


def run_edited(directory, number, *edits, options=None, status=0):
    """Run a copy of tutorial `number` in `directory`, after applying each (old, new) of `edits`.

    `options` defaults to the tutorial's TINY_OPTIONS. The result is that of `run_in_process`, with
    `script` and the run's `directory`.
    """
    script, run_directory = write_script(directory, number, edits), directory / "run"
    options = TINY_OPTIONS[number] if options is None else options
    result = run_in_process(script, *options, "--threads", 1, "--out", run_directory, status=status)
    result.script, result.directory = script, run_directory
    return result


def assert_fault(result, code):
    """Assert that the run has stored and logged a fault with `code`."""
    metadata = read_run_json(result.directory)
    assert metadata["unusable_code"] == code
    assert metadata["unusable"] in result.stderr


def read_suggestions():
    """Return (key, tutorial number, options) for each row of the post pages' exercises."""
    suggestions = []
    for page in sorted(ROOT.glob("docs/post-?.md")):
        section = page.read_text("utf-8").partition("## Exercises")[2]
        for row in re.findall(r"(?m)^\|.*", section)[2:]:  # after the header and the separator
            number, edit, options, _ = (cell.strip() for cell in row.strip("|").split("|"))
            [key] = SUGGESTED_EDITS.keys() & re.findall(r"`(.+?)`", edit)
            suggestions.append((key, number, re.sub("^none$", "", options).strip("`").split()))
    return suggestions


def run_suggestion(directory, key, is_edited=True):
    """Run the tutorial of the row with `key`, with exactly that row's options."""
    [(_, number, options)] = [row for row in read_suggestions() if row[0] == key]
    edit = SUGGESTED_EDITS[key] if is_edited else None
    script = write_script(directory, number, [edit]) if edit else number
    run_directory = directory / ("edited" if is_edited else "original")
    result = run_in_process(script, *options, "--out", run_directory)
    result.directory = run_directory
    return result
