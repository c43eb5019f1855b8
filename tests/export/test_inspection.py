"""The report of birnn inspect."""

from common.export.inspection import print_model_report
from common.tf1 import tf

import pytest
from external_models import rnn_cell
from onnx_helpers import save_model


def build_tagger(cell, lengths=None):
    x = tf.unstack(tf.placeholder(tf.float32, [None, 2, 4], "x"), axis=1)
    outputs, state = tf.nn.static_rnn(
        cell, x, tf.placeholder(tf.float32, [None, 3], "state"), sequence_length=lengths
    )
    logits = tf.identity(tf.layers.dense(outputs[-1], 5), "logits")
    tf.nn.softmax(logits, name="probabilities")
    loss = tf.losses.softmax_cross_entropy(tf.placeholder(tf.float32, [None, 5], "labels"), logits)
    tf.train.MomentumOptimizer(0.1, 0.9).minimize(loss)
    return state


def test_report_lists_inputs_states_outputs_and_variables(tmp_path, capsys):
    save_model(tmp_path, lambda: build_tagger(rnn_cell.BasicRNNCell(3)))
    print_model_report(str(tmp_path))
    assert capsys.readouterr().out.splitlines()[2:] == [
        "input: x float32 [?, 2, 4]",
        "input: state float32 [?, 3]",
        "input: labels float32 [?, 5] (no candidate output needs it)",
        "state: state float32 [?, 3] becomes rnn/basic_rnn_cell/Tanh_1",
        "output: logits float32 [?, 5] (logits)",
        "output: probabilities float32 [?, 5] (probabilities)",
        "variable: dense/bias float32 [5]",
        "variable: dense/kernel float32 [3, 5]",
        "variable: rnn/basic_rnn_cell/bias float32 [3]",
        "variable: rnn/basic_rnn_cell/kernel float32 [7, 3]",
        "left out: 4 optimizer variables (Momentum)",
    ]


@pytest.mark.parametrize("lengths", [None, [1]], ids=["full", "masked"])
def test_report_names_final_state_of_unrolled_gru(tmp_path, capsys, lengths):
    states = []
    save_model(tmp_path, lambda: states.append(build_tagger(rnn_cell.GRUCell(3), lengths)))
    print_model_report(str(tmp_path))
    lines = [line for line in capsys.readouterr().out.splitlines() if line.startswith("state:")]
    assert lines == [f"state: state float32 [?, 3] becomes {states[0].op.name}"]


def test_report_names_input_after_lookup_table(tmp_path, capsys):
    def build_model():
        table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], [1]), 0)
        ids = tf.identity(table.lookup(tf.placeholder(tf.string, [None], "words")), "ids")
        tf.layers.dense(tf.gather(tf.get_variable("embedding", [2, 4]), ids), 3)

    save_model(tmp_path, build_model)
    print_model_report(str(tmp_path))
    report = capsys.readouterr().out
    assert "input: ids int32 [?] (after preprocessing" in report
    assert "output: dense/BiasAdd float32 [?, 3] (logits)" in report
