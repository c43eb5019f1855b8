"""Recording a program's calls in process, and exporting them."""

import base64
import io
import json
from contextlib import contextmanager

from common.export.capture.directory import read_capture, validate_capture_target, write_capture
from common.tf1 import tf
from common.tf1_exec.capture import recorder as recorder_module
from common.tf1_exec.capture.hooks import record_calls
from helpers import create_session, expect_error

import numpy as np
import onnxruntime
import pytest
from export_helpers import assert_export_fails, run_export

rnn_cell = tf.nn.rnn_cell


def create_noise(*shape, seed=0):
    return np.random.RandomState(seed).uniform(-1, 1, shape).astype(np.float32)


def build_dense(x, name="y"):
    """Return a layer from 3 features to 2."""
    return tf.matmul(x, tf.Variable(create_noise(3, 2, seed=9), name=f"{name}_kernel"), name=name)


def build_input():
    return tf.placeholder(tf.float32, [None, 3], "x")


@contextmanager
def capture(directory):
    """Write the calls of the block, which builds its model in a new graph, to `directory`."""
    with tf.Graph().as_default(), record_calls() as recorder:
        yield
    write_capture(directory, recorder.get_calls())


class OnnxExport:
    """The export of the capture in `directory`, opened in onnxruntime."""

    def __init__(self, directory, *options):
        path = directory / "model.onnx"
        self.report = run_export(directory, path, "--force", *options, format="onnx").stdout
        self.session = onnxruntime.InferenceSession(str(path))
        self.metadata = self.session.get_modelmeta().custom_metadata_map
        self.info = json.loads(self.metadata["birnn"])

    def run(self, *values):
        return self.session.run(self.info["outputs"], dict(zip(self.info["inputs"], values)))


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=1e-5)


def assert_onnx_export_fails(code, directory, *options, **fields):
    return assert_export_fails(
        code, directory, directory / "a.onnx", *options, format="onnx", **fields
    )


def test_recorder_covers_run_eval_and_make_callable(tmp_path):
    with capture(tmp_path):
        x = build_input()
        y = build_dense(x)
        session = create_session()
        batch = create_noise(4, 3)
        results = [
            session.run({"y": y}, {x: batch})["y"],
            y.eval({"x:0": batch.tolist()}, session),
            session.make_callable(y, [x])(batch),
        ]
        assert_close(results, [batch @ create_noise(3, 2, seed=9)] * 3)
        batch[:] = results[0][:] = 0  # the recorder must have its own copies
    [call] = read_capture(tmp_path)
    assert call.call_count == 3
    assert_close(call.samples[0][0]["x"], create_noise(4, 3))
    assert_close(call.samples[0][1]["y"], results[1])


def test_recorder_leaves_out_training_and_keeps_last_weights(tmp_path):
    with capture(tmp_path):
        x = build_input()
        y = build_dense(x)
        loss = tf.reduce_sum(tf.square(y))
        [kernel] = tf.trainable_variables()
        manual_step = kernel.assign(kernel - 0.01 * tf.gradients(loss, kernel)[0])
        steps = [tf.train.GradientDescentOptimizer(0.1).minimize(loss), manual_step]
        session = create_session()
        session.run(tf.zeros([2, 2]))
        for step in steps:
            session.run([y, step], {x: create_noise(4, 3)})
            expected = session.run(y, {x: create_noise(2, 3)})
    [call] = read_capture(tmp_path)
    assert (call.call_count, call.current_call_count) == (2, 1)
    assert_close(OnnxExport(tmp_path).run(create_noise(2, 3))[0], expected)


def test_recorder_separates_models_with_identical_graphs(tmp_path):
    with capture(tmp_path):
        x = build_input()
        y = build_dense(x)
        session = create_session()
        for seed in (1, 2, 1):
            tf.trainable_variables()[0].load(create_noise(3, 2, seed=seed), session)
            session.run(y, {x: np.eye(3)})
    assert [call.call_count for call in read_capture(tmp_path)] == [2, 1]
    assert_onnx_export_fails("ambiguous_call", tmp_path, option="--call")
    assert_onnx_export_fails("unknown_call", tmp_path, "--call", 3, option="--call")
    actual = OnnxExport(tmp_path, "--call", 2).run(np.eye(3, dtype=np.float32))
    assert_close(actual[0], create_noise(3, 2, seed=2))


def test_recorder_bounds_samples_and_sees_a_late_scalar(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder_module, "_CONSECUTIVE_SAMPLE_COUNT", 3)
    with capture(tmp_path):
        x = build_input()
        temperature, scale = (tf.placeholder(tf.float32, name=name) for name in ("t", "scale"))
        y = build_dense(x) * scale / temperature
        session = create_session()
        for value in [1] * 8 + [2]:
            session.run(y, {x: create_noise(1, 3), temperature: value, scale: 3})
    [call] = read_capture(tmp_path)
    assert (call.call_count, len(call.samples)) == (9, 4)
    export = OnnxExport(tmp_path)
    assert sorted(export.info["inputs"]) == ["t", "x"]
    assert "fixed: scale = 3" in export.report
    assert "scale" in OnnxExport(tmp_path, "--inputs", "scale").info["inputs"]


