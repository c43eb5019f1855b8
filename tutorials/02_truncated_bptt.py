"""Truncated backpropagation through time: one LSTM, unrolled by hand (post 2, first parts).

    python tutorials/02_truncated_bptt.py                    one epoch of Penn Treebank
    python tutorials/02_truncated_bptt.py --quick
    python tutorials/02_truncated_bptt.py --data novel.txt

An LSTM has a cell state c and a hidden state h, which is also its output. Each step concatenates
the input x with the previous h, and three gates, each between 0 and 1, control the cell state:

    i = sigmoid([x, h] W_i + b_i)                   input gate: how much of j to add
    j = tanh([x, h] W_j + b_j)                      candidate cell state
    f = sigmoid([x, h] W_f + b_f + forget_bias)     forget gate: how much of c to keep
    o = sigmoid([x, h] W_o + b_o)                   output gate: how much of c to output
    c = f * c + i * j
    h = o * tanh(c)

A text is too long to backpropagate through, so the graph is unrolled for num_steps steps. The
text is cut into batch_size rows, and the rows into windows:

              window 0   window 1   window 2
    row 0     a  b  c    d  e  f    g  h  i
    row 1     j  k  l    m  n  o    p  q  r

Each window's final state is fetched as NumPy arrays, and fed back as the next one's initial
state. So the state flows through the whole row, while the gradient is truncated at each window.
"""

import sys
from pathlib import Path
from typing import Any, List, NamedTuple, Optional, Tuple

sys.path.append(str(Path(__file__).resolve().parent.parent))

from common import placeholders, plots, reader
from common.demonstrations import agree, in_own_graph, outcome
from common.options import TextOptions, option
from common.runs.run import Run
from common.runtime.speedups import transpose_weights_once
from common.session import session_config
from common.tasks import language
from common.tf1 import tf

import numpy as np

Window = Tuple[np.ndarray, np.ndarray]  # words and their targets, each [batch_size, num_steps]


class Options(TextOptions):
    # The post gives no values. These are 03's small preset, with one layer.
    batch_size: int = option(20, "rows of text per batch")
    num_steps: int = option(20, "words per window")
    lstm_size: int = option(200, "size of the embedding and of the hidden state")
    learning_rate: float = option(1.0, "SGD's learning rate")
    max_grad_norm: float = option(5.0, "gradients are clipped to this global norm")
    epochs: int = option(1, "passes over the text", grows=True)


class Model(NamedTuple):
    words: tf.Tensor  # [batch_size, num_steps]
    targets: tf.Tensor  # [batch_size, num_steps]: the next word at each step
    lstm: Any
    inputs: tf.Tensor  # [batch_size, num_steps, lstm_size]: the embedded words
    initial_state: Any  # (c, h), each [batch_size, lstm_size]
    final_state: Any
    loss: tf.Tensor  # summed over the steps, averaged over the batch
    train_op: tf.Operation


def lstm_step(x: np.ndarray, c: np.ndarray, h: np.ndarray, weights: Any, forget_bias: float) -> Any:
    """The equations above, in NumPy. TensorFlow concatenates the four W into one kernel."""

    def sigmoid(z: np.ndarray) -> np.ndarray:
        return (1 + np.tanh(z / 2)) / 2  # equals 1 / (1 + exp(-z)), and can't overflow

    kernel, bias = weights
    i, j, f, o = np.split(np.hstack([x, h]) @ kernel + bias, 4, axis=-1)
    i, j, f, o = sigmoid(i), np.tanh(j), sigmoid(f + forget_bias), sigmoid(o)
    c = f * c + i * j
    h = o * np.tanh(c)
    return c, h, (i, f, o)


