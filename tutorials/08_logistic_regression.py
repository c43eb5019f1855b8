"""Softmax (multi-class logistic) regression on MNIST (post 3, third abstract).

    python tutorials/08_logistic_regression.py
    python tutorials/08_logistic_regression.py --data flowers.csv --target species

One weight per pixel and class, and nothing else: the baseline that the Bi-LSTM has to beat. The
abstract ends after loading the data. The settings and log lines are those of its likely
source, aymericdamien/TensorFlow-Examples, which reports an accuracy of 0.9143. A table needs
a much higher learning rate to converge, so there the rate and the batch size come from the data.
"""

import sys
from pathlib import Path
from typing import List, Optional

sys.path.append(str(Path(__file__).resolve().parent.parent))

from common import placeholders, plots
from common.data.splits import BatchOrder
from common.demonstrations import in_own_graph
from common.options import option
from common.runs.run import Run
from common.session import session_config
from common.tasks import classify
from common.tasks.classify.descent import DescentOptions, choose_sgd_settings
from common.tf1 import tf

import numpy as np

MIN_BATCHES = 200  # the minimum updates per epoch; a small dataset is repeated


class Options(DescentOptions):
    learning_rate: float = option(0.01, "SGD's learning rate")
    epochs: int = option(25, "passes over the training examples", quick=2, grows=True)
    batch_size: int = option(100, "examples per update")


def compute_cross_entropy(logits: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
    return tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits_v2(labels=y, logits=logits))


def train_and_test(run: Run, data: classify.Examples, options: Options) -> None:
    n_input = data.train.x[0].size
    n_class = len(data.spec.labels)
    learning_rate, batch_size = choose_sgd_settings(data, options)  # on MNIST, the options' values
    x = placeholders.floats("x", None, n_input)
    y = placeholders.floats("y", None, n_class)

    # The cost is convex, so it needs no random initialization.
    weights = tf.Variable(tf.zeros([n_input, n_class]), name="weights")
    bias = tf.Variable(tf.zeros([n_class]), name="bias")

    logits = tf.matmul(x, weights) + bias  # [batch, n_class]
    cost = compute_cross_entropy(logits, y)
    optimizer = tf.train.GradientDescentOptimizer(learning_rate).minimize(cost)
    data.expose(logits)  # for predict and export

    # The published costs come from a loader that left the first epoch in file order.
    order = BatchOrder(len(data.train.y), batch_size, options.seed, shuffle_first=False)
    total_batch = max(len(data.train.y) // batch_size, MIN_BATCHES)

    # These ops are too small to split across threads.
    with tf.Session(config=session_config(options.threads, split_ops=False)) as sess:
        sess.run(tf.global_variables_initializer())
        with run.loop(sess, data, options.epochs * total_batch) as loop:  # saves and resumes
            for epoch in loop.epochs(options.epochs):
                carried = loop.carry(avg_cost=0.0)
                for _ in loop.steps(range(total_batch)):
                    batch_x, batch_y = data.batch(order.at(loop.step))
                    feed = {x: batch_x.reshape(-1, n_input), y: batch_y}
                    _, batch_cost = sess.run([optimizer, cost], feed)
                    loop.require_finite(batch_cost)
                    carried.avg_cost += float(batch_cost) / total_batch
                print(f"Epoch: {epoch + 1:04d} cost= {carried.avg_cost:.9f}")
                loop.record(train_cost=carried.avg_cost)
        print("Optimization Finished!")

        test_batches = (batch.reshape(-1, n_input) for batch in data.pieces(data.test))
        test_logits = np.concatenate([sess.run(logits, {x: batch}) for batch in test_batches])
    print(f"Accuracy: {np.mean(test_logits.argmax(axis=1) == data.test.y):.4f}")
    data.record_predictions(test_logits)  # the run checks birnn predict against these
    data.report(run, test_logits)


@in_own_graph
def show_stable_loss() -> None:
    """The source takes the log of a softmax, which is infinite if a probability underflows."""
    logits = tf.constant([[200.0, 0.0]])
    y = tf.constant([[0.0, 1.0]])
    naive_loss = -tf.reduce_sum(y * tf.log(tf.nn.softmax(logits)))
    fused_loss = compute_cross_entropy(logits, y)
    with tf.Session() as sess:
        print(f"loss of a confident mistake, by log(softmax): {sess.run(naive_loss)}")
        print(f"loss of a confident mistake, by the fused op: {sess.run(fused_loss)}")


def main(argv: Optional[List[str]] = None) -> None:
    options = Options.parse(argv)
    with Run(options) as run:
        data = classify.load(options)
        if not options.data:
            show_stable_loss()
        tf.reset_default_graph()
        train_and_test(run, data, options)
        plots.learning_curve(run)


if __name__ == "__main__":
    main()
