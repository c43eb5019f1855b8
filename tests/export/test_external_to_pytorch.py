"""Exporting external checkpoints to PyTorch. tests/consumers loads them in real PyTorch."""

import json
import shutil
from types import SimpleNamespace

from common.export.pytorch import lstm
from common.tf1 import tf

import numpy as np
import pytest
from export_helpers import assert_export_fails, requires_tf1, run_export
from external_models import (
    ARCHITECTURES,
    X,
    ZoneoutCell,
    build_dynamic_rnn,
    build_static_rnn,
    create_stacked_cell,
    rnn_cell,
    save_checkpoint,
)


def assert_export_reproduces(path, expected, modules=("lstm",), x=X):
    """Assert that the exported `modules`, applied in order, map `x` to `expected`."""
    arrays = np.load(path)
    for module in modules:
        keys = [key for key in arrays if key.startswith(f"{module}.")]
        x, _ = lstm.run_lstm({key.split(".")[1]: arrays[key] for key in keys}, x)
    np.testing.assert_allclose(x, expected, atol=1e-5)


@pytest.fixture
def target(tmp_path):
    return tmp_path / "model.npz"


@pytest.fixture(scope="module")
def original_checkpoint(tmp_path_factory):
    directory = tmp_path_factory.mktemp("basic")
    outputs = save_checkpoint(ARCHITECTURES["basic"], directory, tf.train.AdamOptimizer())
    return SimpleNamespace(directory=directory, outputs=outputs)


@pytest.fixture
def checkpoint(original_checkpoint, tmp_path):
    """A copy of the checkpoint, so that the path in its `checkpoint` file points elsewhere."""
    directory = shutil.copytree(original_checkpoint.directory, tmp_path / "模型 [1]")
    return SimpleNamespace(directory=directory, outputs=original_checkpoint.outputs)


def test_export_reports_and_stores_lstm_weights_and_sample(checkpoint, target):
    report = run_export(checkpoint.directory, target).stdout.splitlines()
    assert "lstm: nn.LSTM(input_size=4, hidden_size=3, num_layers=1)" in report
    assert "lstm layer 0: rnn/basic_lstm_cell, forget_bias 0.5" in report
    assert "unchanged: head/kernel [3, 8]" in report
    assert len([line for line in report if line.startswith("left out: ")]) == 1
    assert_export_reproduces(target, checkpoint.outputs)

    arrays = np.load(target)
    assert {name for name in arrays if "lstm" not in name} == {"head/kernel", "head/bias", "birnn"}
    assert_export_reproduces(target, arrays["sample.output.lstm"], x=arrays["sample.input.lstm"])
    assert json.loads(arrays["birnn"].item())["lstms"]["lstm"]["hidden_size"] == 3


def test_sample_option_supplies_parity_inputs(checkpoint, target, tmp_path):
    options = ("--sample", tmp_path / "sample.npz")
    np.savez(tmp_path / "sample.npz", misspelled=X)
    assert_export_fails("unknown_sample_input", checkpoint.directory, target, *options)
    np.savez(tmp_path / "sample.npz", Placeholder=X)
    run_export(checkpoint.directory, target, *options)
    np.testing.assert_allclose(np.load(target)["sample.input.lstm"], X)


@pytest.mark.parametrize("name", [name for name in ARCHITECTURES if name != "basic"])
def test_export_converts_architecture_to_one_lstm(name, tmp_path, target):
    expected = save_checkpoint(ARCHITECTURES[name], tmp_path)
    run_export(tmp_path, target)
    assert_export_reproduces(target, expected)


def create_learned_state(cell, x):
    def tile_variable(size):
        return tf.tile(tf.Variable(tf.zeros([1, size])), [tf.shape(x)[0], 1])

    return tf.nest.map_structure(tile_variable, cell.state_size)


def build_bidirectional_with_learned_state(x):
    cells = create_stacked_cell(2), create_stacked_cell(2)
    states = [create_learned_state(cell, x) for cell in cells]
    return tf.concat(tf.nn.bidirectional_dynamic_rnn(*cells, x, None, *states)[0], 2)