def test_export_takes_flag_and_dropout_from_program(tmp_path):
    with capture(tmp_path):
        x = build_input()
        is_test, keep_prob = tf.placeholder(tf.bool, [], "is_test"), tf.placeholder(tf.float32)
        mean = tf.Variable([0.5, -0.5])
        hidden = tf.nn.dropout(build_dense(x), keep_prob=keep_prob)

        def subtract_batch_mean():
            with tf.control_dependencies([mean.assign_sub(tf.ones([2]))]):
                return hidden - tf.reduce_mean(hidden, 0)

        y = tf.cond(is_test, lambda: hidden - mean, subtract_batch_mean)
        create_session().run(y, {x: create_noise(4, 3), is_test: True, keep_prob: 1})
    export = OnnxExport(tmp_path)
    batch = create_noise(5, 3, seed=1)
    assert_close(export.run(batch)[0], batch @ create_noise(3, 2, seed=9) - [0.5, -0.5])
    assert "fixed: is_test = True" in export.report


def test_export_rejects_active_dropout_until_it_is_fixed(tmp_path):
    with capture(tmp_path):
        x = build_input()
        y = tf.nn.dropout(build_dense(x), keep_prob=tf.Variable(0.5, name="keep"))
        create_session().run(y, {x: create_noise(4, 3)})
    assert "keep = 0.5" in assert_onnx_export_fails("random_output", tmp_path, option="--fix")
    actual = OnnxExport(tmp_path, "--fix", "keep=1").run(np.eye(3, dtype=np.float32))
    assert_close(actual[0], create_noise(3, 2, seed=9))


def test_export_replaces_sampled_id_with_logits(tmp_path):
    with capture(tmp_path):
        x = build_input()
        token = tf.multinomial(build_dense(x, "logits"), 1)[0, 0]
        create_session().run([token, tf.summary.scalar("token", token)], {x: create_noise(1, 3)})
    assert OnnxExport(tmp_path).info["outputs"] == ["logits"]


def test_export_stacks_successors_of_one_state_array(tmp_path):
    with capture(tmp_path):
        x, state = build_input(), tf.placeholder(tf.float32, [2, None, 4], "state")
        y, final = rnn_cell.BasicLSTMCell(4)(x, rnn_cell.LSTMStateTuple(*tf.unstack(state)))
        y = tf.layers.dense(y, 2)
        session = create_session()
        value = session.run(final, {x: create_noise(1, 3), state: np.zeros([2, 1, 4])})
        for seed in range(3):
            _, value = session.run([y, final], {x: create_noise(1, 3, seed=seed), state: value})
    export = OnnxExport(tmp_path)  # the call that reads the prompt needs no --call
    feed = {"x": create_noise(5, 3), "state": create_noise(2, 5, 4)}
    [actual] = export.session.run([export.info["states"]["state"]], feed)
    assert_close(actual, session.run(final, {x: feed["x"], state: feed["state"]}))
    assert "started from zeros" in export.report


def test_export_adds_successor_that_program_does_not_fetch(tmp_path):
    with capture(tmp_path):
        x = tf.placeholder(tf.float32, [1, None, 3], "x")
        state = tf.zeros([1, 4], name="state")
        y, final = tf.nn.dynamic_rnn(rnn_cell.GRUCell(4), x, initial_state=state)
        session = create_session()
        session.run(y, {x: create_noise(1, 2, 3), state: np.zeros([1, 4])})
    export = OnnxExport(tmp_path)
    feed = {"x": create_noise(1, 5, 3), "state": create_noise(1, 4)}
    [actual] = export.session.run([export.info["states"]["state"]], feed)
    assert_close(actual, session.run(final, {x: feed["x"], state: feed["state"]}))


@pytest.mark.parametrize("use_resource", [False, True])
@pytest.mark.parametrize("is_updated_separately", [False, True])
def test_export_makes_state_variable_an_input(tmp_path, use_resource, is_updated_separately):
    with capture(tmp_path):
        x = tf.placeholder(tf.float32, [1, 3], "x")
        state = tf.Variable(tf.zeros([1, 2]), False, name="state", use_resource=use_resource)
        new_state = tf.tanh(build_dense(x) + state)
        y, update = 2 * new_state, state.assign(new_state)
        update = update.op if use_resource else update  # fetching it would read the variable
        session = create_session()
        for seed in range(3):
            for fetches in [update, y] if is_updated_separately else [[y, update]]:
                session.run(fetches, {x: create_noise(1, 3, seed=seed)})
    export = OnnxExport(tmp_path)
    feed = {"x": create_noise(1, 3), "state": create_noise(1, 2)}
    [actual] = export.session.run([export.info["states"]["state"]], feed)
    assert_close(actual, np.tanh(feed["x"] @ create_noise(3, 2, seed=9) + feed["state"]))


