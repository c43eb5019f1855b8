"""A language model's inference graph, which shares its weights and accepts any sequence length.

The training graph is unrolled over a fixed number of steps. The inference graph uses dynamic_rnn,
so it serves for scoring every token of a text, for sampling and for export.
"""

from __future__ import annotations

import math
import re
from typing import Any, Callable, List, Tuple

import numpy as np

from . import placeholders
from .errors import UserError
from .tf1 import tf

# (cell, inputs) -> (outputs as a list of [rows, units] matrices, initial state, final state)
Unroll = Callable[[Any, tf.Tensor], Tuple[List[tf.Tensor], Any, Any]]

TOKEN_LOSSES = "surprise"  # the tensor name, in saved graphs, of the per-token cross-entropy
_MAX_LOGITS_PER_CALL = 4_000_000  # fits in the CPU's cache
_MAX_TOKENS_PER_CALL = 2_000


def expose(network: Callable[[tf.Tensor, Unroll], tf.Tensor], **nodes: Any) -> None:
    """Build the inference graph, and name its inputs and outputs.

    Args:
        network: Maps token ids [batch, time] and an unroll function to logits
            [batch * time, vocabulary]. It must reuse the variables of the training graph.
        **nodes: Further tensors and ops to name, as in `placeholders.expose`.

    Raises:
        UserError: `network` unrolls twice, or does not use exactly the trained variables.
    """
    trained_variables = tf.trainable_variables()
    tokens = placeholders.integers("tokens", None, None)  # [batch, time]
    next_tokens = placeholders.integers("next_tokens", None, None)
    with tf.name_scope("reader"):
        rows = tf.nn.log_softmax(network(tokens, _unroll_dynamic))  # [batch * time, vocabulary]
        shape = tf.shape(tokens)
        log_probabilities = tf.reshape(rows, [shape[0], shape[1], rows.shape.as_list()[1]])
        indices = tf.stack([tf.range(tf.size(tokens)), tf.reshape(next_tokens, [-1])], axis=1)
        losses = -tf.reshape(tf.gather_nd(rows, indices), shape)
    placeholders.expose(log_probabilities=log_probabilities, **{TOKEN_LOSSES: losses}, **nodes)
    _validate_inference_graph(trained_variables)


def _validate_inference_graph(trained_variables: list[tf.Variable]) -> None:
    graph_def = tf.get_default_graph().as_graph_def()
    subgraph = tf.graph_util.extract_sub_graph(graph_def, [TOKEN_LOSSES])
    used_names = {node.name for node in subgraph.node}
    if "state_1" in used_names:  # TensorFlow's name for a second "state"
        raise UserError(
            "the network calls unroll twice. Stack the cells with MultiRNNCell instead.",
            code="repeated_unroll",
        )
    for variable in tf.trainable_variables():
        is_omitted = _has_update_op(variable) and variable.op.name not in used_names
        if variable not in trained_variables or is_omitted:
            raise UserError(
                f"training and scoring do not share the variable {variable.op.name}. Create its "
                "layer inside build_network(), with tf.layers or tf.get_variable.",
                code="unshared_variable",
            )


def _has_update_op(variable: tf.Variable) -> bool:
    """Return whether an optimizer updates `variable`. It skips one that has no gradient."""
    return any(re.search("Apply|Scatter", op.type) for op in variable.op.outputs[0].consumers())


def _unroll_dynamic(cell: Any, inputs: tf.Tensor) -> tuple[list[tf.Tensor], Any, tf.Tensor]:
    """Run `cell` over `inputs` [batch, time, features], from "state" to "next_state".

    Both states are packed as [layers, components, batch, units]. An LSTM has two components, c and
    h, and a GRU has one. A component with fewer units is padded with zeros.
    """
    widths = tf.nest.flatten(cell.state_size)
    layer_count = _count_layers(cell)
    per_layer = len(widths) // layer_count
    with tf.name_scope(None):
        packed_state = placeholders.floats("state", layer_count, per_layer, None, max(widths))

    components = [each for layer in tf.unstack(packed_state) for each in tf.unstack(layer)]
    components = [_resize_columns(each, width) for each, width in zip(components, widths)]
    initial_state = tf.nest.pack_sequence_as(cell.state_size, components)
    outputs, final_state = tf.nn.dynamic_rnn(
        cell, inputs, initial_state=initial_state, scope=tf.get_variable_scope()
    )

    components = [_resize_columns(each, max(widths)) for each in tf.nest.flatten(final_state)]
    starts = range(0, len(components), per_layer)
    next_state = tf.stack([tf.stack(components[start : start + per_layer]) for start in starts])
    with tf.name_scope(None):
        tf.identity(next_state, name="next_state")
    return [tf.reshape(outputs, [-1, cell.output_size])], packed_state, next_state


