"""Exporting whole external models to ONNX, and the limits on what their graphs may run."""

import json
import re
from unittest.mock import Mock

from common.export.onnx import converter
from common.tf1 import tf

import numpy as np
import pytest
from export_helpers import run_export
from external_models import ARCHITECTURES, X, ZoneoutCell, build_dynamic_rnn, rnn_cell
from onnx_helpers import (
    ONNX_FILE,
    assert_export_computes,
    assert_onnx_export_fails,
    export_onnx,
    load_sample,
    open_onnx_session,
    save_model,
)


def create_input():
    return tf.placeholder(tf.float32, [None, 3, 4], "x")


def build_classifier(build_rnn):
    """Add a loss, an optimizer and an accuracy, none of which is the model's output."""
    logits = tf.layers.dense(build_rnn(create_input())[:, -1], 3)
    labels = tf.placeholder(tf.int32, [None])
    loss = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)
    tf.train.AdamOptimizer().minimize(tf.reduce_mean(loss))
    tf.reduce_mean(tf.cast(tf.equal(tf.argmax(logits, 1, output_type=tf.int32), labels), "float"))
    return tf.nn.softmax(logits, name="y")


@pytest.mark.parametrize(
    ("source_format", "source", "build_rnn"),
    [
        ("checkpoint", ".", lambda x: build_dynamic_rnn(ZoneoutCell(4), x)),
        ("checkpoint", ".", ARCHITECTURES["resource_variables"]),
        ("frozen", "model.pb", lambda x: build_dynamic_rnn(rnn_cell.GRUCell(3), x)),
        ("savedmodel", "model", ARCHITECTURES["named_bidirectional"]),
    ],
    ids=["zoneout", "resource_variables", "frozen_gru", "bidirectional_savedmodel"],
)
def test_export_infers_inputs_and_outputs(tmp_path, source_format, source, build_rnn):
    expected = save_model(tmp_path, lambda: build_classifier(build_rnn), {"x": X}, source_format)
    report = export_onnx(tmp_path, source=source)
    assert "input: x float32 [?, 3, 4]\noutput: y float32 [?, 3]\n" in report
    session = open_onnx_session(tmp_path)
    np.testing.assert_allclose(session.run(["y"], {"x": X})[0], expected, atol=1e-5)
    info = json.loads(session.get_modelmeta().custom_metadata_map["birnn"])
    sample = load_sample(session)
    [actual] = session.run(info["outputs"], {"x": sample["input.x"]})
    np.testing.assert_allclose(actual, sample["output.y"], atol=1e-5)


def build_language_model():
    tokens = tf.placeholder(tf.int32, [None, None], "tokens")
    keep_prob = tf.placeholder(tf.float32, name="keep_prob")
    training = tf.placeholder(tf.bool, [], "training")
    state = tf.placeholder_with_default(tf.zeros([2, 3]), [None, 3], "state")
    embedded = tf.nn.embedding_lookup(tf.get_variable("embedding", [9, 4]), tokens)
    embedded = tf.layers.dropout(tf.nn.dropout(embedded, keep_prob), training=training)
    outputs, final_state = tf.nn.dynamic_rnn(rnn_cell.GRUCell(3), embedded, initial_state=state)
    temperature = tf.placeholder_with_default(1.0, [], "temperature")
    return [tf.identity(tf.layers.dense(outputs, 9) / temperature, "logits"), final_state]


def test_export_exposes_state_and_disables_dropout(tmp_path):
    inputs = {"tokens": np.array([[1, 8, 3]], np.int32), "state": np.ones([1, 3], np.float32)}
    feed = {**inputs, "keep_prob": 1, "training": False}
    expected_logits, expected_state = save_model(tmp_path, build_language_model, feed)
    assert "fixed: training = False" in export_onnx(tmp_path)
    logits, final_state = open_onnx_session(tmp_path).run(None, inputs)
    np.testing.assert_allclose(logits, expected_logits, atol=1e-5)
    np.testing.assert_allclose(final_state, expected_state, atol=1e-5)

    options = ("--inputs", "tokens:0", "state", "--outputs", "logits", "--fix", "temperature=0.5")
    export_onnx(tmp_path, *options, "--force")
    [logits] = open_onnx_session(tmp_path).run(None, inputs)
    np.testing.assert_allclose(logits, 2 * expected_logits, atol=1e-5)


