"""Backpropagation through time by hand, and why LSTMs and GRUs have gates (post 1's "BPTT").

    python tutorials/00_bptt_by_hand.py

A plain RNN has one hidden state h, and uses the same weights at every step:

    h[t] = tanh(x[t] U + h[t-1] W + b)

               x[0]       x[1]       x[2]
                |U         |U         |U
      0 --W--> h[0] --W--> h[1] --W--> h[2] --> loss
                  <--------   <--------          the gradient flows back along this path

Each step back multiplies the gradient by the derivative of tanh, and by W. After many steps, the
product of these factors is tiny or huge: the gradient vanishes or explodes. If it vanishes, the
network cannot learn long-range dependencies. If it explodes, one update can make training diverge.

Gradient clipping handles the explosion. Gates handle the vanishing: an LSTM's cell state is
c = f * c + i * j, so a step back along c multiplies the gradient by the forget gate f alone, and
the network can learn to keep f near 1. A GRU's update gate does the same. Two experiments follow:

1. The adding problem. A GRU and an LSTM learn it, and a plain RNN does no better than a constant.
2. A recall task. Gates are not always enough: here an LSTM needs f to start near 1.

--quick trains too briefly to show either result.
"""

import sys
from pathlib import Path
from typing import Any, Callable, Dict, List, NamedTuple, Optional, Tuple

sys.path.append(str(Path(__file__).resolve().parent.parent))

from common import plots
from common.demonstrations import in_own_graph
from common.options import CommonOptions, option
from common.runs.run import Run
from common.session import session_config
from common.tf1 import tf

import numpy as np

UNITS = 32
KEY_COUNT = 4  # symbols to recall, so chance accuracy is 0.25
SYMBOL_COUNT = 8  # the other symbols are noise
BATCH_SIZE = 32
TEST_SIZE = 1000

Batch = Tuple[np.ndarray, np.ndarray]  # inputs [batch, time, features], targets [batch, outputs]
Curves = Dict[str, np.ndarray]  # for each cell, the relative gradient norm by steps from the loss


class Options(CommonOptions):
    steps: int = option(50, "length of the sequences")
    tries: int = option(3, "random initializations of each cell in the recall task", quick=1)
    updates: int = option(800, "updates in the adding problem; recall gets a quarter", quick=20)


class Weights(NamedTuple):
    U: np.ndarray  # [inputs, units]
    W: np.ndarray  # [units, units]
    b: np.ndarray  # [units]


def forward(x: np.ndarray, weights: Weights) -> List[np.ndarray]:
    """Return the hidden states for x [time, batch, inputs]. h[0] is zero; x[t] gives h[t + 1]."""
    U, W, b = weights
    h = [np.zeros([x.shape[1], len(b)])]
    for x_t in x:
        h.append(np.tanh(x_t @ U + h[-1] @ W + b))
    return h


def backward(x: np.ndarray, h: List[np.ndarray], weights: Weights) -> Weights:
    """Return the gradients of the loss sum(h[-1]). `d_h` is short for d loss / d h."""
    d_U, d_W, d_b = (np.zeros_like(each) for each in weights)
    d_h = np.ones_like(h[-1])
    for t in reversed(range(len(x))):
        d_sum = d_h * (1 - h[t + 1] ** 2)  # the derivative of tanh is 1 - tanh²
        d_U += x[t].T @ d_sum  # the steps share the weights, so their gradients are summed
        d_W += h[t].T @ d_sum
        d_b += d_sum.sum(axis=0)
        d_h = d_sum @ weights.W.T  # propagate to the previous step
    return Weights(d_U, d_W, d_b)


def compute_norm(gradients: Weights) -> float:
    return float(np.sqrt(sum(np.sum(each**2) for each in gradients)))


def clip_gradients(gradients: Weights, max_norm: float) -> Weights:
    """Scale `gradients` down to a global norm of at most `max_norm`, keeping their direction."""
    factor = min(1.0, max_norm / compute_norm(gradients))
    return Weights(*(factor * each for each in gradients))


def make_example(steps: int, gain: float) -> Tuple[np.ndarray, Weights]:
    """Return random inputs and weights. W multiplies a vector's norm by about `gain`."""
    random = np.random.RandomState(0)
    U = 0.1 * random.randn(SYMBOL_COUNT, UNITS)
    W = gain * random.randn(UNITS, UNITS) / np.sqrt(UNITS)
    return random.randn(steps, 2, SYMBOL_COUNT), Weights(U, W, 0.1 * random.randn(UNITS))


def are_close(actual: Weights, expected: List[np.ndarray]) -> bool:
    return all(np.allclose(*pair) for pair in zip(actual, expected))