def build_flat_learned_state(x):
    layers = [rnn_cell.BasicLSTMCell(size, state_is_tuple=False) for size in (3, 2)]
    cell = rnn_cell.MultiRNNCell(layers, state_is_tuple=False)
    return tf.nn.dynamic_rnn(cell, x, initial_state=create_learned_state(cell, x))[0]


@pytest.mark.parametrize(
    ("build_rnn", "modules"),
    [
        (build_bidirectional_with_learned_state, ["lstm"]),
        (build_flat_learned_state, ["lstm_1", "lstm_2"]),
    ],
    ids=["bidirectional", "flat_state"],
)
def test_export_stores_learned_initial_state(build_rnn, modules, tmp_path, target):
    expected = save_checkpoint(build_rnn, tmp_path)
    run_export(tmp_path, target)
    arrays, x = np.load(target), X
    for module in modules:
        parameters = {key.split(".")[1]: arrays[key] for key in arrays if key.startswith(module)}
        c, h = (arrays[f"sample.input.{module}.{name}"][:, :1] for name in "ch")
        x, _ = lstm.run_lstm(parameters, x, list(zip(c, h)))
    np.testing.assert_allclose(x, expected, atol=1e-5)


@pytest.mark.parametrize("loop", ["dynamic", "static"])
def test_export_checks_lstm_whose_lengths_are_computed(loop, tmp_path, target):
    def build_rnn(x):
        # Full for X, and 1 for inputs of magnitude below 1, such as those of the check.
        is_long = tf.reduce_max(tf.abs(x), [1, 2]) > 1
        lengths = 1 + 2 * tf.cast(is_long, tf.int64)
        cells = rnn_cell.LSTMCell(3), rnn_cell.LSTMCell(3)
        if loop == "static":
            steps = tf.unstack(x, axis=1)
            outputs, *_ = tf.nn.static_bidirectional_rnn(
                *cells, steps, None, None, "float", lengths
            )
            return tf.stack(outputs, axis=1)
        return tf.concat(tf.nn.bidirectional_dynamic_rnn(*cells, x, lengths, dtype="float")[0], 2)

    expected = save_checkpoint(build_rnn, tmp_path)
    run_export(tmp_path, target)
    assert_export_reproduces(target, expected)


def test_export_keeps_output_gate_before_handwritten_dropout(tmp_path, target):
    def build_rnn(x):
        outputs, _ = tf.nn.static_rnn(rnn_cell.LSTMCell(3), tf.unstack(x, axis=1), dtype="float")
        keep_prob = tf.placeholder_with_default(1.0, [])
        masks = [tf.floor(keep_prob + tf.random_uniform(tf.shape(h))) for h in outputs]
        return tf.stack([h * mask / keep_prob for h, mask in zip(outputs, masks)], axis=1)

    expected = save_checkpoint(build_rnn, tmp_path)
    run_export(tmp_path, target)
    assert_export_reproduces(target, expected)


def test_export_rejects_cell_that_depends_on_unproven_flag(tmp_path, target):
    class FlaggedCell(rnn_cell.LSTMCell):
        def call(self, x, state):
            output, state = super().call(x, state)
            return tf.cond(self.flag, lambda: 0.5 * output, lambda: output), state

    def build_rnn(x):
        cell = FlaggedCell(3)
        cell.flag = tf.placeholder_with_default(False, [], "is_test")
        return build_dynamic_rnn(cell, x)

    save_checkpoint(build_rnn, tmp_path)
    assert "is_test" in assert_export_fails("unproven_flag", tmp_path, target)


def test_export_rejects_moving_average_weights(tmp_path, target):
    def build_rnn(x):
        outputs = build_static_rnn(rnn_cell.LSTMCell(3), x)
        tf.train.ExponentialMovingAverage(0.9).apply(tf.trainable_variables())
        return outputs

    save_checkpoint(build_rnn, tmp_path)
    assert_export_fails("moving_average_weights", tmp_path, target)


