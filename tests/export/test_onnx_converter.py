"""Converting graphs to ONNX. The reference is TensorFlow, on the graph as it was built."""

from collections import Counter

from common.export.frozen import FrozenGraph, build_signature
from common.export.onnx import model_file
from common.export.onnx.converter import write_onnx
from common.export.parity import Sample
from common.graphs.editing import replace_with_placeholder
from common.session import session_config
from common.tf1 import tf
from helpers import expect_error

import numpy as np
import onnx
import onnxruntime
import pytest
from export_helpers import requires_tf1

rnn_cell = tf.nn.rnn_cell
# In turn: padding in every row, an empty row, a single step, and only empty rows.
LENGTHS = [[4, 2, 1], [0, 5], [1], [0, 0]]


def generate_inputs(lengths):
    rng = np.random.RandomState(len(lengths))
    step_count = 1 if lengths == [1] else 5
    x = rng.randn(len(lengths), step_count, 4).astype(np.float32)
    return {"x": x, "lengths": np.array(lengths, np.int32)}


def freeze_graph(build_outputs, all_lengths=LENGTHS, add_shapes=True):
    """Return the FrozenGraph of `build_outputs(x, lengths)`, with random weights."""
    with tf.Graph().as_default() as graph, tf.Session(config=session_config()) as session:
        x = tf.placeholder(tf.float32, [None, None, 4], "x")
        lengths = tf.placeholder(tf.int32, [None], "lengths")
        with tf.variable_scope("model", initializer=tf.random_uniform_initializer(-1, 1)):
            tf.set_random_seed(0)
            tensors = tf.nest.flatten(build_outputs(x, lengths))
        outputs = {f"y{n}": tf.identity(tensor, f"y{n}") for n, tensor in enumerate(tensors)}
        session.run(tf.global_variables_initializer())
        samples = [
            Sample(inputs, session.run(outputs, {x: inputs["x"], lengths: inputs["lengths"]}))
            for inputs in map(generate_inputs, all_lengths)
        ]
        graph_def = tf.graph_util.convert_variables_to_constants(
            session, graph.as_graph_def(add_shapes=add_shapes), list(outputs)
        )
        info = build_signature(graph, ["x", "lengths"], list(outputs))
    return FrozenGraph(graph_def, info, samples[0], samples[1:])


def assert_converts(model, directory):
    """Assert that the export matches TensorFlow, and return the counts of its top-level ops."""
    path = directory / "model.onnx"
    assert write_onnx(model, path) < 2e-5
    onnx.checker.check_model(str(path))
    session = onnxruntime.InferenceSession(str(path))  # with its optimizers, as a user opens it
    for actual, expected in zip(
        session.run(None, model.sample.inputs), model.sample.outputs.values()
    ):
        np.testing.assert_allclose(actual, expected, atol=2e-5)
    return Counter(node.op_type for node in onnx.load(str(path)).graph.node)


def run_rnn(cell, x, lengths):
    """Start from a nonzero state, which an empty row must keep."""
    zeros = cell.zero_state(tf.shape(x)[0], tf.float32)
    state = tf.nest.map_structure(lambda tensor: tensor + x[:, 0, :1], zeros)
    return tf.nn.dynamic_rnn(cell, x, lengths, state)


@pytest.mark.parametrize("has_lengths", [True, False], ids=["lengths", "no_lengths"])
def test_stock_cells_become_lstm_and_gru_nodes(has_lengths, tmp_path):
    def build_outputs(x, lengths):
        # The names sort in another order than the layers.
        cells = [
            rnn_cell.LSTMCell(3, forget_bias=0.5, name="c"),
            rnn_cell.GRUCell(2, name="b"),
            rnn_cell.BasicLSTMCell(3, name="a"),
        ]
        return run_rnn(rnn_cell.MultiRNNCell(cells), x, lengths if has_lengths else None)

    op_counts = assert_converts(freeze_graph(build_outputs), tmp_path)
    assert (op_counts["LSTM"], op_counts["GRU"], op_counts["Loop"]) == (2, 1, 0)


