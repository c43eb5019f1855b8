"""Finding where a graph normalizes with the statistics of the batch, as it does in training."""

from __future__ import annotations

from typing import Any

from .index import PLACEHOLDER_OPS, GraphIndex

_FUSED_OPS = ("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
_MEAN_FORWARDING_OPS = ("StopGradient", "Squeeze", "Reshape", "ExpandDims", "Cast")


def find_batch_statistics(index: GraphIndex) -> list[str]:
    """Return the nodes that compute a mean over axis 0 of an activation, to center it with.

    Layer normalization reduces other axes, and pooling over time-major steps centers nothing.
    """
    statistics = [
        node
        for node in index.find_nodes(*_FUSED_OPS)
        if "is_training" not in node.attr or node.attr["is_training"].b  # its default is true
    ]
    for node in index.find_nodes("Sub", "SquaredDifference"):
        mean = _find_unshaped_source(index, node.input[1])
        if mean.op == "Mean" and _reduces_first_axis(index, mean):
            centered, averaged = (_find_unshaped_source(index, op.input[0]) for op in (node, mean))
            statistics += [mean] if centered.name == averaged.name else []
    statistics += [  # tf.nn.moments before TensorFlow 1.0 sums values and their squares
        node
        for node in index.find_nodes("Sum")
        if node.name.endswith("sufficient_statistics/mean_ss") and _reduces_first_axis(index, node)
    ]
    placeholders = [node.name for node in index.find_nodes(*PLACEHOLDER_OPS)]
    activations = index.find_value_descendants(placeholders if statistics else [])
    return [node.name for node in statistics if node.name in activations]


def _find_unshaped_source(index: GraphIndex, tensor: str) -> Any:
    node = index.get_producer(index.find_source(tensor))
    for _ in index.nodes:  # bounded, because a corrupt graph may have a cycle
        if node.op not in _MEAN_FORWARDING_OPS:
            break
        node = index.get_producer(index.find_source(node.input[0]))
    return node


def _reduces_first_axis(index: GraphIndex, reduction: Any) -> bool:
    axes = index.get_constant_value(reduction.input[1])
    return axes is not None and 0 in axes.ravel()
