"""Exporting a run with edited layers to PyTorch. tests/consumers loads exports in real PyTorch."""

import json

from common.export.frozen import FrozenGraph
from common.export.parity import record_samples
from common.export.pytorch.recipe import write_pytorch
from common.graphs.sessions import get_tensors
from common.system import ROOT
from common.tf1 import tf
from helpers import expect_error

import numpy as np
import pytest
from export_helpers import assert_export_fails
from external_models import (
    build_bidirectional_rnn,
    build_dynamic_rnn,
    build_static_rnn,
    create_stacked_cell,
    rnn_cell,
)


def freeze_classifier(build_features):
    """Return a softmax layer on `build_features`, which maps [batch, 3, 4] to [batch, size]."""
    with tf.Graph().as_default() as graph, tf.Session() as session:
        logits = tf.layers.dense(build_features(tf.placeholder(tf.float32, [None, 3, 4], "x")), 5)
        outputs = [tf.nn.softmax(logits, name="probabilities").op.name]
        session.run(tf.global_variables_initializer())
        frozen = tf.graph_util.convert_variables_to_constants(session, session.graph_def, outputs)
        sample, *_ = record_samples(session, get_tensors(graph, ["x"]), get_tensors(graph, outputs))
    return FrozenGraph(frozen, {"task": "classify", "inputs": ["x"], "outputs": outputs}, sample)


def build_lstm(x, hidden_size=4):
    return build_static_rnn(rnn_cell.LSTMCell(hidden_size, name=f"lstm_{hidden_size}"), x)


def test_write_pytorch_stacks_bidirectional_layers(tmp_path):
    def build_features(x):
        for scope in ("lower", "upper"):
            x = build_bidirectional_rnn(rnn_cell.LSTMCell(4), rnn_cell.LSTMCell(4), x, scope)
        return x[:, 1]

    write_pytorch(freeze_classifier(build_features), tmp_path / "a.npz")
    arrays = np.load(tmp_path / "a.npz")
    assert arrays["lstm.weight_ih_l1_reverse"].shape == (16, 8)
    assert json.loads(arrays["birnn"].item())["readout_step"] == 1


UNSUPPORTED_LAYERS = {
    "gru": ("unsupported_gru", lambda x: build_static_rnn(rnn_cell.GRUCell(4), x)[:, -1]),
    "plain_rnn": (
        "unsupported_plain_rnn",
        lambda x: build_dynamic_rnn(rnn_cell.BasicRNNCell(4), x)[:, -1],
    ),
    "different_sizes": ("incompatible_layers", lambda x: build_lstm(build_lstm(x), 2)[:, -1]),
    "mean_pooling": ("recipe_mismatch", lambda x: tf.reduce_mean(build_lstm(x), axis=1)),
    "residual": (
        "recipe_mismatch",
        lambda x: (build_dynamic_rnn(create_stacked_cell(2), x) + x)[:, -1],
    ),
    "tanh_head": ("recipe_mismatch", lambda x: tf.layers.dense(build_lstm(x)[:, -1], 4, tf.tanh)),
    "input_projection": ("recipe_mismatch", lambda x: build_lstm(tf.layers.dense(x, 6))[:, -1]),
    "three_dense_layers": (
        "too_many_dense_layers",
        lambda x: tf.layers.dense(tf.layers.dense(build_lstm(x)[:, -1], 4), 4),
    ),
    "clipped_input": (
        "unsupported_clipping",
        lambda x: build_lstm(tf.clip_by_value(x, -9.0, 9.0))[:, -1],
    ),
}


@pytest.mark.parametrize("name", UNSUPPORTED_LAYERS)
def test_write_pytorch_rejects_unsupported_layers(name, tmp_path):
    code, build_features = UNSUPPORTED_LAYERS[name]
    with expect_error(code, option="--format") as exception_info:
        write_pytorch(freeze_classifier(build_features), tmp_path / "a.npz")
    assert "savedmodel" in str(exception_info.value)
    assert not (tmp_path / "a.npz").exists()


def test_export_run_rejects_options_for_external_models(tmp_path):
    run = ROOT / "tests" / "fixtures" / "format-1" / "run"
    assert_export_fails(
        "option_conflict", run, tmp_path / "a.npz", "--forget-bias", 1, option="--forget-bias"
    )