@requires_tf1
def test_export_converts_fused_cells(tmp_path, target):
    def build_rnn(x):
        x = build_dynamic_rnn(tf.contrib.rnn.LSTMBlockCell(3, forget_bias=0.25), x)
        x, _ = tf.contrib.rnn.LSTMBlockFusedCell(2)(tf.transpose(x, [1, 0, 2]), dtype=tf.float32)
        return tf.transpose(x, [1, 0, 2])

    expected = save_checkpoint(build_rnn, tmp_path)
    run_export(tmp_path, target)
    assert_export_reproduces(target, expected, ["lstm_1", "lstm_2"])


@requires_tf1
def test_export_rejects_fused_cell_with_clipping(tmp_path, target):
    save_checkpoint(
        lambda x: build_dynamic_rnn(tf.contrib.rnn.LSTMBlockCell(3, cell_clip=9.0), x), tmp_path
    )
    assert_export_fails("unsupported_clipping", tmp_path, target)


def test_export_splits_layers_of_different_sizes(tmp_path, target):
    cell = rnn_cell.MultiRNNCell([rnn_cell.LSTMCell(3), rnn_cell.LSTMCell(2)])
    expected = save_checkpoint(lambda x: build_dynamic_rnn(cell, x), tmp_path)
    run_export(tmp_path, target)
    assert_export_reproduces(target, expected, ["lstm_1", "lstm_2"])


def test_export_does_not_pair_forward_cells_named_fw_and_bw(tmp_path, target):
    def build_rnn(x):
        outputs = [
            tf.nn.dynamic_rnn(rnn_cell.LSTMCell(3), x, dtype=tf.float32, scope=scope)[0]
            for scope in ("fw", "bw")
        ]
        return tf.concat(outputs, 2)

    expected = save_checkpoint(build_rnn, tmp_path)
    run_export(tmp_path, target)
    arguments = json.loads(np.load(target)["birnn"].item())["lstms"]
    assert [module["bidirectional"] for module in arguments.values()] == [False, False]
    assert_export_reproduces(target, expected[..., :3], ["lstm_1"])
    assert_export_reproduces(target, expected[..., 3:], ["lstm_2"])


def test_export_checks_model_copies_with_different_batch_sizes(tmp_path, target):
    with tf.Graph().as_default(), tf.Session() as session:
        cell = rnn_cell.LSTMCell(3)
        for batch_size in (20, 1):
            x = tf.placeholder(tf.float32, [batch_size, 4])
            zero_state = cell.zero_state(20, tf.float32)
            cell(x, [tf.placeholder_with_default(zeros, [None, 3]) for zeros in zero_state])
        session.run(tf.global_variables_initializer())
        tf.train.Saver().save(session, str(tmp_path / "model"))
    assert "lstm: nn.LSTM(input_size=4, hidden_size=3" in run_export(tmp_path, target).stdout


WRAPPED_CELLS = {
    "residual": lambda: rnn_cell.MultiRNNCell(
        [rnn_cell.LSTMCell(4), rnn_cell.ResidualWrapper(rnn_cell.LSTMCell(4))]
    ),
    "zoneout": lambda: ZoneoutCell(4),
    "highway": lambda: tf.contrib.rnn.HighwayWrapper(rnn_cell.LSTMCell(4)),
    "attention": lambda: tf.contrib.rnn.AttentionCellWrapper(rnn_cell.LSTMCell(4), 3),
}


@requires_tf1
@pytest.mark.parametrize(
    ("name", "loop", "code"),
    [
        ("residual", "static", "unsupported_skip_connection"),
        ("zoneout", "static", "unsupported_state_update"),
        ("highway", "static", "unsupported_skip_connection"),
        ("attention", "static", "unsupported_output_feedback"),
        *[(name, "dynamic", "lstm_mismatch") for name in WRAPPED_CELLS],
    ],
)
def test_export_rejects_wrapped_cell_and_suggests_onnx(name, loop, code, tmp_path, target):
    build_rnn = build_static_rnn if loop == "static" else build_dynamic_rnn
    save_checkpoint(lambda x: build_rnn(WRAPPED_CELLS[name](), x), tmp_path)
    assert "--format onnx" in assert_export_fails(code, tmp_path, target, option="--format")


