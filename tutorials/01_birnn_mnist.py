"""A bidirectional LSTM that reads MNIST digits row by row (post 1).

    python tutorials/01_birnn_mnist.py                    the post's run: 3,124 updates
    python tutorials/01_birnn_mnist.py --quick
    python tutorials/01_birnn_mnist.py --data my_images/

A bidirectional RNN is two RNNs. The forward one reads the steps from first to last and summarizes
the past; the backward one reads them from last to first and summarizes the future. Each has its
own weights and its own state, with no connection to the other's. The output at each step is the
concatenation of their two hidden states. No input precedes the first step or follows the last, so
both initial states are zero.

An update computes the forward states from step 1 to T and the backward states from T to 1, then
the outputs. Backpropagation follows each path in reverse: from T to 1 through the forward cell,
and from 1 to T through the backward one. Only then are the weights updated.

The graph, the names, the defaults and the printed lines are the post's, down to its spelling.
With the same seed, the post's program prints the same bytes.
"""

import sys
from pathlib import Path
from typing import List, Optional, Tuple

sys.path.append(str(Path(__file__).resolve().parent.parent))

from common import placeholders, plots
from common.data.splits import BatchOrder
from common.options import TargetOptions, option
from common.runs.run import Run
from common.runtime.speedups import transpose_weights_once
from common.session import session_config
from common.tasks import classify
from common.tf1 import tf

import numpy as np


class Options(TargetOptions):
    learning_rate: float = option(0.01, "Adam's learning rate")
    max_samples: int = option(400_000, "training examples over all epochs", quick=8000, grows=True)
    display_size: int = option(10, "updates between two log lines")
    batch_size: int = option(128, "examples per update")
    n_hidden: int = option(256, "hidden units in each direction's LSTM")


def BiRNN(
    x: tf.Tensor, weights: tf.Tensor, biases: tf.Tensor, n_hidden: int
) -> Tuple[tf.Tensor, List[tf.Tensor]]:
    """Return the logits and each step's output. The rows of an image are its time steps."""
    # The static RNN takes a list with one tensor per step. x starts as [batch, n_step, n_input].
    _, n_step, n_input = x.shape.as_list()
    x = tf.transpose(x, [1, 0, 2])  # [n_step, batch, n_input]
    x = tf.reshape(x, [-1, n_input])  # [n_step * batch, n_input]
    x = tf.split(x, n_step)  # n_step of [batch, n_input]

    # Two cells of one shape, each with its own weights: qx is 前向, forward; hx is 后向, backward.
    # forget_bias is added to the forget gate, so that an untrained cell retains its cell state.
    lstm_qx = tf.contrib.rnn.BasicLSTMCell(n_hidden, forget_bias=1.0)
    lstm_hx = tf.contrib.rnn.BasicLSTMCell(n_hidden, forget_bias=1.0)

    # Given a dtype and no initial states, it starts both directions from a zero state.
    outputs, _, _ = tf.contrib.rnn.static_bidirectional_rnn(lstm_qx, lstm_hx, x, dtype=tf.float32)

    # outputs is n_step of [batch, 2 * n_hidden]. At the last step the forward cell has read every
    # row, but the backward cell only one, and that row is nearly always blank. So this model
    # hardly uses its second direction. Tutorial 10 uses both.
    return tf.matmul(outputs[-1], weights) + biases, outputs


def train_and_test(run: Run, mnist: classify.Examples, options: Options) -> None:
    n_step, n_input = mnist.spec.shape
    n_class, n_hidden, batch_size = len(mnist.spec.labels), options.n_hidden, options.batch_size

    x = placeholders.floats("x", None, n_step, n_input)
    y = placeholders.floats("y", None, n_class)

    # The output layer's weights. The cells create their own variables.
    Weight = tf.Variable(tf.random_normal([2 * n_hidden, n_class]))
    bias = tf.Variable(tf.random_normal([n_class]))

    pred, outputs = BiRNN(x, Weight, bias, n_hidden)  # pred is [batch, n_class]
    cost = tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits(logits=pred, labels=y))
    optimizer = tf.train.AdamOptimizer(learning_rate=options.learning_rate).minimize(cost)
    correct_pred = tf.equal(tf.argmax(pred, 1), tf.argmax(y, 1))
    accurancy = tf.reduce_mean(tf.cast(correct_pred, tf.float32))
    init = tf.global_variables_initializer()

    transpose_weights_once()  # an optional speed-up that changes no result
    mnist.expose(pred, outputs, cost=cost, optimizer=optimizer)  # for predict, export and verify

    with tf.Session(config=session_config(options.threads)) as sess:
        sess.run(init)
        order = BatchOrder(len(mnist.train.y), batch_size, options.seed)
        last_step = (options.max_samples - 1) // batch_size  # while step * batch_size < max_samples
        with run.loop(sess, mnist, last_step) as loop:  # saves checkpoints, and resumes from one
            for step in loop.steps(range(1, last_step + 1)):
                batch_x, batch_y = mnist.batch(order.at(step))
                _, loss = sess.run([optimizer, cost], feed_dict={x: batch_x, y: batch_y})
                loop.require_finite(loss)
                if step % options.display_size == 0:
                    # Measured on the batch just trained on, so both are optimistic.
                    acc, loss = sess.run([accurancy, cost], feed_dict={x: batch_x, y: batch_y})
                    loop.record(train_loss=loss, train_accuracy=acc)
                    print(
                        f"Iter{step * batch_size}, Minibatch Loss= {loss:.6f}, "
                        f"Train Accurancy= {acc:.5f}"
                    )
        print("Optimizer Finished!")

        # In batches: the post's single call on 10,000 images doubles its peak memory.
        logits = np.concatenate([sess.run(pred, {x: batch}) for batch in mnist.pieces(mnist.test)])
    print(f"Testing Accurancy:{np.mean(logits.argmax(axis=1) == mnist.test.y):.5f}")
    mnist.record_predictions(logits)  # the run checks birnn predict against these
    mnist.report(run, logits, file=sys.stderr)  # stdout has only the post's lines


def main(argv: Optional[List[str]] = None) -> None:
    options = Options.parse(argv)
    with Run(options) as run:
        mnist = classify.load(options, sequences=True)
        tf.reset_default_graph()
        tf.set_random_seed(options.seed)
        train_and_test(run, mnist, options)
        plots.learning_curve(run)


if __name__ == "__main__":
    main()