@in_own_graph
def show_against_tensorflow() -> None:
    """Compare both passes with BasicRNNCell, whose kernel is U stacked on top of W."""
    x, weights = make_example(steps=10, gain=1.0)
    h = forward(x, weights)
    cell = tf.contrib.rnn.BasicRNNCell(UNITS)
    _, final_state = tf.nn.dynamic_rnn(cell, tf.constant(x), dtype=tf.float64, time_major=True)
    kernel, bias = cell.weights
    gradients = tf.gradients(final_state, [kernel, bias])
    with tf.Session() as sess:
        kernel.load(np.vstack([weights.U, weights.W]), sess)
        bias.load(weights.b, sess)
        final_h, (d_kernel, d_bias) = sess.run([final_state, gradients])
    expected = [d_kernel[:SYMBOL_COUNT], d_kernel[SYMBOL_COUNT:], d_bias]
    print(f"forward by hand equals BasicRNNCell: {np.allclose(h[-1], final_h)}")
    print(f"backward by hand equals tf.gradients: {are_close(backward(x, h, weights), expected)}")


@in_own_graph
def show_explosion(steps: int) -> None:
    for gain in (1, 4):
        x, weights = make_example(steps, gain)
        gradients = backward(x, forward(x, weights), weights)
        print(f"norm of the gradient, with a gain of {gain} in W: {compute_norm(gradients):.2e}")
    clipped = clip_gradients(gradients, max_norm=5.0)
    with tf.Session() as sess:
        expected, _ = sess.run(tf.clip_by_global_norm(list(map(tf.constant, gradients)), 5.0))
    print(f"its norm after clipping: {compute_norm(clipped):.2f}")
    print(f"clipping by hand equals tf.clip_by_global_norm: {are_close(clipped, expected)}")