# By name: the cell's class and options, the error code, and values in the message.
UNSUPPORTED_CELLS = {
    "gru": ("GRUCell", {}, "unsupported_gru", ["rnn/gru_cell"]),
    "named_gru": ("GRUCell", {"name": "memory"}, "unsupported_gru", ["rnn/memory"]),
    "plain_rnn": ("BasicRNNCell", {}, "unsupported_plain_rnn", ["rnn/basic_rnn_cell"]),
    "peepholes": ("LSTMCell", {"use_peepholes": True}, "unsupported_peepholes", ["rnn/lstm_cell"]),
    "cell_clip": ("LSTMCell", {"cell_clip": 50.0}, "unsupported_clipping", ["rnn/lstm_cell"]),
    "proj_clip": ("LSTMCell", {"num_proj": 2, "proj_clip": 50.0}, "unsupported_clipping", []),
    "full_size_projection": ("LSTMCell", {"num_proj": 3}, "unsupported_projection", []),
    "relu": ("BasicLSTMCell", {"activation": tf.nn.relu}, "unsupported_cell_op", ["Relu", "Tanh"]),
    "named_softsign": (
        "LSTMCell",
        {"activation": tf.nn.softsign, "name": "memory"},
        "unsupported_cell_op",
        ["rnn/memory", "Softsign"],
    ),
}


@pytest.mark.parametrize("name", UNSUPPORTED_CELLS)
def test_export_rejects_unsupported_cell(name, tmp_path, target):
    class_name, cell_options, code, expected_values = UNSUPPORTED_CELLS[name]
    cell_class = getattr(rnn_cell, class_name)
    save_checkpoint(lambda x: build_static_rnn(cell_class(3, **cell_options), x), tmp_path)
    message = assert_export_fails(code, tmp_path, target)
    for value in expected_values:
        assert value in message


def test_export_rejects_model_without_lstm(tmp_path, target):
    save_checkpoint(lambda x: x, tmp_path)  # its head's kernel, [4, 8], has the shape of an LSTM's
    assert_export_fails("no_lstm", tmp_path, target)


def test_export_reads_tensorflow_0_12_names_with_and_without_graph(tmp_path, target):
    def map_name(name):
        name = name.replace("multi_rnn_cell/cell_", "MultiRNNCell/Cell")
        name = name.replace("lstm_cell/kernel", "BasicLSTMCell/Linear/Matrix")
        return name.replace("lstm_cell/bias", "BasicLSTMCell/Linear/Bias")

    expected = save_checkpoint(
        lambda x: build_static_rnn(create_stacked_cell(2), x), tmp_path, map_name=map_name
    )
    assert "lstm gives: " in run_export(tmp_path, target).stdout
    assert_export_reproduces(target, expected)
    (tmp_path / "model.ckpt-7.meta").unlink()
    run_export(tmp_path, tmp_path / "no_graph.npz", "--forget-bias", 1)
    assert_export_reproduces(tmp_path / "no_graph.npz", expected)


def build_without_forget_bias(x):
    return build_static_rnn(create_stacked_cell(2, forget_bias=0.0), x)


def test_export_reads_tensorflow_1_0_names_without_graph(tmp_path, target):
    def map_name(name):
        return name.replace("cell/kernel", "cell/weights").replace("cell/bias", "cell/biases")

    optimizer = tf.train.RMSPropOptimizer(0.1, name="CustomSlot")
    expected = save_checkpoint(build_without_forget_bias, tmp_path, optimizer, map_name)
    (tmp_path / "model.ckpt-7.meta").unlink()
    assert_export_fails("missing_option", tmp_path, target, option="--forget-bias")
    result = run_export(tmp_path, target, "--forget-bias", 0)
    assert "lstm is not checked: no graph shows it" in result.stdout.splitlines()
    assert "cell_clip=" in result.stderr
    assert_export_reproduces(target, expected)
    assert not [name for name in np.load(target) if "CustomSlot" in name]


def test_export_infers_zero_forget_bias_for_cudnn_names(tmp_path, target):
    def map_name(name):
        return name.replace("lstm_cell", "cudnn_compatible_lstm_cell")

    expected = save_checkpoint(build_without_forget_bias, tmp_path, map_name=map_name)
    run_export(tmp_path, target)
    assert_export_reproduces(target, expected)
    (tmp_path / "model.ckpt-7.meta").unlink()  # now only the names give the forget_bias
    run_export(tmp_path, tmp_path / "no_graph.npz")
    assert_export_reproduces(tmp_path / "no_graph.npz", expected)


