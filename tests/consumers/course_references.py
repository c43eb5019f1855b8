"""Print the inputs, weights and outputs of the course's TensorFlow models, as JSON.

test_course.py runs this with birnn's Python. An array is written as {"array": nested lists}.
"""

import json
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

ROOT = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(ROOT), str(ROOT / "tests")]

from common.catalogue import TUTORIALS  # noqa: E402
from common.tf1 import tf  # noqa: E402
from minimal_scripts import run_minimal_script  # noqa: E402

import numpy as np  # noqa: E402

rng = np.random.RandomState(0)


def load_tutorial(number):
    return SimpleNamespace(**runpy.run_path(str(TUTORIALS[number])))


def generate_floats(*shape):
    return rng.uniform(-1, 1, shape).astype(np.float32)


def evaluate_with_random_weights(fetches, feed=None):
    """Return `fetches` and `weights`, in creation order. No bias is 0, which would hide errors."""
    variables = tf.trainable_variables()
    with tf.Session() as session:
        for variable in variables:
            variable.load(generate_floats(*variable.shape.as_list()), session)
        return session.run({**fetches, "weights": variables}, feed)


def get_variables(script):
    return script.session.graph.get_collection(tf.GraphKeys.TRAINABLE_VARIABLES)


def compute_rnn_reference():
    tutorial = load_tutorial("00")
    x, weights = tutorial.make_example(steps=6, gain=1.0)
    x = tf.constant(x, tf.float32)
    cell = tf.nn.rnn_cell.BasicRNNCell(len(weights.b))
    hidden_states, _ = tf.nn.dynamic_rnn(cell, x, dtype=tf.float32, time_major=True)
    with tf.Session() as session:
        cell.weights[0].load(np.vstack([weights.U, weights.W]), session)
        cell.weights[1].load(weights.b, session)
        return session.run(dict(x=x, hidden_states=hidden_states, weights=cell.weights))


def compute_language_model_reference():
    """Two consecutive windows, with the state carried and without an update."""
    script = run_minimal_script("language_model", max_words=100)
    variables = get_variables(script)
    with script.session.graph.as_default():
        gradients = list(map(tf.convert_to_tensor, tf.gradients(script.loss, variables)))
    state, windows = script.session.run(script.initial_state), []
    for words, targets in script.valid_dataset[:2]:
        feed = {script.words: words, script.target: targets, script.initial_state: state}
        *results, state = script.session.run([script.loss, gradients, script.final_state], feed)
        windows.append([words, targets, *results])
    return dict(windows=windows, weights=script.session.run(variables))


def compute_stacked_lstm_reference():
    tutorial = load_tutorial("03")
    words = tf.constant(rng.randint(7, size=[3, 4]))
    logits, _, state = tutorial.build_network(
        words, tutorial.unroll, tutorial.Options(hidden_size=5), vocab_size=7
    )
    return evaluate_with_random_weights(dict(words=words, logits=logits, state=state))


def compute_row_classifier_reference():
    images = tf.constant(generate_floats(2, 4, 3))
    kernel, bias = tf.Variable(tf.zeros([10, 6])), tf.Variable(tf.zeros([6]))
    logits, outputs = load_tutorial("01").BiRNN(images, kernel, bias, n_hidden=5)
    return evaluate_with_random_weights(
        dict(images=images, logits=logits, outputs=tf.stack(outputs, axis=1))
    )


def compute_padding_reference():
    """Tutorial 04's encoder, with its loss. The rows are unsorted, and all end in padding."""
    tutorial = load_tutorial("04")
    ids, targets = map(tf.constant, rng.randint(tutorial.VOCAB_SIZE, size=[2, 3, 6]))
    lengths = tf.constant([2, 5, 3])
    inputs, outputs, state = tutorial.build_encoder(ids, lengths, 5, rnn_num_layers=2, embed_dim=4)
    logits = tf.layers.dense(outputs, tutorial.VOCAB_SIZE)
    loss = tf.losses.sparse_softmax_cross_entropy(targets, logits, tf.sequence_mask(lengths, 6))
    return evaluate_with_random_weights(
        dict(
            inputs=inputs, lengths=lengths, targets=targets, outputs=outputs, state=state,
            logits=logits, loss=loss,
        )
    )  # fmt: skip


