"""Rewriting the ops that tf2onnx converts wrongly, or not at all, in terms of simpler ones.

Each function takes the flat graph, the NodeDef and its inputs, and returns its outputs.
"""

from __future__ import annotations

from typing import Any, Callable, Sequence

from ...tf1 import tf
from .flat_graph import FlatGraph
from .loops import LoopResults, Tensors, add_loop

_LSTM_OUTPUT_COUNT = 7  # i, c, f, o, j, tanh(c) and h


def _get_attribute(node: Any, name: str, default: Any) -> Any:
    """A saved graph may omit an attribute that has its default value."""
    if name not in node.attr:
        return default
    return getattr(node.attr[name], node.attr[name].WhichOneof("value"))


def _get_index_dtype(node: Any) -> tf.DType:
    return tf.as_dtype(_get_attribute(node, "out_type", tf.int32))


def _lower_shape(graph: FlatGraph, node: Any, *tensors: tf.Tensor) -> Tensors:
    """tf.shape returns a constant if the shape is static."""
    return [tf.shape(tensor, out_type=_get_index_dtype(node)) for tensor in tensors]


def _divide_and_floor(x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
    """tf2onnx rounds the quotient of integers towards zero."""
    if not x.dtype.is_integer:
        return tf.floor(x / y)
    quotient = tf.truncatediv(x, y)
    remainder = x - quotient * y
    is_rounded_up = (remainder < 0) & (y > 0) | (remainder > 0) & (y < 0)
    return quotient - tf.cast(is_rounded_up, x.dtype)


def _lower_one_hot(
    graph: FlatGraph, node: Any, ids: tf.Tensor, depth: tf.Tensor, on: tf.Tensor, off: tf.Tensor
) -> Tensors:
    """In TensorFlow a negative id selects nothing. ONNX's OneHot counts it from the end."""
    axis = _get_attribute(node, "axis", -1)
    trailing_rank = 0 if axis == -1 else ids.shape.ndims - axis
    classes = tf.reshape(tf.range(depth), [-1] + [1] * trailing_rank)
    is_on = tf.equal(tf.expand_dims(tf.cast(ids, tf.int32), axis), classes)
    return [tf.where_v2(is_on, on, off)]


def _lower_reverse_sequence(
    graph: FlatGraph, node: Any, x: tf.Tensor, lengths: tf.Tensor
) -> Tensors:
    """onnxruntime 1.10 leaves a row of length 0 uninitialized. Length 1 also reverses nothing."""
    axes = node.attr["seq_dim"].i, node.attr["batch_dim"].i
    return [tf.reverse_sequence(x, tf.maximum(lengths, 1), *axes)]


def _lower_ctc_greedy_decoder(
    graph: FlatGraph, node: Any, logits: tf.Tensor, lengths: tf.Tensor
) -> Tensors:
    """Return the decoded SparseTensor's indices, values and shape, and the negated scores.

    tf2onnx's version fails if every row decodes to nothing.
    """
    logits = tf.transpose(logits, [1, 0, 2])
    batch_size, step_count, class_count = tf.unstack(tf.shape(logits))
    blank_index = _get_attribute(node, "blank_index", -1)
    blank = class_count + blank_index if blank_index < 0 else blank_index
    labels = tf.argmax(logits, 2, output_type=tf.int32)
    is_valid = tf.range(step_count) < tf.expand_dims(lengths, 1)
    is_kept = is_valid & tf.not_equal(labels, blank)
    if _get_attribute(node, "merge_repeated", False):
        previous_labels = tf.concat([tf.fill([batch_size, 1], -1), labels[:, :-1]], 1)
        is_kept &= tf.not_equal(labels, previous_labels)
    counts = tf.cumsum(tf.cast(is_kept, tf.int32), 1)
    rows = tf.expand_dims(tf.range(batch_size), 1) + tf.zeros_like(counts)
    entries = tf.reshape(tf.stack([rows, counts - 1, labels], 2), [-1, 3])
    kept_indices = tf.reshape(tf.where(tf.reshape(is_kept, [-1])), [-1])
    entries = tf.cast(tf.gather(entries, kept_indices), tf.int64)
    dense_shape = tf.cast(tf.stack([batch_size, tf.reduce_max(counts)]), tf.int64)
    scores = tf.where_v2(is_valid, tf.reduce_max(logits, 2), tf.zeros([], logits.dtype))
    indices, values = (tf.gather(entries, columns, axis=1) for columns in ([0, 1], 2))
    return [indices, values, dense_shape, -tf.reduce_sum(scores, 1, keepdims=True)]


def _lower_gather_tree(
    graph: FlatGraph,
    node: Any,
    ids: tf.Tensor,
    parents: tf.Tensor,
    lengths: tf.Tensor,
    end_id: tf.Tensor,
) -> Tensors:
    """Backtrack through the beam search's `ids` and `parents`, both [time, batch, beam]."""
    step_count, batch_size, beam_width = tf.unstack(tf.shape(ids))
    row_offsets = tf.expand_dims(tf.range(batch_size) * beam_width, 1)

    def build_body(variables: Tensors) -> LoopResults:
        time, beams = variables
        is_valid = time < tf.expand_dims(lengths, 1)
        step_ids, step_parents = (
            tf.gather(tf.reshape(tf.gather(tensor, time), [-1]), row_offsets + beams)
            for tensor in (ids, parents)
        )
        next_beams = tf.where_v2(is_valid, step_parents, beams)
        return [time - 1, next_beams], [tf.where_v2(is_valid, step_ids, end_id)]

    initial_values = [step_count - 1, tf.zeros_like(row_offsets) + tf.range(beam_width)]
    _, [reversed_ids] = add_loop(graph, initial_values, lambda values: values[0] >= 0, build_body)
    beam_ids = tf.gather(reversed_ids, step_count - 1 - tf.range(step_count))
    has_ended = tf.cumsum(tf.cast(tf.equal(beam_ids, end_id), tf.int32)) > 0
    return [tf.where_v2(has_ended, end_id, beam_ids)]


def _apply_affine(x: tf.Tensor, state: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor) -> tf.Tensor:
    return tf.nn.bias_add(tf.matmul(tf.concat([x, state], 1), kernel), bias)


def _lower_lstm_block_cell(graph: FlatGraph, node: Any, *inputs: tf.Tensor) -> Tensors:
    x, previous_c, previous_h, kernel, i_peephole, f_peephole, o_peephole, bias = inputs
    has_peepholes = _get_attribute(node, "use_peephole", False)
    cell_clip = _get_attribute(node, "cell_clip", 3.0)
    i, j, f, o = tf.split(_apply_affine(x, previous_h, kernel, bias), 4, axis=1)
    f += _get_attribute(node, "forget_bias", 1.0)
    if has_peepholes:
        i, f = i + previous_c * i_peephole, f + previous_c * f_peephole
    i, j, f = tf.sigmoid(i), tf.tanh(j), tf.sigmoid(f)
    c = f * previous_c + i * j
    if cell_clip > 0:
        c = tf.clip_by_value(c, -cell_clip, cell_clip)
    o, activated_c = tf.sigmoid(o + c * o_peephole if has_peepholes else o), tf.tanh(c)
    return [i, c, f, o, j, activated_c, o * activated_c]


def _lower_block_lstm(graph: FlatGraph, node: Any, *inputs: tf.Tensor) -> Tensors:
    """Each output gets a loop of its own, so that h can become an LSTM node. Few are used."""
    max_length, x, initial_c, initial_h, *weights = inputs
    step_count = tf.cast(max_length, tf.int32)

    def build_output(output_index: int) -> tf.Tensor:
        def build_body(variables: Tensors) -> LoopResults:
            time, c, h = variables
            outputs = _lower_lstm_block_cell(graph, node, tf.gather(x, time), c, h, *weights)
            return [time + 1, outputs[1], outputs[-1]], [outputs[output_index]]

        initial_values = [tf.constant(0), initial_c, initial_h]
        # At least one step runs, because an empty sequence would lose its other dimensions.
        bound = tf.maximum(step_count, 1)
        _, [sequence] = add_loop(
            graph, initial_values, lambda values: values[0] < bound, build_body
        )
        return tf.pad(sequence[:step_count], [[0, tf.shape(x)[0] - step_count], [0, 0], [0, 0]])

    return [build_output(output_index) for output_index in range(_LSTM_OUTPUT_COUNT)]


def _lower_gru_block_cell(graph: FlatGraph, node: Any, *inputs: tf.Tensor) -> Tensors:
    x, h, gate_kernel, candidate_kernel, gate_bias, candidate_bias = inputs
    reset, update = tf.split(tf.sigmoid(_apply_affine(x, h, gate_kernel, gate_bias)), 2, axis=1)
    candidate = tf.tanh(_apply_affine(x, reset * h, candidate_kernel, candidate_bias))
    return [reset, update, candidate, update * h + (1 - update) * candidate]


LOWERINGS: dict[str, Callable[..., Sequence[tf.Tensor]]] = {
    "BlockLSTM": _lower_block_lstm,
    "CTCGreedyDecoder": _lower_ctc_greedy_decoder,
    "Expm1": lambda graph, node, x: [tf.exp(x) - 1],
    "FloorDiv": lambda graph, node, x, y: [_divide_and_floor(x, y)],
    "FloorMod": lambda graph, node, x, y: [x - _divide_and_floor(x, y) * y],
    "GRUBlockCell": _lower_gru_block_cell,
    "GatherTree": _lower_gather_tree,
    "Inv": lambda graph, node, x: [1 / x],
    "LSTMBlockCell": _lower_lstm_block_cell,
    "Log1p": lambda graph, node, x: [tf.log(1 + x)],
    "OneHot": _lower_one_hot,
    "Rank": lambda graph, node, x: [tf.rank(x)],
    "ReverseSequence": _lower_reverse_sequence,
    "Shape": _lower_shape,
    "ShapeN": _lower_shape,
    "Size": lambda graph, node, x: [tf.size(x, out_type=_get_index_dtype(node))],
}