def _count_layers(cell: Any) -> int:
    """Return the depth of a MultiRNNCell if it divides the number of state components, else 1."""
    component_count = len(tf.nest.flatten(cell.state_size))
    if not isinstance(cell, tf.nn.rnn_cell.MultiRNNCell) or component_count == 1:
        return 1
    layer_count = len(cell.state_size)
    return 1 if component_count % layer_count else layer_count


def _resize_columns(matrix: tf.Tensor, width: int) -> tf.Tensor:
    """Truncate or zero-pad `matrix` [batch, units] to [batch, width]."""
    padding = width - matrix.shape.as_list()[1]
    if padding > 0:
        return tf.pad(matrix, [[0, 0], [0, padding]])
    return matrix[:, :width] if padding < 0 else matrix


def create_zero_state(session: tf.Session, batch_size: int) -> np.ndarray:
    """Return zeros [layers, components, batch_size, units] to feed to "state:0"."""
    layers, components, _, units = session.graph.get_tensor_by_name("state:0").shape.as_list()
    return np.zeros([layers, components, batch_size, units], np.float32)


def compute_token_losses(
    session: tf.Session, tokens: np.ndarray, next_tokens: np.ndarray
) -> np.ndarray:
    """Return the cross-entropy of each next token, starting from a zero state.

    Args:
        session: A session on a graph that `expose` has completed.
        tokens: The input ids, [batch, time].
        next_tokens: The target ids, [batch, time]. The result has the same shape.
    """
    batch_size, length = tokens.shape
    vocabulary_size = session.graph.get_tensor_by_name("log_probabilities:0").shape.as_list()[-1]
    tokens_per_call = min(_MAX_TOKENS_PER_CALL, _MAX_LOGITS_PER_CALL // vocabulary_size)
    steps_per_call = max(1, tokens_per_call // batch_size)

    state = create_zero_state(session, batch_size)
    # Preallocated: small results between the calls' large buffers would fragment the heap.
    losses = np.empty(tokens.shape, np.float32)
    for start in range(0, length, steps_per_call):
        window = slice(start, start + steps_per_call)
        feed = {
            "tokens:0": tokens[:, window],
            "next_tokens:0": next_tokens[:, window],
            "state:0": state,
        }
        losses[:, window], state = session.run([f"{TOKEN_LOSSES}:0", "next_state:0"], feed)
    return losses


def to_perplexity(mean_loss: float) -> float:
    """Return exp(`mean_loss`). For a diverged model it overflows to inf, without a warning."""
    with np.errstate(over="ignore"):
        return float(np.exp(mean_loss))


def perplexity(session: tf.Session, text: np.ndarray, start: int, batch_size: int = 1) -> float:
    """Return the perplexity over every token of `text`.

    Args:
        session: A session on a graph that `expose` has completed.
        text: The token ids, [length].
        start: The id of the input token from which `text[0]` is predicted.
        batch_size: The number of rows to split `text` into. Each row starts from a zero state.
    """
    row_length = math.ceil(len(text) / batch_size)
    padding = batch_size * row_length - len(text)  # completes the last row, and is not scored
    padded = np.pad(text, (1, padding), constant_values=start)
    tokens = padded[:-1].reshape(batch_size, -1)
    next_tokens = padded[1:].reshape(batch_size, -1)
    losses = compute_token_losses(session, tokens, next_tokens).ravel()[: len(text)]
    return to_perplexity(losses.mean(dtype=np.float64))
