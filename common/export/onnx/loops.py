"""Adding a while loop to a flat graph, as an ONNX Loop or as LSTM and GRU nodes."""

from __future__ import annotations

from typing import Callable, List, Tuple

import numpy as np

from ...tf1 import tf
from .flat_graph import FlatGraph, Subgraph
from .rnn_fusion import TracedLoop, fuse_recurrent_loop

Tensors = List[tf.Tensor]
LoopResults = Tuple[Tensors, Tensors]


def add_loop(
    graph: FlatGraph,
    initial_values: Tensors,
    build_condition: Callable[[Tensors], tf.Tensor],
    build_body: Callable[[Tensors], LoopResults],
) -> LoopResults:
    """Add a loop, and return its variables' final values and its stacked scan outputs.

    Args:
        graph: The graph to add it to.
        initial_values: One for each loop variable.
        build_condition: Maps the variables to whether another iteration runs.
        build_body: Maps them to their next values, and to the iteration's scan outputs. It is
            called again, with less specific shapes, until no variable changes its static shape.
    """
    shapes = [value.shape for value in initial_values]
    while True:
        placeholder_count = len(graph.placeholders)
        variables = [
            graph.add_placeholder(value.dtype, shape, "loop_variable")
            for value, shape in zip(initial_values, shapes)
        ]
        next_values, scan_outputs = build_body(variables)
        relaxed_shapes = [
            _relax_shape(shape, value.shape) for shape, value in zip(shapes, next_values)
        ]
        if list(map(str, relaxed_shapes)) == list(map(str, shapes)):
            break
        shapes = relaxed_shapes
    next_condition = build_condition(next_values)
    loop = TracedLoop(
        initial_values,
        variables,
        next_values,
        scan_outputs,
        next_condition,
        placeholders=graph.placeholders[placeholder_count:],
    )
    return fuse_recurrent_loop(graph, loop) or _add_loop_node(
        graph, loop, build_condition(initial_values)
    )


def _relax_shape(shape: tf.TensorShape, next_shape: tf.TensorShape) -> tf.TensorShape:
    """A graph that was saved without shapes may lose a rank, which no real loop changes."""
    return shape if next_shape.ndims is None else shape.most_specific_compatible_shape(next_shape)


def _add_loop_node(graph: FlatGraph, loop: TracedLoop, initial_condition: tf.Tensor) -> LoopResults:
    iteration = graph.add_placeholder(tf.int64, [], "iteration")
    condition = graph.add_placeholder(tf.bool, [], "condition")
    body = Subgraph(
        [iteration, condition, *loop.variables],
        [loop.next_condition, *loop.next_values, *loop.scan_outputs],
    )
    output_types = [(variable.dtype, variable.shape) for variable in loop.variables]
    for output in loop.scan_outputs:
        output_types.append((output.dtype, tf.TensorShape([None]).concatenate(output.shape)))
    max_iterations = tf.constant(np.iinfo(np.int64).max)
    inputs = [max_iterations, initial_condition, *loop.initial_values]
    outputs = graph.add_onnx_node("Loop", inputs, output_types, body=body)
    return outputs[: len(loop.variables)], outputs[len(loop.variables) :]
