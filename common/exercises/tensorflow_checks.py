"""The checks of the exercises in which the learner builds a TensorFlow graph."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np

from ..errors import CommandError
from ..tf1 import tf
from .comparison import Function, compare_results, randomize_variables, run_check, unpack_result
from .mistakes import compute_loss_mistakes

# The sizes all differ, so that a transposed result has the wrong shape.
_BATCH_SIZE, _NUM_STEPS, _INPUT_SIZE, _UNIT_COUNT, _CLASS_COUNT = 3, 4, 5, 6, 7
_WINDOW_COUNT = 3


def _unpack_tensors(returned: Any, names: Sequence[str]) -> Sequence[Any]:
    """Like `unpack_result`, and require each value to be a tensor or a structure of tensors."""
    values = unpack_result(returned, names)
    for name, value in zip(names, values):
        for element in tf.nest.flatten(value):
            if not isinstance(element, tf.Tensor):
                raise CommandError(
                    f"your {name} has type {type(element).__name__}; expected tf.Tensor.",
                    code="type_mismatch",
                )
    return values


def _build_lstm() -> tuple[Any, Function]:
    """Return a cell with its variables, and a function that runs it with tf.nn.dynamic_rnn.

    The function maps (session, inputs, state, lengths) to (outputs, final_state), all as arrays.
    `state` defaults to zeros, and `lengths` to every step.
    """
    lstm = tf.contrib.rnn.BasicLSTMCell(_UNIT_COUNT)
    inputs = tf.placeholder(tf.float32, [_BATCH_SIZE, None, _INPUT_SIZE])
    lengths = tf.fill([_BATCH_SIZE], tf.shape(inputs)[1])
    initial_state = lstm.zero_state(_BATCH_SIZE, tf.float32)
    fetches = tf.nn.dynamic_rnn(lstm, inputs, lengths, initial_state)

    def run_lstm(session: tf.Session, x: Any, state: Any = None, row_lengths: Any = None) -> Any:
        feed = {inputs: x}
        if state is not None:
            feed.update(zip(initial_state, state))
        if row_lengths is not None:
            feed[lengths] = row_lengths
        return session.run(fetches, feed)

    return lstm, run_lstm


def check_unroll_with_state(unroll: Function, run_windows: Function) -> None:
    """Compare `unroll` on one window, and then `run_windows` on several, with dynamic_rnn."""
    _check_unroll(unroll)
    _check_run_windows(unroll, run_windows)


def _check_unroll(unroll: Function) -> None:
    with run_check(unroll, "dynamic_rnn") as random, tf.Session() as session:
        lstm, run_lstm = _build_lstm()
        inputs = tf.placeholder(tf.float32, [_BATCH_SIZE, _NUM_STEPS, _INPUT_SIZE])
        outputs, initial_state, final_state = _unpack_tensors(
            unroll(lstm, inputs), ["outputs", "initial_state", "final_state"]
        )
        randomize_variables(session, random)
        x = random.randn(*inputs.shape.as_list())
        zeros = np.zeros([2, _BATCH_SIZE, _UNIT_COUNT])

        for case, state in (
            ("from zeros", zeros),
            ("from a fed state", random.randn(*zeros.shape)),
        ):
            feed = {inputs: x}
            if state is not zeros:
                feed.update(zip(tf.nest.flatten(initial_state), state))
            actual_outputs, actual_state = session.run([outputs, final_state], feed)
            expected_outputs, expected_state = run_lstm(session, x, state)
            single_steps = [run_lstm(session, x[:, [t]], state)[0] for t in range(_NUM_STEPS)]
            mistakes = [
                ("state_not_passed", np.concatenate(single_steps, axis=1)),
                ("initial_state_unused", run_lstm(session, x)[0]),
                ("state_swapped", run_lstm(session, x, state[::-1])[0]),
            ]
            compare_results(actual_outputs, case, mistakes, outputs=expected_outputs)
            mistakes = [("final_state_not_updated", state), ("state_swapped", expected_state[::-1])]
            compare_results(actual_state, case, mistakes, final_state=expected_state)
            if state is zeros:
                default_state = session.run(initial_state, feed)
                mistakes = [("initial_state_unused", expected_state)]
                compare_results(default_state, "without a feed", mistakes, initial_state=zeros)


def _check_run_windows(unroll: Function, run_windows: Function) -> None:
    reference_name = "dynamic_rnn over the whole sequence"
    with run_check(run_windows, reference_name) as random, tf.Session() as session:
        lstm, run_lstm = _build_lstm()
        inputs = tf.placeholder(tf.float32, [_BATCH_SIZE, _NUM_STEPS, _INPUT_SIZE])
        tensors = unroll(lstm, inputs)
        randomize_variables(session, random)
        windows = random.randn(_WINDOW_COUNT, *inputs.shape.as_list())

        expected, _ = run_lstm(session, np.concatenate(windows, axis=1))
        when_reset, when_swapped, swapped_state = [], [], None
        for window in windows:
            when_reset.append(run_lstm(session, window)[0])
            window_outputs, (c, h) = run_lstm(session, window, swapped_state)
            when_swapped.append(window_outputs)
            swapped_state = h, c
        mistakes = [
            ("state_not_carried", np.concatenate(when_reset, axis=1)),
            ("state_swapped", np.concatenate(when_swapped, axis=1)),
        ]
        actual = run_windows(session, list(windows), inputs, *tensors)
        compare_results(actual, f"over {_WINDOW_COUNT} windows", mistakes, outputs=expected)


def check_dynamic_rnn_loss(build_loss: Function) -> None:
    """Compare `build_loss` with dynamic_rnn and tf.losses, on batches with and without padding."""
    with run_check(build_loss, "dynamic_rnn and tf.losses") as random, tf.Session() as session:
        lstm, run_lstm = _build_lstm()
        inputs = tf.placeholder(tf.float32, [None, None, _INPUT_SIZE])
        lengths, labels = tf.placeholder(tf.int32, [None]), tf.placeholder(tf.int32, [None, None])
        projection = tf.layers.Dense(_CLASS_COUNT)
        projection.build(tf.TensorShape([None, None, _UNIT_COUNT]))
        fetches = _unpack_tensors(
            build_loss(lstm, projection, inputs, lengths, labels), ["loss", "final_state"]
        )
        randomize_variables(session, random)
        kernel, bias = session.run([projection.kernel, projection.bias])

        for case, row_lengths, scale in (
            ("with no padding", np.array([4, 4, 4]), 1),
            ("with padding", np.array([4, 1, 2]), 1),
            ("with padding in every row", np.array([2, 3, 1]), 1),
            ("with logits near 1000", np.array([3, 4, 2]), 1000),
        ):
            x = random.randn(_BATCH_SIZE, _NUM_STEPS, _INPUT_SIZE)
            y = random.randint(_CLASS_COUNT, size=[_BATCH_SIZE, _NUM_STEPS])
            projection.kernel.load(scale * kernel, session)
            loss, final_state = session.run(fetches, {inputs: x, lengths: row_lengths, labels: y})

            # Only the state shows a missing sequence_length: the mask hides it from the loss.
            outputs, expected_state = run_lstm(session, x, row_lengths=row_lengths)
            mistakes = [
                ("missing_sequence_length", run_lstm(session, x)[1]),
                ("state_swapped", expected_state[::-1]),
            ]
            compare_results(final_state, case, mistakes, final_state=expected_state)

            logits = outputs @ (scale * kernel) + bias
            mask = tf.sequence_mask(row_lengths, _NUM_STEPS)
            expected_loss = session.run(tf.losses.sparse_softmax_cross_entropy(y, logits, mask))
            mistakes = compute_loss_mistakes(logits, y, row_lengths)
            compare_results(loss, case, mistakes, loss=expected_loss)