def compute_tagger_reference():
    script = run_minimal_script("bilstm_crf", embedding_size=4, n_hidden=5, epoch_count=0)
    inputs = dict(tokens=script.tokens, tags=script.tags, lengths=script.lengths)
    tokens, tags, _ = script.train_batches[1]
    lengths = np.array([2, tokens.shape[1], 1])
    feed = {tuple(inputs.values()): (tokens[:3], tags[:3], lengths)}
    with script.session.graph.as_default():
        fetches = dict(inputs, emissions=script.emissions, loss=script.loss)
        return evaluate_with_random_weights(fetches, feed)


def compute_seq2seq_reference():
    script = run_minimal_script("seq2seq", rnn_size=12, rnn_num_layers=2, update_count=60)
    inputs = dict(
        source=script.rnn_inputs,
        lengths=script.source_sequence_len,
        previous_tokens=script.decoder_inputs,
    )
    valid = script.valid
    previous_tokens = np.insert(valid.targets[:, :-1], 0, script.go_id, axis=1)
    feed = {tuple(inputs.values()): (valid.sources, valid.source_lengths, previous_tokens)}
    outputs = dict(logits=script.logits, weights=get_variables(script))
    results = script.session.run({**inputs, **outputs}, feed)
    return dict(results, go_id=script.go_id, predictions=script.predictions)


def compute_attention_reference():
    queries, memory = tf.constant(generate_floats(2, 3, 5)), tf.constant(generate_floats(2, 4, 5))
    lengths = tf.constant([2, 4])
    attended, _ = load_tutorial("14").attend(queries, memory, lengths)
    return evaluate_with_random_weights(
        dict(queries=queries, memory=memory, lengths=lengths, attended=attended)
    )


def compute_forecaster_reference():
    script = run_minimal_script("forecast", lstm_size=5, update_count=0)
    with script.session.graph.as_default():
        fetches = dict(past=script.past, forecast=script.forecast)
        results = evaluate_with_random_weights(fetches, {script.past: script.valid_past})
    return dict(results, mean=float(script.mean), std=float(script.std))


def compute_transposed_convolution_reference():
    tutorial = load_tutorial("06")
    y = tf.constant(generate_floats(1, 3, 3, 1))
    kernel = tf.constant(generate_floats(*tutorial.KERNEL_SHAPE))
    output = tutorial.convolve_transposed(y, kernel, tutorial.INPUT_SHAPE)
    return evaluate_with_random_weights(dict(y=y, kernel=kernel, output=output))


def compute_ridge_reference():
    descent = SimpleNamespace(learning_rate=0.1, momentum=0.9)
    model = load_tutorial("07").build_model(n_rows=6, n_columns=3, alpha=2.0, descent=descent)
    feed = {model.x: generate_floats(6, 3), model.y: generate_floats(6)}
    results = evaluate_with_random_weights(dict(x=model.x, y=model.y, loss=model.cost), feed)
    return dict(results, alpha=2.0)


def compute_softmax_reference():
    images, labels = tf.constant(generate_floats(5, 2, 3)), tf.constant([0, 3, 1, 1, 2])
    logits = tf.layers.dense(tf.reshape(images, [5, 6]), 4)
    loss = load_tutorial("08").compute_cross_entropy(logits, tf.one_hot(labels, 4))
    return evaluate_with_random_weights(dict(images=images, labels=labels, loss=loss))


def main():
    references = {}
    for name, function in globals().items():
        if name.endswith("_reference"):
            with tf.Graph().as_default():
                references[name[len("compute_") : -len("_reference")]] = function()
    print(json.dumps(references, default=lambda array: {"array": array.tolist()}))


if __name__ == "__main__":
    main()