def cut_into_windows(text: np.ndarray, batch_size: int, num_steps: int) -> List[Window]:
    """The diagram above: each row of a window continues the same row of the previous window."""
    length = max(len(text) // batch_size, num_steps + 1)  # a text that is too short is repeated
    rows = np.resize(text, [batch_size, length])
    starts = range(0, length - num_steps, num_steps)
    return [(rows[:, i : i + num_steps], rows[:, i + 1 : i + 1 + num_steps]) for i in starts]


def unroll(lstm: Any, inputs: tf.Tensor) -> Tuple[List[tf.Tensor], Any, Any]:
    """Each call of the cell adds one step's ops to the graph. Only the first creates weights."""
    initial_state = state = lstm.zero_state(inputs.shape.as_list()[0], tf.float32)
    outputs = []
    for step_input in tf.unstack(inputs, axis=1):
        output, state = lstm(step_input, state)
        outputs.append(output)
    final_state = state
    return outputs, initial_state, final_state  # outputs is num_steps of [batch, lstm_size]


def build_network(
    words: tf.Tensor, unroll: reader.Unroll, lstm_size: int, vocab_size: int
) -> Tuple[List[tf.Tensor], Any, tf.Tensor, Any, Any]:
    """Map `words` to each step's logits for the next word. Add any layer of your own here."""
    initializer = tf.random_uniform_initializer(-0.1, 0.1)
    with tf.variable_scope("Model", initializer=initializer, reuse=tf.AUTO_REUSE):
        embedding = tf.get_variable("embedding", [vocab_size, lstm_size])
        softmax_w = tf.get_variable("softmax_w", [lstm_size, vocab_size])
        softmax_b = tf.get_variable("softmax_b", [vocab_size])

        lstm = tf.contrib.rnn.BasicLSTMCell(lstm_size)
        inputs = tf.nn.embedding_lookup(embedding, words)  # [batch, num_steps, lstm_size]
        outputs, initial_state, final_state = unroll(lstm, inputs)
        logits = [tf.matmul(output, softmax_w) + softmax_b for output in outputs]
    return logits, lstm, inputs, initial_state, final_state


def build_model(options: Options, vocab_size: int) -> Model:
    words = placeholders.integers("words", options.batch_size, options.num_steps)
    targets = placeholders.integers("targets", options.batch_size, options.num_steps)
    step_logits, lstm, inputs, initial_state, final_state = build_network(
        words, unroll, options.lstm_size, vocab_size
    )

    # A softmax over the next word at each step. Fused with the loss, it can't overflow.
    loss = 0.0
    for logits, target in zip(step_logits, tf.unstack(targets, axis=1)):
        loss += tf.reduce_mean(
            tf.nn.sparse_softmax_cross_entropy_with_logits(labels=target, logits=logits)
        )

    weights = tf.trainable_variables()
    gradients, _ = tf.clip_by_global_norm(tf.gradients(loss, weights), options.max_grad_norm)
    optimizer = tf.train.GradientDescentOptimizer(options.learning_rate)
    train_op = optimizer.apply_gradients(zip(gradients, weights))

    def build_inference_logits(tokens: tf.Tensor, unroll_any_length: reader.Unroll) -> tf.Tensor:
        """Reuse the weights. `unroll_any_length` returns all steps' outputs as one matrix."""
        [logits], *_ = build_network(tokens, unroll_any_length, options.lstm_size, vocab_size)
        return logits

    transpose_weights_once()  # an optional speed-up that changes no result
    reader.expose(build_inference_logits, cost=loss, train_op=train_op)  # for sample, score, export
    return Model(words, targets, lstm, inputs, initial_state, final_state, loss, train_op)


def compute_perplexity(
    sess: tf.Session, model: Model, text: np.ndarray, carry_state: bool = True
) -> float:
    """Return exp(mean loss). A uniform distribution over k words has a perplexity of k."""
    batch_size, num_steps = model.words.shape.as_list()
    numpy_state = sess.run(model.initial_state)
    losses = []
    for words, targets in cut_into_windows(text, batch_size, num_steps):
        feed = {model.initial_state: numpy_state, model.words: words, model.targets: targets}
        final_state, loss = sess.run([model.final_state, model.loss], feed)
        losses.append(float(loss) / num_steps)
        if carry_state:
            numpy_state = final_state
    return reader.to_perplexity(float(np.mean(losses)))


def train_model(
    run: Run, sess: tf.Session, model: Model, corpus: language.Corpus, options: Options
) -> None:
    windows = cut_into_windows(corpus.train, options.batch_size, options.num_steps)
    with run.loop(sess, corpus, options.epochs * len(windows)) as loop:  # saves and resumes
        for epoch in loop.epochs(options.epochs):
            carried = loop.carry(numpy_state=sess.run(model.initial_state), total_loss=0.0)
            for words, targets in loop.steps(windows):
                _, carried.numpy_state, current_loss = sess.run(
                    [model.train_op, model.final_state, model.loss],
                    feed_dict={
                        model.initial_state: carried.numpy_state,
                        model.words: words,
                        model.targets: targets,
                    },
                )
                carried.total_loss += float(current_loss)
                loop.record(train_loss=current_loss / options.num_steps)

            mean_loss = carried.total_loss / (len(windows) * options.num_steps)
            perplexity = reader.to_perplexity(mean_loss)
            loop.require_finite(perplexity)
            print(f"train perplexity in epoch {epoch + 1}: {perplexity:.3f}")
            if options.data:  # the model soon overfits a short text
                loop.keep_if_best(compute_perplexity(sess, model, corpus.valid))


def evaluate_model(
    run: Run, sess: tf.Session, model: Model, corpus: language.Corpus, options: Options
) -> None:
    """Score the validation text twice: carrying the state across windows, and resetting it."""
    when_carried = compute_perplexity(sess, model, corpus.valid, carry_state=True)
    when_reset = compute_perplexity(sess, model, corpus.valid, carry_state=False)
    run.results.update(valid_perplexity_carried=when_carried, valid_perplexity_reset=when_reset)
    print(f"valid perplexity, state carried: {when_carried:.3f}")
    print(f"valid perplexity, state reset: {when_reset:.3f}")
    if options.data:
        corpus.print_baseline("valid perplexity", corpus.valid, when_carried)


def plot_gates(run: Run, sess: tf.Session, model: Model, corpus: language.Corpus) -> None:
    """Plot the gates and the cell state of 40 units, over the start of the validation text."""
    if not isinstance(model.lstm, tf.contrib.rnn.BasicLSTMCell):
        return
    words = np.resize(corpus.valid, model.words.shape.as_list())
    inputs, weights = sess.run([model.inputs, model.lstm.weights], {model.words: words})
    forget_bias = model.lstm.get_config()["forget_bias"]
    c = h = np.zeros(model.lstm.output_size)
    steps = []
    for x in inputs[0]:  # the first row's words
        c, h, gates = lstm_step(x, c, h, weights, forget_bias)
        steps.append([*gates, np.tanh(c)])
    i, f, o, tanh_c = np.stack(steps, axis=-1)[:, :40]  # each [unit, step]
    panels = {"input gate": i, "forget gate": f, "output gate": o, "cell state, as tanh(c)": tanh_c}
    labels = [corpus.vocabulary.tokens[word] for word in words[0]]
    plots.heatmaps(run.folder / "gates.png", panels, "input word", "unit", labels, limit=1)


@in_own_graph
def show_one_step() -> None:
    """Compare lstm_step with BasicLSTMCell, on the same input, state and weights."""
    x, c, h = np.random.RandomState(0).randn(3, 2, 4).astype(np.float32)  # each [batch, width]
    lstm = tf.contrib.rnn.BasicLSTMCell(4, forget_bias=1.0)
    _, state = lstm(tf.constant(x), (tf.constant(c), tf.constant(h)))
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        new_c, new_h, _ = lstm_step(x, c, h, sess.run(lstm.weights), forget_bias=1.0)
        print(f"one step in NumPy equals BasicLSTMCell's: {agree([new_c, new_h], sess.run(state))}")


@in_own_graph
def show_state_size() -> None:
    """The post asks whether state_size is lstm_size. It isn't: the state contains both c and h."""
    lstm = tf.contrib.rnn.BasicLSTMCell(200)
    flat_lstm = tf.contrib.rnn.BasicLSTMCell(200, state_is_tuple=False)
    state = lstm.zero_state(20, tf.float32)
    print(f"state_size of 200 units: {lstm.state_size}")
    print(f"state_size with state_is_tuple=False: {flat_lstm.state_size}")
    print(f"tf.zeros([batch_size, state_size]): {outcome(tf.zeros, [20, lstm.state_size])}")
    with tf.Session() as sess:
        print(f"initial_state.eval(): {outcome(lambda: state.eval())}")
        values = np.array(sess.run(state))
    print(f"sess.run(initial_state): shape {values.shape}, values {np.unique(values).tolist()}")


@in_own_graph
def show_windows() -> None:
    """Compare one window of 6 steps with two windows of 3, in outputs and in gradients."""
    text = np.random.RandomState(0).randn(2, 6, 4)  # [batch, steps, width]
    lstm = tf.contrib.rnn.BasicLSTMCell(4)
    long_window = placeholders.floats("whole", 2, 6, 4)
    window = placeholders.floats("window", 2, 3, 4)
    long_outputs, _, _ = unroll(lstm, long_window)
    outputs, initial_state, final_state = unroll(lstm, window)
    print(f"variables after unrolling 9 steps: {len(tf.trainable_variables())}")  # kernel, bias

    # The gradient of the last output with respect to each input shows how far BPTT reaches.
    [long_gradient] = tf.gradients(long_outputs[-1], long_window)
    [gradient] = tf.gradients(outputs[-1], window)
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        expected, d_long = sess.run([long_outputs, long_gradient], {long_window: text})
        first, state = sess.run([outputs, final_state], {window: text[:, :3]})
        feed = {window: text[:, 3:], initial_state: state}
        second, d_second = sess.run([outputs, gradient], feed)
        second_after_reset = sess.run(outputs, {window: text[:, 3:]})

    def count_nonzero_steps(d_inputs: np.ndarray) -> int:
        return int(d_inputs.any(axis=(0, 2)).sum())  # d_inputs is [batch, steps, width]

    print(f"two carried windows equal one long one: {agree(first + second, expected)}")
    print(f"the same with the state reset: {agree(first + second_after_reset, expected)}")
    print(f"steps that the long window's gradient reaches: {count_nonzero_steps(d_long)}")
    print(f"steps that the second window's gradient reaches: {count_nonzero_steps(d_second)}")
    print(f"inside the window the two gradients agree: {agree(d_second, d_long[:, 3:])}")


@in_own_graph
def show_loop_mistakes() -> None:
    """Run the post's two loops as they are written."""
    words = placeholders.floats("words", 2, 3, 4)
    current_batch = placeholders.floats("current_batch", 2, 4)
    lstm = tf.contrib.rnn.BasicLSTMCell(4)
    state = lstm.zero_state(2, tf.float32)
    probabilities, loss = [], 0.0
    for _ in range(3):
        output, state = lstm(current_batch, state)  # should be words[:, i]
        probabilities.append(tf.nn.softmax(output))
        loss += tf.reduce_sum(probabilities)  # should be probabilities[-1]
    [gradient] = tf.gradients(loss, words)  # None if the loss doesn't depend on them
    print(f"the post's loop reads words: {gradient is not None}")

    # A term that is added k times has a gradient of k.
    with tf.Session() as sess:
        gradients = sess.run(tf.gradients(loss, probabilities), {current_batch: np.zeros([2, 4])})
    counts = [int(each[0, 0]) for each in gradients]
    print(f"times that the post's loss counts each of 3 steps: {counts}")


def main(argv: Optional[List[str]] = None) -> None:
    options = Options.parse(argv)
    with Run(options) as run:
        corpus = language.load(options)
        if not options.data:
            show_one_step()
            show_state_size()
            show_windows()
            show_loop_mistakes()

        tf.reset_default_graph()
        tf.set_random_seed(options.seed)
        model = build_model(options, len(corpus.vocabulary))
        with tf.Session(config=session_config(options.threads)) as sess:
            sess.run(tf.global_variables_initializer())
            train_model(run, sess, model, corpus, options)
            evaluate_model(run, sess, model, corpus, options)
            plot_gates(run, sess, model, corpus)
            language.print_examples(sess, corpus)  # on stderr
        plots.learning_curve(run)


if __name__ == "__main__":
    main()