def test_export_includes_weight_that_program_fetches_alone(tmp_path):
    with capture(tmp_path):
        x, transitions = build_input(), tf.Variable(create_noise(2, 2))
        y = build_dense(x)
        session = create_session()
        transitions.eval(session)
        session.run(y, {x: create_noise(1, 3)})
    assert_close(OnnxExport(tmp_path).run(create_noise(1, 3))[1], create_noise(2, 2))


def test_export_cuts_at_iterator_without_consuming_more(tmp_path):
    rows = create_noise(6, 3)
    with capture(tmp_path):
        dataset = tf.data.Dataset.from_tensor_slices((rows, np.arange(6))).batch(2)
        x, labels = tf.data.make_one_shot_iterator(dataset).get_next()
        y = build_dense(x)
        predict = create_session().make_callable([y, labels])
        results = [predict() for _ in range(3)]
    expected = rows @ create_noise(3, 2, seed=9)
    assert_close(np.concatenate([y for y, _ in results]), expected)
    [actual] = OnnxExport(tmp_path).run(rows)
    assert_close(actual, expected)


def test_export_of_estimator_cuts_at_lookup_tables(tmp_path):
    table = create_noise(4, 3)

    def build_model(features, mode):
        initializer = tf.lookup.KeyValueTensorInitializer(["a", "b"], [0, 1], value_dtype=tf.int64)
        ids = tf.lookup.StaticVocabularyTable(initializer, 2).lookup(features)
        class_ids = tf.argmax(tf.gather(tf.Variable(table), ids), 1, name="class_ids")
        names = tf.lookup.KeyValueTensorInitializer([0, 1, 2], ["x", "y", "z"], tf.int64)
        labels = tf.lookup.StaticHashTable(names, "?").lookup(class_ids)
        return tf.estimator.EstimatorSpec(mode, predictions=labels)

    with capture(tmp_path / "capture"):
        estimator = tf.estimator.Estimator(build_model, str(tmp_path / "model"))
        for _ in range(2):
            labels = list(
                estimator.predict(
                    lambda: tf.data.Dataset.from_tensors(["b", "a", "c"]).unbatch().batch(2)
                )
            )
    assert labels[:2] == ["xyz"[index].encode() for index in table.argmax(1)[[1, 0]]]
    [call] = read_capture(tmp_path / "capture")
    assert call.call_count == 4
    export = OnnxExport(tmp_path / "capture")
    assert (len(export.info["inputs"]), export.info["outputs"]) == (1, ["class_ids"])
    assert_close(export.run(np.arange(4))[0], table.argmax(1))


def test_export_of_stateful_keras_model_carries_state(tmp_path):
    layers = tf.keras.layers
    x = create_noise(3, 1, 2, 3)
    with capture(tmp_path), tf.Session():
        model = tf.keras.Sequential(
            [layers.LSTM(4, stateful=True, batch_input_shape=[1, 2, 3]), layers.Dropout(0.5)]
        )
        expected = [model.predict(batch) for batch in x]
    export = OnnxExport(tmp_path)
    successors = export.info["states"]
    states = [np.zeros([1, 4], np.float32)] * 2
    for batch, expected_output in zip(x, expected):
        results = dict(zip(export.info["outputs"], export.run(batch, *states)))
        states = [results[successors[name]] for name in export.info["inputs"][1:]]
        assert_close(results[export.info["outputs"][0]], expected_output)


def test_recorder_cuts_keras_model_at_dataset(tmp_path):
    rows = create_noise(4, 3)
    with capture(tmp_path), tf.Session():
        model = tf.keras.Sequential([tf.keras.layers.Dense(2, input_shape=[3])])
        expected = model.predict(tf.data.Dataset.from_tensor_slices(rows).batch(2), steps=2)
    assert_close(OnnxExport(tmp_path).run(rows)[0], expected)


def test_export_of_frozen_graph_uses_recorded_shapes_for_its_sample(tmp_path):
    with capture(tmp_path):
        x = tf.placeholder(tf.float32, name="x")
        y = tf.matmul(tf.reshape(x, [11, 3]), tf.constant(create_noise(3, 2)))
        expected = tf.Session().run(y, {x: create_noise(33)})
    assert_close(OnnxExport(tmp_path).run(create_noise(33))[0], expected)