def test_forget_bias_option_must_match_graph(checkpoint, target):
    message = assert_export_fails(
        "option_conflict", checkpoint.directory, target, "--forget-bias", 1, option="--forget-bias"
    )
    assert "0.5" in message


def test_export_fails_if_conversion_is_wrong(checkpoint, target, monkeypatch):
    convert_cell = lstm._convert_cell
    monkeypatch.setattr(
        lstm, "_convert_cell", lambda cell: convert_cell(cell._replace(forget_bias=0.0))
    )
    assert_export_fails("lstm_mismatch", checkpoint.directory, target)


@pytest.mark.parametrize(
    "name", ["checkpoint", "model.ckpt-7", "model.ckpt-7.meta", "model.ckpt-7.data-00000-of-00001"]
)
def test_export_accepts_any_checkpoint_file(checkpoint, name, target):
    run_export(checkpoint.directory / name, target)
    assert_export_reproduces(target, checkpoint.outputs)


def test_export_selects_checkpoint_by_pointer_file(checkpoint, tmp_path, target):
    directory = checkpoint.directory
    shutil.copy(directory / "model.ckpt-7.index", directory / "model.ckpt-9.index")
    (directory / "model.ckpt-7.meta").rename(directory / "model.ckpt-0.meta")
    pointer = directory / "checkpoint"
    pointer.write_text(r'model_checkpoint_path: "D:\\\346\250\241\\model.ckpt-7"')
    run_export(directory, target)
    assert_export_reproduces(target, checkpoint.outputs)
    pointer.unlink()
    assert_export_fails("ambiguous_checkpoint", directory, tmp_path / "other.npz", path=directory)


@pytest.mark.parametrize(
    ("suffix", "code"),
    [
        ("index", "corrupt_checkpoint"),
        ("meta", "corrupt_graph_file"),
        ("data-00000-of-00001", "corrupt_checkpoint"),
    ],
)
def test_export_rejects_truncated_file(checkpoint, suffix, code, target):
    path = checkpoint.directory / f"model.ckpt-7.{suffix}"
    path.write_bytes(path.read_bytes()[:101])
    assert_export_fails(code, checkpoint.directory, target)


def test_savedmodel_format_rejects_external_model(checkpoint, target):
    message = assert_export_fails("not_a_run", checkpoint.directory, target, format="savedmodel")
    assert "--format onnx" in message


def test_export_rejects_keras_file(tmp_path, target):
    path = tmp_path / "model.h5"
    path.write_bytes(b"\x89HDF\r\n\x1a\n" + bytes(100))
    assert_export_fails("keras_model", path, target, path=path)


@pytest.mark.parametrize("name", [".", "missing", "table.csv"])
def test_export_rejects_path_without_model(name, tmp_path, target):
    (tmp_path / "table.csv").write_text("a,b\n")
    assert_export_fails("not_a_model", tmp_path / name, target, path=tmp_path / name)


def test_export_reads_v1_checkpoint(tmp_path, target):
    expected = save_checkpoint(ARCHITECTURES["basic"], tmp_path, write_version=tf.train.SaverDef.V1)
    run_export(tmp_path / "model.ckpt-7", target)
    assert_export_reproduces(target, expected)


@pytest.mark.parametrize("as_text", [False, True], ids=["binary", "text"])
def test_export_reads_savedmodel(original_checkpoint, as_text, tmp_path, target):
    with tf.Graph().as_default(), tf.Session() as session:
        prefix = str(original_checkpoint.directory / "model.ckpt-7")
        tf.train.import_meta_graph(f"{prefix}.meta").restore(session, prefix)
        builder = tf.saved_model.Builder(str(tmp_path / "model"))
        builder.add_meta_graph_and_variables(session, ["serve"])
        builder.save(as_text)
    run_export(tmp_path / "model", target)
    assert_export_reproduces(target, original_checkpoint.outputs)