MODIFIED_CELLS = {
    "residual": lambda: rnn_cell.ResidualWrapper(rnn_cell.LSTMCell(4)),
    "clipped": lambda: rnn_cell.LSTMCell(3, cell_clip=0.3),
    "relu_gru": lambda: rnn_cell.GRUCell(3, activation=tf.nn.relu),
}


@pytest.mark.parametrize("name", MODIFIED_CELLS)
def test_modified_cell_stays_loop(name, tmp_path):
    model = freeze_graph(lambda x, lengths: run_rnn(MODIFIED_CELLS[name](), x, lengths))
    assert assert_converts(model, tmp_path)["Loop"] == 1


def build_nested_control_flow(x, lengths):
    """A loop with a growing variable, around a conditional, around another loop."""

    def append_step(step, rows):
        row = tf.cond(
            step < tf.reduce_max(lengths),
            lambda: tf.foldl(tf.add, tf.transpose(x[:, step], [1, 0])),
            lambda: tf.zeros_like(x[:, 0, 0]),
        )
        return step + 1, tf.concat([rows, row[None]], 0)

    shapes = (tf.TensorShape([]), tf.TensorShape([None, None]))
    initial = (0, tf.zeros([0, tf.shape(x)[0]]))
    return tf.while_loop(lambda step, _: step < tf.shape(x)[1], append_step, initial, shapes)


def build_one_hot(x, lengths):
    ids = tf.stack([lengths - 1, lengths], 1)  # from -1 to 5
    return tf.one_hot(ids, 4), tf.one_hot(ids, 4, 7, -2, axis=1)


