"""Optional optimizations for the tutorials. Each preserves the result, up to rounding."""

from __future__ import annotations

from collections import defaultdict
from typing import Any, Dict

import numpy as np

from ..errors import log_info
from .loading import tf

Feed = Dict[tf.Tensor, np.ndarray]

_MIN_TRANSPOSE_USE_COUNT = 3
_MIN_ROWS_TO_CONDENSE = 1_000
_QR_CHUNK_ROWS = 10_000  # a chunk fits in the CPU cache


def transpose_weights_once() -> None:
    """Share one transposed copy of a weight matrix among the steps of an unrolled RNN.

    Each step's gradient multiplies by the kernel's transpose. TensorFlow's CPU MatMul repacks
    the kernel every time, which takes longer than the multiplication itself. Call this after the
    gradients are built: it rewrites the default graph.
    """
    matmuls_by_matrix: dict[tf.Tensor, list[tf.Operation]] = defaultdict(list)
    for op in tf.get_default_graph().get_operations():
        if op.type == "MatMul" and op.get_attr("transpose_b") and not op.get_attr("transpose_a"):
            matmuls_by_matrix[op.inputs[1]].append(op)
    for matrix, ops in matmuls_by_matrix.items():
        if len(ops) < _MIN_TRANSPOSE_USE_COUNT or "/while" in matrix.name:
            continue
        with tf.name_scope("transposed_once"):
            # The copy prevents TensorFlow's graph optimizer from folding the transpose back in.
            transposed = tf.raw_ops.DeepCopy(x=tf.transpose(matrix))
            for op in ops:
                with tf.control_dependencies(op.control_inputs):
                    _replace_op(op, tf.matmul(op.inputs[0], transposed))


def add_gradients_in_one_product() -> None:
    """Compute a weight matrix's gradient over all steps of an unrolled RNN in one MatMul.

    TensorFlow computes a full-size gradient for each step, and then sums them. One MatMul of the
    concatenated steps is faster. Its summation order differs, so the last digits change. Call this
    after the gradients are built: it rewrites the default graph.
    """
    for op in tf.get_default_graph().get_operations():
        if op.type != "AddN":
            continue
        terms = [tensor.op for tensor in op.inputs]
        if all(term.type == "MatMul" and term.get_attr("transpose_a") for term in terms):
            inputs = tf.concat([term.inputs[0] for term in terms], axis=0)
            gradients = tf.concat([term.inputs[1] for term in terms], axis=0)
            _replace_op(op, tf.matmul(inputs, gradients, transpose_a=True))


def _replace_op(old_op: tf.Operation, replacement: tf.Tensor) -> None:
    """Redirect the consumers of `old_op` to `replacement`. TensorFlow has no public API for it."""
    for consumer in old_op.outputs[0].consumers():
        for index, tensor in enumerate(list(consumer.inputs)):
            if tensor is old_op.outputs[0]:
                consumer._update_input(index, replacement)
    for dependent in old_op._control_outputs:
        other_inputs = [op for op in dependent.control_inputs if op is not old_op]
        dependent._remove_all_control_inputs()
        dependent._add_control_inputs([*other_inputs, replacement.op])


def condense_rows(session: tf.Session, cost: tf.Tensor, feed: Feed) -> Feed:
    """Return a few synthetic rows on which a linear model has the same mean squared error.

    That error depends only on the columns' means and covariances, which the new rows preserve.

    Args:
        session: Evaluates `cost` on both feeds with random weights, to check that they agree.
        cost: The scalar loss.
        feed: An array of shape [row_count, ...] for each placeholder.

    Returns:
        A feed with column_count + 1 rows, where column_count is the total over all arrays. It is
        `feed` itself if that is small, or if `cost` depends on more than the first two moments,
        as an absolute error does.
    """
    matrices = [values.reshape(len(values), -1) for values in feed.values()]
    widths = [matrix.shape[1] for matrix in matrices]
    if len(matrices[0]) < max(_MIN_ROWS_TO_CONDENSE, 2 * sum(widths)):
        return feed

    rows = _synthesize_moment_matched_rows(np.hstack(matrices))
    blocks = np.split(rows, np.cumsum(widths)[:-1], axis=1)
    condensed = {
        placeholder: np.ascontiguousarray(block).reshape(-1, *values.shape[1:])
        for (placeholder, values), block in zip(feed.items(), blocks)
    }

    rng = np.random.RandomState(0)
    random_weights = {
        variable: rng.standard_normal(variable.shape.as_list())
        for variable in session.graph.get_collection(tf.GraphKeys.TRAINABLE_VARIABLES)
    }
    full_cost = session.run(cost, {**feed, **random_weights})
    condensed_cost = session.run(cost, {**condensed, **random_weights})
    if np.isclose(condensed_cost, full_cost, rtol=1e-9, atol=0):
        return condensed
    log_info("This cost is not a linear model's mean squared error, so each step reads every row.")
    return feed


def _synthesize_moment_matched_rows(table: np.ndarray) -> np.ndarray:
    """Return [width + 1, width] rows with the means and covariances of `table`, [rows, width]."""
    row_count, width = table.shape
    means = table.mean(axis=0)

    # Incremental QR decomposition of the centred table X: R is square, and R'R = X'X.
    r_factor: Any = np.zeros([0, width])
    for start in range(0, row_count, _QR_CHUNK_ROWS):
        chunk = table[start : start + _QR_CHUNK_ROWS] - means
        r_factor = np.linalg.qr(np.vstack([r_factor, chunk]), mode="r")

    # Multiplying by orthonormal columns that each sum to zero preserves R'R and gives zero means.
    ones_first = np.column_stack([np.ones(width + 1), np.eye(width + 1, width)])
    basis, _ = np.linalg.qr(ones_first)
    deviations = basis[:, 1:] @ r_factor
    return means + deviations * np.sqrt((width + 1) / row_count)
