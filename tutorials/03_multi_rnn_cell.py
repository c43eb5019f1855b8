"""Stacked LSTMs with MultiRNNCell: the Penn Treebank language model (post 2, last part).

    python tutorials/03_multi_rnn_cell.py                    the small preset, 13 epochs
    python tutorials/03_multi_rnn_cell.py --quick
    python tutorials/03_multi_rnn_cell.py --preset medium
    python tutorials/03_multi_rnn_cell.py --data novel.txt

The post shows the stack in six lines. They come from TensorFlow's PTB tutorial, and this is that
tutorial's whole model, with its settings and log lines. Its published test perplexity is 115.91
with the small preset. The medium and large presets take hours and days; see tutorial 11.

So the cells differ from the post's in two arguments. forget_bias is 0.0, where the post leaves
the default of 1.0. The state is a tuple, where the post passes state_is_tuple=False; that changes
no output, as show_both_state_forms confirms.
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
    # The post gives no values. These are the small preset of TensorFlow's PTB tutorial.
    preset: str = option("small", "a published configuration", choices=["small", "medium", "large"])
    learning_rate: float = option(1.0, "SGD's initial learning rate")
    batch_size: int = option(20, "rows of text per batch")
    num_layers: int = option(2, "LSTM layers in the stack")
    init_scale: float = option(0.1, "initial weights are uniform in [-N, N]")
    max_grad_norm: float = option(5.0, "gradients are clipped to this global norm")
    num_steps: int = option(20, "words per window")
    hidden_size: int = option(200, "size of the embedding and of each hidden state")
    max_epoch: int = option(4, "epochs before the learning rate decays", zero=True)
    epochs: int = option(13, "passes over the text", quick=2, grows=True)
    keep_prob: float = option(1.0, "fraction of units that dropout keeps", most=1)
    lr_decay: float = option(0.5, "learning rate decay factor per epoch", most=1)

    presets = {
        "medium": dict(init_scale=0.05, max_grad_norm=5.0, num_steps=35, hidden_size=650,
                       max_epoch=6, epochs=39, keep_prob=0.5, lr_decay=0.8),
        "large": dict(init_scale=0.04, max_grad_norm=10.0, num_steps=35, hidden_size=1500,
                      max_epoch=14, epochs=55, keep_prob=0.35, lr_decay=1 / 1.15),
    }  # fmt: skip


class Model(NamedTuple):
    words: tf.Tensor  # [batch_size, num_steps]
    targets: tf.Tensor  # [batch_size, num_steps]: the next word at each step
    learning_rate: tf.Tensor  # a scalar placeholder
    initial_state: Any  # one (c, h) per layer, each [batch_size, hidden_size]
    final_state: Any
    cost: tf.Tensor
    train_op: tf.Operation


def cut_into_windows(text: np.ndarray, batch_size: int, num_steps: int) -> List[Window]:
    """Split `text` into rows, and the rows into windows. Tutorial 02 has the diagram."""
    length = max(len(text) // batch_size, num_steps + 1)  # a text that is too short is repeated
    rows = np.resize(text, [batch_size, length])
    starts = range(0, length - num_steps, num_steps)
    return [(rows[:, i : i + num_steps], rows[:, i + 1 : i + 1 + num_steps]) for i in starts]


def unroll(stacked_lstm: Any, inputs: tf.Tensor) -> Tuple[List[tf.Tensor], Any, Any]:
    """A stack is called like one cell. Each layer's hidden state is the next layer's input."""
    initial_state = state = stacked_lstm.zero_state(inputs.shape.as_list()[0], tf.float32)
    outputs = []
    for step_input in tf.unstack(inputs, axis=1):
        output, state = stacked_lstm(step_input, state)
        outputs.append(output)
    final_state = state  # one (c, h) per layer
    return outputs, initial_state, final_state


def build_network(
    words: tf.Tensor, unroll: reader.Unroll, options: Options, vocab_size: int, keep_prob: float = 1
) -> Tuple[tf.Tensor, Any, Any]:
    """Map `words` to the logits for each next word. Add any layer of your own here."""
    size = options.hidden_size
    initializer = tf.random_uniform_initializer(-options.init_scale, options.init_scale)
    with tf.variable_scope("Model", initializer=initializer, reuse=tf.AUTO_REUSE):
        embedding = tf.get_variable("embedding", [vocab_size, size])
        inputs = tf.nn.embedding_lookup(embedding, words)  # [batch, steps, size]

        # A new cell for each layer. The post's [lstm] * n repeats one cell: see show_repeated_cell.
        # forget_bias=0.0 comes from TensorFlow's PTB tutorial. The post leaves the default, 1.0.
        cells = [
            tf.contrib.rnn.BasicLSTMCell(size, forget_bias=0.0) for _ in range(options.num_layers)
        ]
        if keep_prob < 1:
            inputs = tf.nn.dropout(inputs, keep_prob=keep_prob)
            cells = [tf.contrib.rnn.DropoutWrapper(c, output_keep_prob=keep_prob) for c in cells]
        stacked_lstm = tf.contrib.rnn.MultiRNNCell(cells)
        with tf.variable_scope("RNN"):
            outputs, initial_state, final_state = unroll(stacked_lstm, inputs)
        output = tf.stack(outputs, axis=1)  # [batch, steps, size]

        # One softmax for the whole window, where 02 has one per step: the same sum, but faster.
        softmax_w = tf.get_variable("softmax_w", [size, vocab_size])
        softmax_b = tf.get_variable("softmax_b", [vocab_size])
        logits = tf.nn.xw_plus_b(tf.reshape(output, [-1, size]), softmax_w, softmax_b)
    return logits, initial_state, final_state  # logits is [batch * steps, vocab_size]


def build_model(options: Options, vocab_size: int) -> Model:
    batch_size = options.batch_size
    words = placeholders.integers("words", batch_size, options.num_steps)
    targets = placeholders.integers("targets", batch_size, options.num_steps)
    learning_rate = placeholders.floats("learning_rate")

    logits, initial_state, final_state = build_network(
        words, unroll, options, vocab_size, options.keep_prob
    )
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(
        labels=tf.reshape(targets, [-1]), logits=logits
    )
    cost = tf.reduce_sum(losses) / batch_size  # summed over time, averaged over the batch

    weights = tf.trainable_variables()
    gradients, _ = tf.clip_by_global_norm(tf.gradients(cost, weights), options.max_grad_norm)
    optimizer = tf.train.GradientDescentOptimizer(learning_rate)
    train_op = optimizer.apply_gradients(zip(gradients, weights))

    def build_inference_logits(tokens: tf.Tensor, unroll_any_length: reader.Unroll) -> tf.Tensor:
        """Reuse the weights, without dropout. reader.perplexity evaluates these logits."""
        logits, _, _ = build_network(tokens, unroll_any_length, options, vocab_size)
        return logits

    transpose_weights_once()  # an optional speed-up that changes no result
    reader.expose(build_inference_logits, cost=cost, train_op=train_op)  # for sample, score, export
    return Model(words, targets, learning_rate, initial_state, final_state, cost, train_op)


def train_model(
    run: Run, sess: tf.Session, model: Model, corpus: language.Corpus, options: Options
) -> None:
    windows = cut_into_windows(corpus.train, options.batch_size, options.num_steps)
    with run.loop(sess, corpus, options.epochs * len(windows)) as loop:  # saves and resumes
        for epoch in loop.epochs(options.epochs):
            decay_count = max(epoch + 1 - options.max_epoch, 0)
            learning_rate = options.learning_rate * options.lr_decay**decay_count
            print(f"Epoch: {epoch + 1} Learning rate: {learning_rate:.3f}")

            carried = loop.carry(state=sess.run(model.initial_state), cost=0.0)
            for words, targets in loop.steps(windows):
                _, cost, carried.state = sess.run(
                    [model.train_op, model.cost, model.final_state],
                    feed_dict={
                        model.words: words,
                        model.targets: targets,
                        model.initial_state: carried.state,
                        model.learning_rate: learning_rate,
                    },
                )
                loop.require_finite(cost)
                carried.cost += float(cost)

            mean_cost = carried.cost / (len(windows) * options.num_steps)
            train_perplexity = reader.to_perplexity(mean_cost)
            valid_perplexity = reader.perplexity(
                sess, corpus.valid, corpus.start, options.batch_size
            )
            loop.record(train_perplexity=train_perplexity, valid_perplexity=valid_perplexity)
            print(f"Epoch: {epoch + 1} Train Perplexity: {train_perplexity:.3f}")
            print(f"Epoch: {epoch + 1} Valid Perplexity: {valid_perplexity:.3f}")
            if options.data:  # the model soon overfits a short text
                loop.keep_if_best(valid_perplexity)


def evaluate_model(run: Run, sess: tf.Session, corpus: language.Corpus, options: Options) -> None:
    perplexity = reader.perplexity(sess, corpus.test, corpus.start)
    run.results["test_perplexity"] = perplexity
    print(f"Test Perplexity: {perplexity:.3f}")
    if options.data:
        corpus.print_baseline("Test Perplexity", corpus.test, perplexity)
    language.print_examples(sess, corpus)  # on stderr


@in_own_graph
def show_both_state_forms() -> None:
    """The post passes state_is_tuple=False. That changes only the layout of the state."""
    inputs = tf.constant(np.random.RandomState(0).randn(3, 5, 8), tf.float32)
    results = []
    for is_tuple in (True, False):
        with tf.variable_scope("stack", reuse=tf.AUTO_REUSE):  # the same weights both times
            cells = [tf.contrib.rnn.BasicLSTMCell(8, state_is_tuple=is_tuple) for _ in range(2)]
            stack = tf.contrib.rnn.MultiRNNCell(cells, state_is_tuple=is_tuple)
            results.append(unroll(stack, inputs))
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        (tuple_outputs, _, tuple_state), (flat_outputs, _, flat_state) = sess.run(results)
    (c0, h0), (c1, h1) = tuple_state
    print(f"tuple state of 2 layers, batch 3, 8 units: {np.shape(tuple_state)}")
    print(f"concatenated state: {flat_state.shape}")
    print(f"both give the same outputs: {agree(tuple_outputs, flat_outputs)}")
    print(f"concatenated state is c0 h0 c1 h1: {agree(np.hstack([c0, h0, c1, h1]), flat_state)}")


@in_own_graph
def show_repeated_cell() -> None:
    """[lstm] * n is one cell n times. The layers silently share weights, or fail on a shape."""

    def count_kernels(cells: Any, step_input: tf.Tensor) -> int:
        with tf.variable_scope(None, "stack"):
            stack = tf.contrib.rnn.MultiRNNCell(cells)
            stack(step_input, stack.zero_state(3, tf.float32))
        return len({cell.weights[0].name for cell in cells})

    def make_lstm() -> Any:
        return tf.contrib.rnn.BasicLSTMCell(8)

    wide = tf.zeros([3, 8])  # an input as wide as the hidden state
    narrow = tf.zeros([3, 5])
    words = tf.zeros([3, 4], tf.int32)
    print(f"kernels in 2 separate cells: {count_kernels([make_lstm(), make_lstm()], wide)}")
    print(f"kernels in [lstm] * 2: {count_kernels([make_lstm()] * 2, wide)}")
    separate, repeated = [make_lstm(), make_lstm()], [make_lstm()] * 2
    print(f"2 separate cells on a narrower input: {outcome(count_kernels, separate, narrow)}")
    print(f"[lstm] * 2 on a narrower input: {outcome(count_kernels, repeated, narrow)}")
    print(f"words[:, i] with no embedding: {outcome(count_kernels, [make_lstm()], words[:, 0])}")


def main(argv: Optional[List[str]] = None) -> None:
    options = Options.parse(argv)
    with Run(options) as run:
        corpus = language.load(options)
        if not options.data:
            show_both_state_forms()
            show_repeated_cell()

        tf.reset_default_graph()
        tf.set_random_seed(options.seed)
        model = build_model(options, len(corpus.vocabulary))
        with tf.Session(config=session_config(options.threads)) as sess:
            sess.run(tf.global_variables_initializer())
            train_model(run, sess, model, corpus, options)
            evaluate_model(run, sess, corpus, options)
        plots.learning_curve(run)


if __name__ == "__main__":
    main()
