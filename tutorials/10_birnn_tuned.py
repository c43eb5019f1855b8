"""Tutorial 01, tuned: both directions count, and it is more accurate in far less time.

    python tutorials/10_birnn_tuned.py
    python tutorials/10_birnn_tuned.py --preset short        01's accuracy, in even less time
    python tutorials/10_birnn_tuned.py --data my_images/

It has 01's cells and 01's static_bidirectional_rnn. Each change is a numbered block below, which
you can copy into 01:

1. Wider steps. A step is two rows, and a cell has 96 units. An example then costs an eighth of
   the arithmetic.
2. The output layer reads the middle step. There the forward cell has read the top half and the
   backward cell the bottom half, so both contribute, and two cores can run them in parallel.
3. Label smoothing: 3% of each label's probability is spread over all classes.
4. A learning rate schedule: warm-up for a tenth of the run, then linear decay to zero, with
   gradient clipping (common/recipe.py). With 01's constant rate, the weights keep oscillating.
5. Hard example mining. Most digits are learnt early, and then give almost no gradient. Sampling
   favours those that the model still misclassifies, so the printed loss is that of hard examples.
6. Data augmentation: images are shifted at random by up to a pixel.
7. Model selection: the weights with the lowest validation error are kept.

docs/tuning.md has an ablation of each change.
"""

import math
import sys
from itertools import product
from pathlib import Path
from typing import List, NamedTuple, Optional, Sequence

sys.path.append(str(Path(__file__).resolve().parent.parent))

from common import placeholders, plots, recipe
from common.data.splits import BatchOrder, Labelled, weighted_sample
from common.options import option
from common.runs.run import Run
from common.runtime.speedups import transpose_weights_once
from common.session import session_config
from common.tasks import classify
from common.tasks.classify.sizing import Sizes, SizingOptions, sizes_for
from common.tf1 import tf

import numpy as np


class Options(SizingOptions):
    preset: str = option("full", "short stops at the post's accuracy", choices=["full", "short"])
    max_samples: int = option(166_400, "training examples over all epochs", quick=30_000)
    learning_rate: float = option(0.02, "Adam's peak learning rate")
    batch_size: int = option(256, "examples per update")
    n_hidden: int = option(96, "hidden units in each direction's LSTM")
    rows_per_step: int = option(2, "image rows per time step")
    read_at: float = option(0.5, "relative step to classify from; 1 is the last", zero=True, most=1)
    head_size: int = option(0, "units in a hidden layer before the output", zero=True)
    label_smoothing: float = option(0.03, "fraction of each label spread evenly", zero=True, most=1)
    constant_rate: bool = option(False, "keep the learning rate constant, as 01 does")
    pool: int = option(8, "sample each batch from a pool this many times its size", most=100)
    shift: int = option(1, "maximum shift of an image, in pixels", zero=True, most=7)
    standardise: bool = option(False, "scale pixels to mean 0 and standard deviation 1")

    presets = {"short": dict(max_samples=64_000, shift=0, batch_size=128, learning_rate=0.03)}


class Model(NamedTuple):
    x: tf.Tensor  # [batch, rows, width]
    y: tf.Tensor  # [batch, n_class], one-hot
    logits: tf.Tensor  # [batch, n_class]
    error_probability: tf.Tensor  # [batch]
    cost: tf.Tensor
    train_op: tf.Operation


def join_rows(x: tf.Tensor, rows_per_step: int) -> tf.Tensor:
    """1. Fewer, wider steps run faster, and shorten the dependencies that a cell must learn."""
    _, n_rows, width = x.shape.as_list()
    n_steps = math.ceil(n_rows / rows_per_step)
    missing_rows = n_steps * rows_per_step - n_rows
    if missing_rows:
        x = tf.pad(x, [[0, 0], [0, missing_rows], [0, 0]])  # zeros complete the last step
    return tf.reshape(x, [-1, n_steps, rows_per_step * width])


def select_output(outputs: List[tf.Tensor], read_at: float) -> tf.Tensor:
    """2. A session runs only what a fetch needs, so each cell stops at the selected step."""
    last_step = len(outputs) - 1
    readout_step = min(int(read_at * len(outputs)), last_step)
    return outputs[readout_step]  # [batch, 2 * n_hidden]


def build_model(options: Options, data: classify.Examples, sizes: Sizes) -> Model:
    n_class = len(data.spec.labels)
    x = placeholders.floats("x", None, *data.spec.shape)  # [batch, rows, width]
    y = placeholders.floats("y", None, n_class)
    steps = tf.unstack(join_rows(x, sizes.rows_per_step), axis=1)

    # 01's classes and function, under names that don't need the slow import of tf.contrib.
    forward = tf.nn.rnn_cell.BasicLSTMCell(options.n_hidden)
    backward = tf.nn.rnn_cell.BasicLSTMCell(options.n_hidden)
    outputs, _, _ = tf.nn.static_bidirectional_rnn(forward, backward, steps, dtype=tf.float32)

    features = select_output(outputs, options.read_at)
    if options.head_size:
        features = tf.layers.dense(features, options.head_size, tf.nn.relu)
    logits = tf.layers.dense(features, n_class)

    # 3. Label smoothing keeps the model from becoming overconfident on correct examples.
    cost = tf.losses.softmax_cross_entropy(y, logits, label_smoothing=options.label_smoothing)

    # For block 5: the probability that the model gives to each example's wrong classes.
    error_probability = 1 - tf.reduce_sum(y * tf.nn.softmax(logits), axis=1)

    # 4. A high learning rate makes fast progress, and its decay then lets the weights converge.
    learning_rate = options.learning_rate
    if not options.constant_rate:
        learning_rate = recipe.scheduled(learning_rate, sizes.updates)
    train_op = recipe.minimise(cost, learning_rate, max_grad_norm=1.0)

    transpose_weights_once()  # an optional speed-up that changes no result
    data.expose(logits, outputs)  # for predict, export and verify
    return Model(x, y, logits, error_probability, cost, train_op)