def build_floor_division(x, lengths):
    return [((lengths - 3) // divisor, (lengths - 3) % divisor) for divisor in (2, -2)]


def build_ctc_decoder(x, lengths):
    logits = tf.transpose(x[:, :, :3], [1, 0, 2])
    results = [tf.nn.ctc_greedy_decoder(logits, lengths, merge) for merge in (True, False)]
    return [(tf.sparse.to_dense(text, -1), text.indices, score) for [text], score in results]


def build_masked_softmax(x, lengths):
    is_valid = tf.sequence_mask(tf.maximum(lengths, 1), tf.shape(x)[1])
    return tf.nn.softmax(tf.where(is_valid, x[:, :, 0], tf.log(0 * x[:, :, 0])))


def build_checked_identity(x, lengths):
    with tf.control_dependencies([tf.assert_non_negative(lengths)]):
        return tf.ensure_shape(tf.check_numerics(x, "x"), [None, None, 4])


def build_constant_cond(x, lengths):
    is_training = tf.logical_not(tf.placeholder_with_default(True, []))
    return tf.cond(is_training, lambda: tf.lgamma(x), lambda: 2 * x)  # Lgamma has no equivalent


def build_sharded_lookup(x, lengths):
    shards = [tf.get_variable(f"shard_{index}", [3, 2]) for index in range(2)]
    return tf.nn.embedding_lookup(shards, lengths)


def build_unrolled_rnn(x, lengths):
    steps = tf.unstack(tf.gather(x, [0, 0, 0], axis=1), axis=1)
    return tf.nn.static_rnn(rnn_cell.GRUCell(2), steps, dtype=tf.float32, sequence_length=lengths)


@pytest.mark.parametrize(
    "build_outputs",
    [
        build_nested_control_flow,
        build_one_hot,
        build_floor_division,
        build_ctc_decoder,
        build_masked_softmax,
        build_checked_identity,
        build_constant_cond,
        build_sharded_lookup,
        build_unrolled_rnn,
    ],
)
def test_graph_matches_tensorflow(build_outputs, tmp_path):
    assert_converts(freeze_graph(build_outputs), tmp_path)


def test_graph_without_recorded_shapes_matches_tensorflow(tmp_path):
    assert_converts(freeze_graph(build_nested_control_flow, add_shapes=False), tmp_path)


def build_beam_search(x, lengths):
    seq2seq = tf.contrib.seq2seq
    memory, memory_lengths = seq2seq.tile_batch((x, lengths), 2)
    attention = seq2seq.BahdanauAttention(3, memory, memory_lengths)
    cell = seq2seq.AttentionWrapper(rnn_cell.GRUCell(3), attention)
    state = cell.zero_state(tf.shape(memory)[0], tf.float32)
    embedding, start_ids = tf.get_variable("embedding", [5, 3]), tf.zeros_like(lengths)
    decoder = seq2seq.BeamSearchDecoder(
        cell, embedding, start_ids, 1, state, 2, tf.layers.Dense(5), length_penalty_weight=0.6
    )
    outputs, _, _ = seq2seq.dynamic_decode(decoder, maximum_iterations=2 * tf.reduce_max(lengths))
    return outputs.predicted_ids, outputs.beam_search_decoder_output.scores


def build_crf_decoder(x, lengths):
    return tf.contrib.crf.crf_decode(x, tf.get_variable("transitions", [4, 4]), lengths)


def build_block_cells(x, lengths):
    rnn = tf.contrib.rnn
    x, _ = run_rnn(rnn.GRUBlockCellV2(3), x, lengths)
    cell = rnn.LSTMBlockFusedCell(2, cell_clip=0.2, use_peephole=True, name="clipped")
    x, state = cell(tf.transpose(x, [1, 0, 2]), dtype=tf.float32, sequence_length=lengths)
    return state, rnn.LSTMBlockFusedCell(2)(x, dtype=tf.float32, sequence_length=lengths)


@requires_tf1
@pytest.mark.parametrize(
    ("build_outputs", "all_lengths"),
    [
        (build_beam_search, [[4, 2, 1], [1]]),  # attention asserts that no row is empty
        (build_crf_decoder, LENGTHS),
        (build_block_cells, LENGTHS),
    ],
    ids=["beam_search", "crf", "block_cells"],
)
def test_contrib_graph_matches_tensorflow(build_outputs, all_lengths, tmp_path):
    assert_converts(freeze_graph(build_outputs, all_lengths), tmp_path)


def build_history_reader(x, lengths):
    def write_next(step, array):
        return step + 1, array.write(step, array.read(step - 1) + 1)

    array = tf.TensorArray(tf.float32, 3, clear_after_read=False).write(0, x)
    return tf.while_loop(lambda step, _: step < 3, write_next, (1, array))[1].stack()


@pytest.mark.parametrize(
    ("build_outputs", "cause"),
    [
        (lambda x, lengths: tf.nn.ctc_beam_search_decoder(x, [1] * 5, 2)[1], "CTCBeamSearch"),
        (build_history_reader, "TensorArray"),
    ],
    ids=["op", "tensor_array"],
)
def test_graph_without_equivalent_is_rejected(build_outputs, cause, tmp_path):
    with expect_error("onnx_conversion_failed") as error:
        write_onnx(freeze_graph(build_outputs, LENGTHS[:1]), tmp_path / "model.onnx")
    assert cause in str(error.value)


@pytest.fixture(scope="module")
def model_with_separate_weights():
    model = freeze_graph(lambda x, lengths: run_rnn(rnn_cell.LSTMCell(3), x, lengths))
    [node] = [node for node in model.graph_def.node if node.name.endswith("/kernel")]
    kernel = tf.make_ndarray(node.attr["value"].tensor)
    replace_with_placeholder(node, tf.float32, tf.TensorShape(kernel.shape))
    return model._replace(weights={node.name: np.asfortranarray(kernel)})


def test_separate_weights_become_initializers(model_with_separate_weights, tmp_path):
    assert assert_converts(model_with_separate_weights, tmp_path)["LSTM"] == 1
    graph = onnx.load(str(tmp_path / "model.onnx")).graph
    assert [value.name for value in graph.input] == ["x", "lengths"]


def test_large_constant_becomes_initializer(tmp_path):
    model = freeze_graph(
        lambda x, lengths: tf.gather(tf.get_variable("table", [6, 50_000]), lengths)
    )
    assert_converts(model, tmp_path)
    initializers = onnx.load(str(tmp_path / "model.onnx")).graph.initializer
    assert "model/table" in [tensor.name for tensor in initializers]


def test_model_above_size_limit_is_rejected(model_with_separate_weights, tmp_path, monkeypatch):
    monkeypatch.setattr(model_file, "MAX_MODEL_BYTES", 300)  # the kernel has 336
    with expect_error("model_too_large", option="--inputs"):
        write_onnx(model_with_separate_weights, tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())