def build_unrolled_lstm(is_state_fed):
    cell = rnn_cell.LSTMCell(3)
    x = tf.unstack(tf.placeholder(tf.float32, [6, 3, 4], "x"), axis=1)
    if is_state_fed:
        state = rnn_cell.LSTMStateTuple(
            *(tf.placeholder("float", [None, 3], name) for name in "ch")
        )
    else:
        state = cell.zero_state(6, tf.float32)
    outputs, final_state = tf.nn.static_rnn(cell, x, state)
    return [tf.identity(tf.layers.dense(outputs[-1], 2), "y"), *final_state]


def test_export_outputs_final_state_of_unrolled_lstm_if_fed(tmp_path):
    rng = np.random.RandomState(0)
    shapes = {"x": [6, 3, 4], "c": [6, 3], "h": [6, 3]}
    inputs = {name: rng.rand(*shape).astype("float32") for name, shape in shapes.items()}
    expected = save_model(tmp_path, lambda: build_unrolled_lstm(is_state_fed=True), inputs)
    report = export_onnx(tmp_path)
    assert "state:" not in report
    assert re.findall(r"feed back: \S+ as (\S+)", report) == ["c", "h"]
    actual = open_onnx_session(tmp_path).run(None, inputs)
    np.testing.assert_allclose(np.hstack(actual), np.hstack(expected), atol=1e-5)


def test_export_reports_state_without_placeholder(tmp_path):
    x = np.random.RandomState(0).rand(6, 3, 4).astype("float32")
    expected = save_model(tmp_path, lambda: build_unrolled_lstm(is_state_fed=False), {"x": x})
    initial, final = zip(*re.findall(r"state: (\S+) becomes (\S+)", export_onnx(tmp_path)))
    export_onnx(tmp_path, "--force", "--inputs", "x", *initial, "--outputs", "y", *final)
    zeros = dict.fromkeys(initial, np.zeros([6, 3], "float32"))
    actual = open_onnx_session(tmp_path).run(None, {"x": x, **zeros})
    np.testing.assert_allclose(np.hstack(actual), np.hstack(expected), atol=1e-5)


def test_sample_has_padded_sequence_lengths(tmp_path):
    def build_model():
        tokens = tf.placeholder(tf.int32, [None, None], "tokens")
        lengths = tf.placeholder(tf.int32, [None], "lengths")
        # lengths reaches the embedding lookup through this op, but must not be taken for ids.
        reversed_tokens = tf.reverse_sequence(tokens, lengths, seq_axis=1)
        embedded = tf.nn.embedding_lookup(tf.get_variable("embedding", [3, 4]), reversed_tokens)
        outputs, _ = tf.nn.dynamic_rnn(rnn_cell.LSTMCell(3), embedded, lengths, dtype=tf.float32)
        return tf.identity(outputs, "y")

    save_model(tmp_path, build_model)
    export_onnx(tmp_path, "--outputs", "y")
    sample = load_sample(open_onnx_session(tmp_path))
    lengths = sample["input.lengths"]
    assert 0 < lengths.min() < lengths.max() == sample["input.tokens"].shape[1]


def test_export_lists_candidates_for_ambiguous_or_incomplete_endpoints(tmp_path):
    def build_two_heads():
        x, scale = create_input(), tf.placeholder(tf.float32, [], "scale")
        return [tf.identity(scale * tf.layers.dense(x, size), f"head_{size}") for size in (2, 3)]

    save_model(tmp_path, build_two_heads)
    message = assert_onnx_export_fails("ambiguous_output", tmp_path, option="--outputs")
    assert "head_2 float32 [?, 3, 2]; head_3 float32 [?, 3, 3]" in message
    message = assert_onnx_export_fails("tensor_not_found", tmp_path, "--outputs", "head_4")
    assert "head_2" in message
    options = ("--inputs", "x", "--outputs", "head_2")
    assert "--fix scale=VALUE" in assert_onnx_export_fails("unfed_placeholder", tmp_path, *options)