def sample_hard_examples(
    pool: np.ndarray, error_probability: np.ndarray, count: int, seed: Sequence[int]
) -> np.ndarray:
    """5. Sample `count` indices from `pool`, weighted by their most recent error probability."""
    weights = error_probability[pool] + 0.02  # never 0: the model may forget a learnt example
    return pool[weighted_sample(weights, count, seed)]


def shift_images(images: np.ndarray, max_shift: int) -> np.ndarray:
    """6. Each offset gets an equal fraction of the batch. Shuffling makes the assignment random."""
    distances = range(-max_shift, max_shift + 1)
    offsets = list(product(distances, distances))  # (down, right)
    groups = np.array_split(images, len(offsets))
    shifted = [np.roll(group, offset, axis=(1, 2)) for group, offset in zip(groups, offsets)]
    return np.concatenate(shifted)


def compute_logits(
    sess: tf.Session, model: Model, data: classify.Examples, split: Labelled
) -> np.ndarray:
    return np.concatenate([sess.run(model.logits, {model.x: x}) for x in data.pieces(split)])


def compute_accuracy(logits: np.ndarray, split: Labelled) -> float:
    return float(np.mean(logits.argmax(axis=1) == split.y))


def train_model(
    run: Run, sess: tf.Session, model: Model, data: classify.Examples, options: Options,
    sizes: Sizes,
) -> None:  # fmt: skip
    n_examples = len(data.train.y)
    pools = BatchOrder(n_examples, options.pool * sizes.batch_size, options.seed)
    with run.loop(sess, data, sizes.updates) as loop:  # saves checkpoints, and resumes from one
        carried = loop.carry(cost=0.0, error_probability=np.ones(n_examples, np.float32))
        for step in loop.steps(range(1, sizes.updates + 1)):
            pool = pools.at(step)
            seed = (options.seed, step)
            indices = sample_hard_examples(pool, carried.error_probability, sizes.batch_size, seed)
            batch_x, batch_y = data.batch(indices)
            if options.shift and data.spec.reads == "images":
                batch_x = shift_images(batch_x, options.shift)

            _, cost, error_probability = sess.run(
                [model.train_op, model.cost, model.error_probability],
                feed_dict={model.x: batch_x, model.y: batch_y},
            )
            loop.require_finite(cost)
            carried.error_probability[indices] = error_probability
            carried.cost += float(cost)

            if step % 100 == 0:
                mean_cost = carried.cost / 100
                print(f"loss after {step * sizes.batch_size} samples: {mean_cost:.4f}")
                loop.record(train_loss=mean_cost)
                carried.cost = 0.0

            # 7. The loop ends with the weights that had the lowest validation error.
            if step % 200 == 0 or step == sizes.updates:
                logits = compute_logits(sess, model, data, data.validation)
                accuracy = compute_accuracy(logits, data.validation)
                loop.record(valid_accuracy=accuracy)
                loop.keep_if_best(1 - accuracy)


def evaluate_model(run: Run, sess: tf.Session, model: Model, data: classify.Examples) -> None:
    logits = compute_logits(sess, model, data, data.validation)
    run.results["validation_accuracy"] = compute_accuracy(logits, data.validation)
    print(f"validation accuracy: {run.results['validation_accuracy']:.4f}")

    logits = compute_logits(sess, model, data, data.test)
    print(f"test accuracy: {compute_accuracy(logits, data.test):.4f}")
    data.record_predictions(logits)  # the run checks birnn predict against these
    data.report(run, logits)


def main(argv: Optional[List[str]] = None) -> None:
    options = Options.parse(argv)
    with Run(options) as run:
        data = classify.load(options, sequences=True, any_length=bool(options.max_steps))
        if options.standardise:
            data.standardise()
        sizes = sizes_for(data, options)  # on MNIST, the options' values unchanged

        tf.reset_default_graph()
        tf.set_random_seed(options.seed)
        model = build_model(options, data, sizes)
        # These ops are too small to split across threads; each direction gets one instead.
        with tf.Session(config=session_config(options.threads, split_ops=False)) as sess:
            sess.run(tf.global_variables_initializer())
            train_model(run, sess, model, data, options, sizes)
            evaluate_model(run, sess, model, data)
        plots.learning_curve(run)


if __name__ == "__main__":
    main()