class Network:
    """A cell, and a linear layer on its last output. Each Network has its own graph and session."""

    def __init__(self, cell: Any, compute_loss: Callable[..., Any], example: Batch, seed: int):
        input_size, output_size = example[0].shape[-1], example[1].shape[-1]
        with tf.Graph().as_default():
            tf.set_random_seed(seed)
            self.x = tf.placeholder(tf.float32, [None, None, input_size])
            self.y = tf.placeholder(tf.float32, [None, output_size])
            output_layer = tf.layers.Dense(output_size)
            output_layer.build([None, UNITS])  # first, so that its weights do not depend on `cell`
            outputs, _ = tf.nn.dynamic_rnn(cell, self.x, dtype=tf.float32)
            self.predictions = output_layer(outputs[:, -1])
            weights = tf.trainable_variables()
            loss = compute_loss(self.y, self.predictions)
            self.d_x, *gradients = tf.gradients(loss, [self.x, *weights])
            gradients, _ = tf.clip_by_global_norm(gradients, 1.0)
            self.train_op = tf.train.AdamOptimizer(0.01).apply_gradients(zip(gradients, weights))
            self.init = tf.global_variables_initializer()
            self.sess = tf.Session(config=session_config(threads=1))  # the ops are tiny

    def initialize_weights(self) -> None:
        """Draw new random weights, and reset the optimizer."""
        self.sess.run(self.init)

    def train_batch(self, x: np.ndarray, y: np.ndarray) -> None:
        self.sess.run(self.train_op, {self.x: x, self.y: y})

    def predict_targets(self, x: np.ndarray) -> np.ndarray:
        return self.sess.run(self.predictions, {self.x: x})

    def measure_gradient_norms(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Return the norm of d loss / d x[t] from the last step back, relative to the last step."""
        d_x = self.sess.run(self.d_x, {self.x: x, self.y: y}).astype(float)
        norms = np.linalg.norm(d_x, axis=(0, 2))[::-1]
        return norms / norms[0]


def generate_adding_batch(size: int, steps: int, random: np.random.RandomState) -> Batch:
    """Return sequences of (value, marker) pairs, and the sum of the two marked values of each.

    value   0.3  0.9  0.1  0.6  0.2  0.7
    marker    0    1    0    0    1    0     target: 0.9 + 0.2
    """
    values, markers = random.rand(size, steps), np.zeros([size, steps])
    markers[np.arange(size), random.randint(max(1, steps // 2), size=size)] = 1  # first half
    markers[np.arange(size), random.randint(steps // 2, steps, size=size)] = 1  # second half
    return np.stack([values, markers], axis=2), np.sum(values * markers, axis=1, keepdims=True)


def train_adding(cell: Any, test: Batch, options: Options) -> Tuple[float, np.ndarray]:
    """Train on sequences as long as those of `test`. Return the test MSE and the gradient norms."""
    x, y = test
    network = Network(cell, tf.losses.mean_squared_error, test, options.seed)
    network.initialize_weights()
    random = np.random.RandomState([options.seed, 1])  # the same batches for every cell
    for _ in range(options.updates):
        network.train_batch(*generate_adding_batch(BATCH_SIZE, x.shape[1], random))
    return np.mean((network.predict_targets(x) - y) ** 2), network.measure_gradient_norms(x, y)


def show_adding_problem(options: Options) -> Curves:
    """Compare three cells with a constant, and return their gradient norms after training."""
    cells = {
        "a plain RNN": tf.contrib.rnn.BasicRNNCell(UNITS),
        "a GRU": tf.contrib.rnn.GRUCell(UNITS),
        "an LSTM": tf.contrib.rnn.BasicLSTMCell(UNITS, forget_bias=1.0),  # as in post 1
    }
    random = np.random.RandomState(options.seed)
    test = generate_adding_batch(TEST_SIZE, options.steps, random)
    # The best constant is the mean target, 1. Its expected MSE is the targets' variance, 1/6.
    print(f"adding, test MSE of a constant: {np.mean((1 - test[1]) ** 2):.4f}")
    curves = {}
    for name, cell in cells.items():
        test_mse, curves[name] = train_adding(cell, test, options)
        print(f"adding, test MSE of {name}: {test_mse:.4f}")

    # A control: a plain RNN can learn the task on short sequences, so the obstacle is the length.
    short_test = generate_adding_batch(TEST_SIZE, 10, random)
    test_mse, _ = train_adding(tf.contrib.rnn.BasicRNNCell(UNITS), short_test, options)
    print(f"adding, test MSE of a plain RNN on only 10 steps: {test_mse:.4f}")
    for name, curve in curves.items():
        print(f"adding, first/last gradient ratio after training, {name}: {curve[-1]:.4f}")
    return curves


def generate_recall_batch(size: int, steps: int, random: np.random.RandomState) -> Batch:
    """Return one-hot sequences, each a key followed by noise, and their one-hot keys."""
    symbols = random.randint(KEY_COUNT, SYMBOL_COUNT, size=[size, steps])
    symbols[:, 0] = random.randint(KEY_COUNT, size=size)
    return np.eye(SYMBOL_COUNT)[symbols], np.eye(KEY_COUNT)[symbols[:, 0]]


class StopGradientLSTMCell(tf.contrib.rnn.BasicLSTMCell):
    """An LSTM with the same forward pass, whose gradient reaches earlier steps through c only."""

    def call(self, inputs: tf.Tensor, state: Any) -> Any:
        return super().call(inputs, state._replace(h=tf.stop_gradient(state.h)))


def show_forget_bias(options: Options) -> Curves:
    """Train LSTMs to recall a sequence's first symbol; return their gradient norms before training.

    f starts near sigmoid(forget_bias): 0.73 for 1, and 0.98 for 4. With 1 the gradient vanishes.
    The adding problem is still learnable, because some markers are near the loss, and what the
    gates learn from those applies to every step. Here the only signal is at the first step.

    With 4 the gradient grows with distance, although f < 1 can only shrink it. The cause is a
    second path, c[t-1] -> h[t-1] -> gates -> c[t], which adds to the gradient of c at every step
    while f preserves the sum. The third cell tests this: it has the weights of the second, and
    blocks that path. Its gradient decays by about 0.98 per step.
    """
    cells = {
        "forget_bias 1": tf.contrib.rnn.BasicLSTMCell(UNITS, forget_bias=1.0),
        "forget_bias 4": tf.contrib.rnn.BasicLSTMCell(UNITS, forget_bias=4.0),
        "forget_bias 4, through c only": StopGradientLSTMCell(UNITS, forget_bias=4.0),
    }
    random = np.random.RandomState(options.seed)
    x, y = generate_recall_batch(TEST_SIZE, options.steps, random)
    curves = {}
    for name, cell in cells.items():
        network = Network(cell, tf.losses.softmax_cross_entropy, (x, y), options.seed)
        norms, accuracies = [], []
        for _ in range(options.tries):
            network.initialize_weights()
            norms.append(network.measure_gradient_norms(x, y))
            if not isinstance(cell, StopGradientLSTMCell):
                for _ in range(options.updates // 4):
                    network.train_batch(*generate_recall_batch(BATCH_SIZE, options.steps, random))
                accuracies.append(np.mean(network.predict_targets(x).argmax(1) == y.argmax(1)))
        if accuracies:
            print(f"recall, test accuracy with {name}: {np.mean(accuracies):.2f}")
        curves[name] = np.median(norms, axis=0)
    for name, curve in curves.items():
        print(f"recall, first/last gradient ratio before training, {name}: {curve[-1]:.4f}")
    return curves


def plot_gradients(path: Path, adding_curves: Curves, recall_curves: Curves) -> None:
    panels = {
        "adding problem, after training": adding_curves,
        "recall task, LSTM before training": recall_curves,
    }
    with plots.figure(path, 9, 4) as figure:
        figure.subplots_adjust(left=0.08, right=0.98, bottom=0.13, top=0.92, wspace=0.05)
        for axes, (title, curves) in zip(figure.subplots(1, 2, sharey=True), panels.items()):
            for name, curve in curves.items():
                axes.semilogy(curve, label=name)
            axes.set(title=title, xlabel="steps back from the loss", ylim=(1e-7, 1e2))
            axes.legend(loc="lower left")
        figure.axes[0].set_ylabel("gradient norm, relative to the last step")


def main(argv: Optional[List[str]] = None) -> None:
    options = Options.parse(argv)
    with Run(options) as run:
        show_against_tensorflow()
        show_explosion(options.steps)
        adding_curves = show_adding_problem(options)
        recall_curves = show_forget_bias(options)
        plot_gradients(run.folder / "gradients.png", adding_curves, recall_curves)


if __name__ == "__main__":
    main()
