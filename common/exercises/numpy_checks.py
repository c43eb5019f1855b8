"""The checks of the exercises in which the learner writes NumPy."""

from __future__ import annotations

from itertools import product
from typing import Any

import numpy as np

from ..tf1 import tf
from .comparison import Function, compare_results, randomize_variables, run_check
from .mistakes import compute_gru_mistakes, compute_loss_mistakes, compute_lstm_mistakes

_MAX_STEPS = 5


def _run_with_random_weights(fetches: Any, random: np.random.RandomState) -> tuple[Any, Any]:
    """Randomize the trainable variables. Return the values of `fetches` and of the variables."""
    with tf.Session() as session:
        weights = randomize_variables(session, random)
        return session.run(fetches), weights


def check_lstm_step(lstm_step: Function) -> None:
    """Compare `lstm_step` with BasicLSTMCell, with forget_bias 0 and 1."""
    with run_check(lstm_step, "BasicLSTMCell") as random:
        x, c, h = random.randn(2, 3), random.randn(2, 4), random.randn(2, 4)
        for forget_bias in (0.0, 1.0):
            cell = tf.contrib.rnn.BasicLSTMCell(4, forget_bias)
            _, state = cell(tf.constant(x), (tf.constant(c), tf.constant(h)))
            state, weights = _run_with_random_weights(state, random)
            actual = lstm_step(x.copy(), c.copy(), h.copy(), *weights[-2:], forget_bias)
            mistakes = compute_lstm_mistakes(x, c, h, weights[-2], weights[-1], forget_bias)
            case = f"with forget_bias {forget_bias:g}"
            compare_results(actual, case, mistakes, c=state.c, h=state.h)


def check_gru_step(gru_step: Function) -> None:
    """Compare `gru_step` with GRUCell, from a zero and from a random hidden state."""
    with run_check(gru_step, "GRUCell") as random:
        x = random.randn(2, 3)
        states = {"from a zero state": np.zeros([2, 4]), "from a random state": random.randn(2, 4)}
        for case, h in states.items():
            new_h, _ = tf.contrib.rnn.GRUCell(4)(tf.constant(x), tf.constant(h))
            new_h, weights = _run_with_random_weights(new_h, random)
            actual = gru_step(x.copy(), h.copy(), *weights[-4:])
            compare_results(actual, case, compute_gru_mistakes(x, h, weights[-4:]), h=new_h)


def check_gradient_through_time(gradient_of_w: Function) -> None:
    """Compare `gradient_of_w` with tf.gradients, on sequences of increasing length."""
    with run_check(gradient_of_w, "tf.gradients") as random, tf.Session() as session:
        for steps in range(1, _MAX_STEPS + 1):
            x, w = random.randn(steps, 3), random.randn(3, 3)
            weight, states = tf.constant(w), [tf.zeros([1, 3], tf.float64)]
            for x_t in x:
                states.append(tf.tanh(x_t + tf.matmul(states[-1], weight)))
            h = tf.concat(states, axis=0)
            h_values, [d_w] = session.run([h, tf.gradients(tf.reduce_sum(h), weight)])
            compare_results(gradient_of_w(h_values, w), f"over {steps} steps", d_w=d_w)


def check_windows(cut_into_windows: Function) -> None:
    """Compare `cut_into_windows` with indices that are computed one element at a time."""
    with run_check(cut_into_windows, "direct indexing"):
        for length, batch_size, num_steps in ((7, 1, 3), (14, 2, 3), (23, 3, 2), (24, 2, 4)):
            row_length = length // batch_size
            window_count = (row_length - 1) // num_steps
            words = np.zeros([window_count, batch_size, num_steps])
            for window, row, step in np.ndindex(*words.shape):
                words[window, row, step] = row * row_length + window * num_steps + step
            actual = cut_into_windows(np.arange(length), batch_size, num_steps)
            case = f"for np.arange({length}), batch_size {batch_size} and num_steps {num_steps}"
            compare_results(actual, case, words=words, targets=words + 1)


def check_masked_loss(masked_loss: Function) -> None:
    """Compare `masked_loss` with tf.losses, including on logits that overflow np.exp."""
    with run_check(masked_loss, "tf.losses") as random, tf.Session() as session:
        for case, lengths, scale in (
            ("with no padding", [4, 4, 4], 1),
            ("with padding", [4, 1, 2], 1),
            ("with logits near 1000", [3, 4, 2], 1000),
        ):
            logits, labels = scale * random.randn(3, 4, 5), random.randint(5, size=[3, 4])
            mask = tf.sequence_mask(lengths, 4)
            loss = session.run(tf.losses.sparse_softmax_cross_entropy(labels, logits, mask))
            mistakes = compute_loss_mistakes(logits, labels, np.array(lengths))
            actual = masked_loss(logits, labels, np.array(lengths))
            compare_results(actual, case, mistakes, loss=loss)


def check_viterbi(viterbi: Function) -> None:
    """Compare `viterbi` with an exhaustive search over all paths."""
    with run_check(viterbi, "a search of every path") as random:
        for steps in [*range(1, _MAX_STEPS + 1)] * 3:
            emissions, transitions = random.randn(steps, 3), 2 * random.randn(3, 3)
            paths = np.array(list(product(range(3), repeat=steps)))
            scores = emissions[range(steps), paths].sum(axis=1)
            scores += transitions[paths[:, :-1], paths[:, 1:]].sum(axis=1)
            actual = viterbi(emissions.copy(), transitions.copy())
            compare_results(actual, f"over {steps} steps", path=paths[scores.argmax()])