def build_noisy_model():
    y = tf.identity(tf.layers.dense(create_input(), 2), "y")
    return tf.add(y, tf.random_normal([2]), "noisy")


def test_export_rejects_random_output(tmp_path):
    save_model(tmp_path, build_noisy_model)
    assert_onnx_export_fails("random_output", tmp_path, "--outputs", "noisy")


def test_export_fails_if_conversion_is_wrong(tmp_path, monkeypatch):
    convert_graph = converter._convert_graph

    def convert_and_zero_kernel(model):
        onnx_model = convert_graph(model)
        kernel = max(onnx_model.initializer, key=lambda tensor: len(tensor.raw_data))
        kernel.raw_data = bytes(len(kernel.raw_data))
        return onnx_model

    save_model(tmp_path, build_noisy_model)
    export_onnx(tmp_path, "--outputs", "y")  # so only the zeroed kernel can cause the failure below
    (tmp_path / ONNX_FILE).unlink()
    monkeypatch.setattr(converter, "_convert_graph", convert_and_zero_kernel)
    assert_onnx_export_fails("output_mismatch", tmp_path, "--outputs", "y", status=1)


SIDE_EFFECT_OPS = {
    "WriteFile": lambda path: tf.io.write_file(path, "written"),
    "ReadFile": lambda path: tf.io.read_file(path),
    "PyFunc": lambda path: tf.py_func(lambda: open(path, "w").close(), [], []),
    "SaveV2": lambda path: tf.raw_ops.SaveV2(
        prefix=path, tensor_names=["a"], shape_and_slices=[""], tensors=[1.0]
    ),
}


def test_export_never_runs_ops_with_side_effects(tmp_path):
    def build_model():
        pure = tf.identity(build_dynamic_rnn(rnn_cell.LSTMCell(3), create_input()), "pure")
        for op, build_op in SIDE_EFFECT_OPS.items():
            with tf.control_dependencies([build_op(str(tmp_path / f"side_effect_{op}"))]):
                tf.identity(pure, f"after_{op}")

    save_model(tmp_path, build_model)
    for op in SIDE_EFFECT_OPS:
        message = assert_onnx_export_fails("op_not_allowed", tmp_path, "--outputs", f"after_{op}")
        assert op in message
    export_onnx(tmp_path, "--outputs", "pure")
    run_export(tmp_path, tmp_path / "exported.npz")
    assert not list(tmp_path.glob("side_effect*"))


def test_inputs_option_cuts_off_preprocessing_op(tmp_path):
    def build_model():
        preprocessed = tf.py_func(lambda x: x, [create_input()], tf.float32, name="preprocessed")
        preprocessed.set_shape([None, 3, 4])
        return tf.identity(tf.layers.dense(preprocessed, 2), "y")

    expected = save_model(tmp_path, build_model, {"x": X})
    assert "PyFunc" in assert_onnx_export_fails("op_not_allowed", tmp_path, "--outputs", "y")
    export_onnx(tmp_path, "--inputs", "preprocessed")
    [actual] = open_onnx_session(tmp_path).run(None, {"preprocessed": X})
    np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_sample_option_avoids_non_finite_output(tmp_path):
    save_model(tmp_path, lambda: tf.log(tf.Variable(1.0) * create_input(), "y"))
    assert_onnx_export_fails("non_finite_output", tmp_path, "--outputs", "y", option="--sample")
    np.savez(tmp_path / "sample.npz", misspelled=np.abs(X))
    options = ("--outputs", "y", "--sample", tmp_path / "sample.npz")
    assert_onnx_export_fails("unknown_sample_input", tmp_path, *options, option="--sample")
    np.savez(tmp_path / "sample.npz", x=np.abs(X))
    export_onnx(tmp_path, *options)
    np.testing.assert_array_equal(load_sample(open_onnx_session(tmp_path))["input.x"], np.abs(X))


def test_sample_with_other_static_shape_names_capture(tmp_path):
    save_model(tmp_path, build_noisy_model)
    np.savez(tmp_path / "sample.npz", x=X[:, :1])
    options = ("--outputs", "y", "--sample", tmp_path / "sample.npz")
    assert_onnx_export_fails("static_shape_mismatch", tmp_path, *options, option="--capture")


