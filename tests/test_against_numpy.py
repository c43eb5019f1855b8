"""The tutorials' own graph code against short, independent NumPy versions."""

from common.options import TextOptions
from common.reader import compute_token_losses
from common.runtime.speedups import (
    add_gradients_in_one_product,
    condense_rows,
    transpose_weights_once,
)
from common.tasks.language import load as load_corpus
from common.tasks.regress import Descent
from common.tf1 import tf
from edited_scripts import list_demonstrations
from helpers import (
    create_session,
    import_script,
    load_variables,
    parse_metrics,
    read_run_json,
    run_in_process,
)

import numpy as np
import pytest

SEEDS = range(4)


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def run_lstm(x, kernel, bias, forget_bias=1.0, lengths=None):
    """Return the outputs [batch, time, units] and the final c and h, from a zero state."""
    c = h = np.zeros([len(x), len(bias) // 4])
    outputs = []
    for t in range(x.shape[1]):
        i, j, f, o = np.split(np.hstack([x[:, t], h]) @ kernel + bias, 4, axis=1)
        new_c = sigmoid(f + forget_bias) * c + sigmoid(i) * np.tanh(j)
        new_h = sigmoid(o) * np.tanh(new_c)
        is_active = True if lengths is None else (t < lengths)[:, None]
        c, h = np.where(is_active, new_c, c), np.where(is_active, new_h, h)
        outputs.append(new_h * is_active)
    return np.stack(outputs, axis=1), c, h


def randomize_variables(session, random):
    for variable in tf.trainable_variables():
        variable.load(random.uniform(-1, 1, variable.shape.as_list()), session)
    return session.run(tf.trainable_variables())


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("seed", SEEDS)
def test_02_unroll_matches_numpy(graph, seed):
    random = np.random.RandomState(seed)
    batch, steps, width, units = random.randint(1, 7, 4).tolist()
    x, cell = random.randn(batch, steps, width), tf.contrib.rnn.BasicLSTMCell(units)
    fetches = import_script("02").unroll(cell, tf.constant(x, tf.float32))
    with create_session() as session:
        expected, c, h = run_lstm(x, *randomize_variables(session, random))
        outputs, _, state = session.run(fetches)
    assert_close(np.stack(outputs, axis=1), expected)
    assert_close(state, [c, h])


def build_birnn_outputs(x, units):
    return import_script("01").BiRNN(x, tf.zeros([2 * units, 1]), 0.0, units)[1]


@pytest.mark.parametrize("seed", SEEDS)
def test_01_birnn_matches_numpy(graph, seed):
    random = np.random.RandomState(seed)
    batch, steps, width, units = random.randint(1, 7, 4).tolist()
    x = random.randn(batch, steps, width)
    outputs = build_birnn_outputs(tf.constant(x, tf.float32), units)
    with create_session() as session:
        variables = randomize_variables(session, random)
        forward = run_lstm(x, *variables[:2])[0]
        backward = run_lstm(x[:, ::-1], *variables[2:])[0][:, ::-1]
        actual = np.stack(session.run(outputs), axis=1)
    assert_close(actual, np.concatenate([forward, backward], axis=2))


@pytest.mark.parametrize("seed", SEEDS)
def test_04_encoder_with_lengths_matches_numpy(graph, seed):
    random = np.random.RandomState(seed)
    batch, steps, width, units = random.randint(2, 7, 4).tolist()
    ids, lengths = random.randint(50, size=[batch, steps]), random.randint(steps + 1, size=batch)
    fetches = import_script("04").build_encoder(
        tf.constant(ids), tf.constant(lengths), units, 2, width
    )
    with create_session() as session:
        embedding, *layers = randomize_variables(session, random)
        _, outputs, states = session.run(fetches)
    expected = embedding[ids]
    for kernel, bias, state in zip(layers[::2], layers[1::2], states):
        expected, c, h = run_lstm(expected, kernel, bias, lengths=lengths)
        assert_close(state, [c, h])
    assert_close(outputs, expected)


@pytest.mark.parametrize("seed", range(8))
def test_06_transposed_convolution_matches_numpy(graph, seed):
    random = np.random.RandomState(seed)
    batch, kernel_size, in_channels, out_channels = random.randint(1, 5, 4).tolist()
    size = int(random.randint(3, 10))
    y_size = (size + 1) // 2
    y = random.randn(batch, y_size, y_size, out_channels)
    kernel = random.randn(kernel_size, kernel_size, in_channels, out_channels)
    padded = np.zeros([batch, 2 * y_size + kernel_size, 2 * y_size + kernel_size, in_channels])
    for row, column, i, j in np.ndindex(y_size, y_size, kernel_size, kernel_size):
        padded[:, 2 * row + i, 2 * column + j] += y[:, row, column] @ kernel[i, j].T
    padding = max(2 * (y_size - 1) + kernel_size - size, 0) // 2
    expected = padded[:, padding : padding + size, padding : padding + size]
    arguments = (tf.constant(each, tf.float32) for each in (y, kernel))
    output = import_script("06").convolve_transposed(*arguments, [batch, size, size, in_channels])
    with create_session() as session:
        assert_close(session.run(output), expected)


def run_language_model(variables, ids, forget_bias):
    """Return the log probabilities [batch, time, vocabulary], and each layer's final c and h."""

    def select_variables(suffix):
        return [variables[name] for name in sorted(variables) if name.endswith(suffix)]

    outputs, states = select_variables("embedding")[0][ids], []
    for kernel, bias in zip(select_variables("cell/kernel"), select_variables("cell/bias")):
        outputs, c, h = run_lstm(outputs, kernel, bias, forget_bias)
        states += [c, h]
    [softmax_w] = select_variables("softmax_w") or [select_variables("embedding")[0].T]  # 11: tied
    logits = outputs @ softmax_w + select_variables("softmax_b")[0]
    return logits - np.log(np.exp(logits).sum(axis=-1, keepdims=True)), states


@pytest.fixture(scope="module")
def tiny_corpus():
    return load_corpus(TextOptions(max_words=300))


@pytest.mark.parametrize(
    ("number", "forget_bias", "options"),
    [
        ("02", 1, ["--lstm-size", 8]),
        ("03", 0, ["--hidden-size", 8]),
        ("11", 0, ["--hidden-size", 8, "--dropout", 0]),
    ],
    ids=["02", "03", "11"],
)
@pytest.mark.usefixtures("no_plots")
def test_training_carries_state_and_scores_exactly(
    tmp_path, monkeypatch, tiny_corpus, number, forget_bias, options
):
    """With frozen weights, five windows of one step must end in the state after five steps."""
    for name in list_demonstrations(import_script(number)):
        monkeypatch.setattr(import_script(number), name, lambda: None)
    frozen_options = "--learning-rate 1e-30 --num-steps 1 --batch-size 50 --max-words 300".split()
    result = run_in_process(number, *frozen_options, *options, "--epochs", 2, "--out", tmp_path)
    corpus, variables = tiny_corpus, load_variables(tmp_path)
    _, states = run_language_model(variables, corpus.train.reshape(50, 6)[:, :5], forget_bias)
    with np.load(tmp_path / f"model.ckpt-{read_run_json(tmp_path)['step']}.loop.npz") as archive:
        carried = [array for array in archive.values() if array.ndim == 2]
    np.testing.assert_allclose(carried, states, rtol=1e-3, atol=1e-7)

    if number == "02":  # 31 tokens are repeated to fill one window
        rows = np.resize(corpus.valid, [50, 2])
        log_probabilities, _ = run_language_model(variables, rows[:, :1], forget_bias)
        expected = np.exp(-log_probabilities[np.arange(50), 0, rows[:, 1]].mean())
        label = "valid perplexity, state carried"
    else:
        inputs = np.r_[corpus.start, corpus.test[:-1]][None]
        log_probabilities, _ = run_language_model(variables, inputs, forget_bias)
        expected = np.exp(-log_probabilities[0, np.arange(len(corpus.test)), corpus.test].mean())
        label = "Test Perplexity"
    assert float(parse_metrics(result.stdout)[label]) == pytest.approx(expected, rel=1e-5)


def test_11_sampled_loss_estimates_full_softmax_loss(graph):
    tutorial = import_script("11")
    options = tutorial.Options(hidden_size=8, dropout=0)
    corpus = load_corpus(options)
    model = tutorial.build_model(options, corpus.frequencies(), updates=1)
    windows = tutorial.cut_into_windows(corpus.train, 64, 16)[:8]
    sampled_losses, full_losses = [], []
    with create_session() as session:
        for seed, (words, targets) in enumerate(windows):
            candidates, positions = tutorial.sample_candidates(targets, model.p_sampled, [seed])
            feed = {model.words: words, model.candidates: candidates, model.positions: positions}
            sampled_losses.append(session.run(model.cost, feed))
            full_losses.append(compute_token_losses(session, words.T, targets.T).mean())
    # The correction also increases each target's logit, by -log(p_candidate).
    p_candidate = tutorial.compute_p_candidate(corpus.frequencies(), model.p_sampled, 64 * 16)
    correction = -np.log(p_candidate[np.array(windows)[:, 1]]).mean()
    assert np.mean(sampled_losses) + correction == pytest.approx(np.mean(full_losses), abs=0.03)


def compute_flat_gradients(gradients):
    """Evaluate `gradients` in a new session, with the same random variables at each call."""
    with create_session() as session:
        randomize_variables(session, np.random.RandomState(1))
        return np.concatenate([each.ravel() for each in session.run(gradients)])


def count_matmuls(tensor, attribute):
    """Count the MatMul ops that `tensor` depends on and whose boolean `attribute` is set."""
    subgraph = tf.graph_util.extract_sub_graph(tensor.graph.as_graph_def(), [tensor.op.name])
    return sum(node.op == "MatMul" and node.attr[attribute].b for node in subgraph.node)


@pytest.fixture
def birnn_gradients(graph):
    """The gradients of a 4-step BiRNN's outputs. The first is that of the forward kernel."""
    x = tf.constant(np.random.RandomState(0).randn(3, 4, 4), tf.float32)
    gradients = tf.gradients(build_birnn_outputs(x, 5), tf.trainable_variables())
    return [tf.identity(each) for each in gradients]


def test_transpose_weights_once_preserves_gradients(birnn_gradients):
    expected = compute_flat_gradients(birnn_gradients)
    assert count_matmuls(birnn_gradients[0], "transpose_b") > 0
    transpose_weights_once()
    assert count_matmuls(birnn_gradients[0], "transpose_b") == 0
    actual = compute_flat_gradients(birnn_gradients)
    np.testing.assert_allclose(actual, expected, rtol=1e-6, atol=1e-7)


def test_add_gradients_in_one_product_preserves_gradients(birnn_gradients):
    expected = compute_flat_gradients(birnn_gradients)
    assert count_matmuls(birnn_gradients[0], "transpose_a") == 4
    add_gradients_in_one_product()
    assert count_matmuls(birnn_gradients[0], "transpose_a") == 1
    assert_close(compute_flat_gradients(birnn_gradients), expected)


def test_11_long_preset_reuses_masks_and_drops_only_recurrent_weights(graph):
    options, captured = import_script("11").Options(preset="long"), {}

    def unroll_and_capture(lstm, inputs):
        outputs, *states = import_script("11").unroll(lstm, inputs)
        captured.update(inputs=inputs, kernel=lstm._kernel)
        return (outputs, *states)

    words = np.arange(1500).reshape(3, 500) % 500  # each batch column repeats one word for 3 steps
    rows, *_ = import_script("11").build_network(
        tf.constant(words), unroll_and_capture, tf.ones([500, 60]), options, True
    )
    with create_session() as session:
        rows, captured = session.run([rows, captured])
    for dropped in (captured["inputs"] == 0, rows.reshape(3, 500, 60) == 0):
        assert (dropped == dropped[0]).all()
    is_word_dropped = ~captured["inputs"][0].any(axis=1)
    assert is_word_dropped.mean() == pytest.approx(0.08, abs=0.03)
    assert np.mean(captured["inputs"][0, ~is_word_dropped] == 0) == pytest.approx(0.35, abs=0.02)
    assert captured["inputs"].mean() == pytest.approx(1, abs=0.05)
    assert captured["kernel"][:60].all()
    assert np.mean(captured["kernel"][60:] == 0) == pytest.approx(0.15, abs=0.02)


@pytest.mark.parametrize("n_rows", [3, 1500, 25_000])
def test_condense_rows_preserves_ridge_cost(graph, n_rows):
    random = np.random.RandomState(n_rows)
    x = random.randn(n_rows, 6) * 10.0 ** random.randint(-3, 4, 6) + random.randn(6)
    y = random.randn(n_rows) + 50
    model = import_script("07").build_model(n_rows, 6, 2.0, Descent(0.1, 0.9, 1))
    with create_session() as session:
        feed = condense_rows(session, model.cost, {model.x: x, model.y: y})
        weights, bias = randomize_variables(session, random)
        cost = session.run(model.cost, feed)
    assert len(feed[model.x]) <= 8
    assert cost == pytest.approx(
        np.sum((x @ weights[:, 0] + bias - y) ** 2) + 2 * np.sum(weights**2)
    )


def test_condense_rows_keeps_feed_for_absolute_error(graph, capsys):
    model = import_script("07").build_model(2000, 2, 0.0, Descent(0.1, 0.9, 1))
    random = np.random.RandomState(0)
    feed = {model.x: random.randn(2000, 2), model.y: random.randn(2000)}
    absolute_error = tf.reduce_mean(tf.abs(model.prediction - model.y))
    with create_session() as session:
        assert condense_rows(session, absolute_error, feed) is feed
    assert len(capsys.readouterr().err.splitlines()) == 1


def test_10_join_rows_pads_last_step(graph):
    x = np.arange(1, 15, dtype=np.float32).reshape(1, 7, 2)
    with create_session() as session:
        [steps] = session.run(import_script("10").join_rows(tf.constant(x), 3))
    assert steps.tolist() == [[1, 2, 3, 4, 5, 6], [7, 8, 9, 10, 11, 12], [13, 14, 0, 0, 0, 0]]


def test_10_sample_hard_examples_prefers_errors_and_excludes_none():
    errors, pool = np.where(np.arange(800) < 20, 1.0, 0.0), np.arange(800)
    chosen = [
        import_script("10").sample_hard_examples(pool, errors, 100, (0, step))
        for step in range(200)
    ]
    frequencies = np.bincount(np.concatenate(chosen), minlength=800) / 200
    assert frequencies[:20].min() > 0.9
    assert 0 < frequencies[20:].min() < frequencies[20:].max() < 0.25


@pytest.mark.parametrize(
    ("number", "axes"), [("02", (0, 1)), ("03", (0, 1)), ("11", (1, 0))], ids=["02", "03", "11"]
)
def test_cut_into_windows_continues_each_row(number, axes):
    windows = np.array(import_script(number).cut_into_windows(np.arange(1003), 4, 7))
    words, targets = windows.transpose(1, 2 + axes[0], 0, 2 + axes[1]).reshape(2, 4, -1)
    np.testing.assert_equal(words, 250 * np.arange(4)[:, None] + np.arange(35 * 7))
    np.testing.assert_equal(targets, words + 1)