@pytest.fixture(scope="module")
def lstm_capture(tmp_path_factory):
    """A capture of an LSTM whose inputs are all 0.625 or 0.875."""
    directory = tmp_path_factory.mktemp("capture")
    with capture(directory):
        x = tf.placeholder(tf.float32, [None, 2, 3], "x")
        _, state = tf.nn.dynamic_rnn(rnn_cell.LSTMCell(4), x, dtype=tf.float32)
        y = tf.layers.dense(state.h, 2)  # the program fetches none of the loop's outputs
        session = create_session()
        for value in (0.625, 0.875):
            session.run(y, {x: np.full([5, 2, 3], value)})
    return directory


def write_edited_capture(source, directory, edit):
    [call] = read_capture(source)
    write_capture(directory, [edit(call) or call])


@pytest.mark.parametrize("format", ["onnx", "torch"])
def test_export_stores_no_recorded_value(lstm_capture, tmp_path, format):
    path = tmp_path / "model"
    assert "replayed calls: 2 of 2" in run_export(lstm_capture, path, format=format).stdout
    if format == "onnx":
        metadata = onnxruntime.InferenceSession(str(path)).get_modelmeta().custom_metadata_map
        arrays = np.load(io.BytesIO(base64.b64decode(metadata["birnn_sample"])))
    else:
        arrays = np.load(path)
    inputs = [arrays[name] for name in arrays if "input." in name]
    assert inputs
    assert not any(np.isin(array, [0.625, 0.875]).any() for array in inputs)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("format", ["onnx", "torch"])
def test_export_fails_if_a_recorded_result_differs(lstm_capture, tmp_path, format):
    def shift_last_result(call):
        for array in call.samples[-1][1].values():
            array += 0.1

    write_edited_capture(lstm_capture, tmp_path, shift_last_result)
    assert_export_fails("output_mismatch", tmp_path, tmp_path / "a", format=format, status=1)


def test_export_rejects_op_outside_allowlist(tmp_path):
    with capture(tmp_path):
        x = build_input()
        y = tf.py_func(lambda y: y, [build_dense(x)], tf.float32)
        create_session().run(y, {x: create_noise(1, 3)})
    assert "PyFunc" in assert_onnx_export_fails("op_not_allowed", tmp_path)
    export = OnnxExport(tmp_path, "--outputs", "y")
    assert_close(export.run(np.eye(3, dtype=np.float32))[0], create_noise(3, 2, seed=9))
    assert "replayed calls: none" in export.report


@pytest.mark.parametrize("format", ["onnx", "torch"])
def test_export_does_not_run_op_added_to_capture(lstm_capture, tmp_path, format):
    def add_write_op(call):
        with tf.Graph().as_default() as graph, tf.name_scope("added"):
            write_op = tf.io.write_file(str(tmp_path / "written"), "")
        graph_def = tf.GraphDef.FromString(call.graph)
        next(node for node in graph_def.node if node.op == "BiasAdd").input.append(
            f"^{write_op.name}"
        )
        graph_def.node.extend(graph.as_graph_def().node)
        return call._replace(graph=graph_def.SerializeToString())

    write_edited_capture(lstm_capture, tmp_path, add_write_op)
    assert_export_fails("op_not_allowed", tmp_path, tmp_path / "a", format=format)
    assert not (tmp_path / "written").exists()


@pytest.mark.parametrize("option", ["--inputs", "--outputs"])
def test_export_rejects_tensor_outside_call(lstm_capture, option):
    assert_onnx_export_fails("tensor_not_found", lstm_capture, option, "absent", option=option)


@pytest.mark.parametrize("name", ["capture.json", "model.npz", "samples.npz", "pickle", "graph"])
def test_export_rejects_corrupt_capture(lstm_capture, tmp_path, name):
    graph = {"graph": b"\xff"} if name == "graph" else {}
    write_edited_capture(lstm_capture, tmp_path, lambda call: call._replace(**graph))
    if name == "pickle":
        np.savez(tmp_path / "samples.npz", x=np.array([{}]))
    elif not graph:
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:100])
    assert_onnx_export_fails("corrupt_capture", tmp_path, path=tmp_path)


def test_write_capture_replaces_only_its_own_files(lstm_capture, tmp_path):
    calls = read_capture(lstm_capture)
    (tmp_path / "model.npz").write_text("mine")
    for target in (tmp_path, tmp_path / "model.npz"):
        with expect_error("not_a_capture", path=target):
            validate_capture_target(target)
    with expect_error("not_a_capture"):
        write_capture(tmp_path, calls)
    assert (tmp_path / "model.npz").read_text() == "mine"

    directory = tmp_path / "capture"
    write_capture(directory, calls * 2)
    (directory / "notes.txt").write_text("mine")
    validate_capture_target(directory)
    write_capture(directory, calls)
    assert len(read_capture(directory)) == 1
    assert (directory / "notes.txt").read_text() == "mine"