def test_inputs_option_accepts_iterator_output(tmp_path):
    def build_model():
        dataset = tf.data.Dataset.from_tensors((X, X))
        _, features = tf.data.make_one_shot_iterator(dataset).get_next("batch")
        return tf.identity(tf.layers.dense(features, 2), "y")

    expected = save_model(tmp_path, build_model, {"batch": X})
    export_onnx(tmp_path, "--inputs", "batch:1")
    assert_export_computes(tmp_path, expected, batch_1=X)


def build_lookup(row_count, **variable_options):
    embedding = tf.get_variable("embedding", [row_count, 4], **variable_options)
    embedded = tf.nn.embedding_lookup(embedding, tf.placeholder(tf.int32, [None], "x"))
    return tf.identity(tf.layers.dense(embedded, 2), "y")


IDS = np.array([0, 10, 5, 7], np.int32)


@pytest.mark.parametrize(("source_format", "source"), [("checkpoint", "."), ("frozen", "model.pb")])
def test_export_keeps_large_weight_out_of_graph_def(tmp_path, monkeypatch, source_format, source):
    expected = save_model(tmp_path, lambda: build_lookup(70_000), {"x": IDS}, source_format)
    convert_graph = Mock(wraps=converter._convert_graph)
    monkeypatch.setattr(converter, "_convert_graph", convert_graph)
    export_onnx(tmp_path, source=source)
    assert_export_computes(tmp_path, expected, x=IDS)
    [frozen], _ = convert_graph.call_args
    assert list(frozen.weights) == ["embedding"] and frozen.graph_def.ByteSize() < 10_000


def test_export_reads_partitioned_variable(tmp_path):
    partitioner = tf.fixed_size_partitioner(3)
    expected = save_model(tmp_path, lambda: build_lookup(11, partitioner=partitioner), {"x": IDS})
    export_onnx(tmp_path)
    assert_export_computes(tmp_path, expected, x=IDS)


def build_stateful_model(use_resource):
    x = tf.placeholder(tf.float32, [2, 3, 4], "x")
    memory = tf.get_variable("memory", [2, 5], trainable=False, use_resource=use_resource)
    state = tf.tanh(tf.layers.dense(tf.concat([x[:, 0], memory], 1), 5))
    with tf.control_dependencies([tf.assign(memory, state)]):
        return tf.identity(tf.layers.dense(state, 2), "y")


@pytest.mark.parametrize("use_resource", [False, True], ids=["reference", "resource"])
def test_export_exposes_state_in_variable(tmp_path, use_resource):
    save_model(tmp_path, lambda: build_stateful_model(use_resource))
    with tf.Graph().as_default(), tf.Session() as session:
        y = build_stateful_model(use_resource)
        tf.train.Saver().restore(session, str(tmp_path / "model"))
        state = session.run(tf.global_variables("memory")[0])
        expected = [session.run(y, {"x:0": X}) for _ in range(2)]
    assert_onnx_export_fails("state_in_variables", tmp_path, "--inputs", "x", option="--inputs")
    assert "feed back: Tanh as memory" in export_onnx(tmp_path)
    metadata = open_onnx_session(tmp_path).get_modelmeta().custom_metadata_map
    assert json.loads(metadata["birnn"])["states"] == {"memory": "Tanh"}
    for expected_step in expected:
        actual, state = open_onnx_session(tmp_path).run(None, {"x": X, "memory": state})
        np.testing.assert_allclose(actual, expected_step, atol=1e-5)


@pytest.mark.parametrize("is_trainable", [False, True], ids=["loaded_by_program", "learned"])
def test_export_exposes_initial_state_variable_unless_trainable(tmp_path, is_trainable):
    def build_model():
        state = tf.get_variable("memory", [2, 3], trainable=is_trainable)
        x = tf.unstack(tf.placeholder(tf.float32, [2, 1, 4], "x"), axis=1)
        [output], _ = tf.nn.static_rnn(rnn_cell.BasicRNNCell(3), x, state)
        return tf.layers.dense(output, 2)

    save_model(tmp_path, build_model)
    report = export_onnx(tmp_path)
    assert ("input: memory" in report) == ("as memory" in report) == (not is_trainable)
