"""Running the scripts of tutorials/minimal/ in this process, with other constants."""

import io
import re
from contextlib import redirect_stdout
from types import SimpleNamespace

from common.catalogue import MINIMAL_SCRIPTS
from common.tf1 import tf
from fixture_data import DATA, FIXTURES

# Constants with which each script learns a fixture file in a few seconds.
SMALL_CONSTANTS = {
    "language_model": dict(
        data_path=str(DATA / "story.txt"), batch_size=4, num_steps=3, lstm_size=12
    ),
    "seq2seq": dict(
        data_path=str(FIXTURES / "reversals.tsv"), rnn_size=32, rnn_num_layers=1, batch_size=32,
        update_count=200,
    ),
    "forecast": dict(
        data_path=str(DATA / "sales.csv"), target_column="sales", context_length=8, horizon=3,
        season=7, lstm_size=16, batch_size=32, update_count=250, learning_rate=0.02,
    ),
    "bilstm_crf": dict(
        data_path=str(DATA / "words.txt"), embedding_size=8, n_hidden=8, epoch_count=15,
        learning_rate=0.05,
    ),
}  # fmt: skip


def run_minimal_script(name, **constants):
    """Run script `name` with its small constants, overridden by `constants`, in a new graph.

    Returns its global variables as attributes, and `stdout`.
    """
    path = MINIMAL_SCRIPTS[f"minimal/{name}"]
    source = path.read_text("utf-8")
    for constant, value in {**SMALL_CONSTANTS[name], **constants}.items():
        match = re.search(rf"(?m)^{constant} = .*", source)
        source = f"{source[: match.start()]}{constant} = {value!r}{source[match.end() :]}"
    variables = {"__file__": str(path)}
    with tf.Graph().as_default(), redirect_stdout(io.StringIO()) as stdout:
        exec(compile(source, str(path), "exec"), variables)
    return SimpleNamespace(**variables, stdout=stdout.getvalue())
