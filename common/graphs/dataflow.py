"""The part that each node of a training graph plays: in the model, or in a loss or a metric."""

from __future__ import annotations

import re
from typing import Any, Collection, Iterable

from .index import (
    LAYER_OPS,
    PLACEHOLDER_OPS,
    SHAPE_OPS,
    GraphIndex,
    get_data_inputs,
    get_node_name,
)
from .tensor_types import TensorTypes
from .variable_states import find_data_updates
from .variables import ASSIGN_OPS

_LOSS_OPS = ("SoftmaxCrossEntropyWithLogits", "SparseSoftmaxCrossEntropyWithLogits", "CTCLoss")
_METRIC_OPS = ("Equal", "NotEqual", "InTopK", "InTopKV2", "EditDistance")
_NORM_OPS = ("Square", "Abs", "Pow", "L2Loss")
# The name scopes of TensorFlow's own losses.
_LOSS_SCOPE = re.compile(
    r"(cross_entropy|CrossEntropy|sequence_loss|logistic_loss|mean_squared_error|absolute_difference"
    r"|huber_loss|hinge_loss|log_loss|\bnce_loss|sampled_softmax_loss)\w*/"
)
# These contain the last layer, so their input is a hidden state.
_SAMPLED_LOSS_SCOPE = re.compile(r"(\bnce_loss|sampled_softmax_loss)\w*/")


class Dataflow:
    """Which inputs and weights flow into the nodes of a normalized graph.

    Args:
        graph_def: The graph.
        weights: The names of the model's weights.
        inputs: The input nodes. If it is empty, they are the placeholders that reach a layer.

    Attributes:
        index: The index of the graph.
        types: The types of the tensors that depend on a placeholder, and of their ancestors.
        weights: The weights that meet the inputs, without those that are assigned from data.
        activations: The nodes that depend on both an input and a weight, and on no assignment.
        before_layers: The layer ops, and the nodes that flow into one.
        label_nodes: The nodes that depend on a placeholder that reaches no layer.
        loss_inputs: The activations that a loss compares with its targets.
        loss_nodes: The nodes of the losses and the metrics.
    """

    def __init__(self, graph_def: Any, weights: Iterable[str], inputs: Collection[str]) -> None:
        self.index = index = GraphIndex(graph_def)
        placeholders = [node.name for node in index.find_nodes(*PLACEHOLDER_OPS)]
        self.types = TensorTypes(graph_def, index.find_descendants(placeholders))
        placeholders = [name for name in placeholders if self.types.get_rank(name) != 0]
        layers = [node.name for node in index.find_nodes(*LAYER_OPS)]
        self.before_layers = index.find_value_ancestors(layers)
        # Labels never reach a layer: they only meet the predictions, in a loss or a metric.
        features = [name for name in placeholders if name in self.before_layers] or placeholders[:1]
        labels = [name for name in placeholders if name not in (*features, *inputs)]

        weights = (set(weights) & index.nodes.keys()) - find_data_updates(index).keys()
        self.activations = index.find_value_descendants(inputs or features)
        self.activations &= index.find_value_descendants(weights)
        assignments = [node.name for node in index.find_nodes(*ASSIGN_OPS)]
        self.activations -= index.find_value_descendants(assignments)
        self._order = index.sort_topologically()
        self.activations &= {node.name for node in self._order}  # so no walk meets a corrupt cycle
        # A scalar may add a penalty on weights that the model does not use.
        arrays = [name for name in self.activations if self.types.get_rank(name) != 0]
        self.weights = weights & index.find_value_ancestors(arrays)
        self._weight_masks = self._propagate_weight_masks()
        self._nesting_depths = index.compute_nesting_depths()

        self.label_nodes = index.find_value_descendants(labels)
        self._target_nodes = index.find_value_descendants(placeholders) - self.activations
        activations = [node for node in index.nodes.values() if node.name in self.activations]
        losses = [node for node in activations if self._is_loss(node)]
        metrics = [node for node in activations if self._is_metric(node)]
        self.loss_nodes = index.find_value_descendants(node.name for node in (*losses, *metrics))
        self.loss_inputs = [
            tensor
            for node in losses
            if not _SAMPLED_LOSS_SCOPE.search(node.name)
            for tensor in self.get_activation_inputs(node)
            if node.op not in SHAPE_OPS and get_node_name(tensor) not in self.loss_nodes
        ]

    def get_activation_inputs(self, node: Any) -> list[str]:
        return [name for name in get_data_inputs(node) if get_node_name(name) in self.activations]

    def get_value_consumers(self, name: str) -> list[Any]:
        """Return the nodes that read the values of node `name`, and not only its shape."""
        return [node for node in self.index.get_data_consumers(name) if node.op not in SHAPE_OPS]

    def uses_all_weights(self, tensor: str) -> bool:
        return self._weight_masks.get(get_node_name(tensor)) == (1 << len(self.weights)) - 1

    def is_fetchable(self, tensor: str) -> bool:
        """Return whether `tensor` is outside every loop and every branch of a tf.cond."""
        return self._nesting_depths.get(get_node_name(tensor)) == 0

    def _is_loss(self, node: Any) -> bool:
        if node.op in _LOSS_OPS or _LOSS_SCOPE.search(node.name):
            return True
        if node.op not in ("Sub", "SquaredDifference"):
            return False
        has_target = any(get_node_name(name) in self._target_nodes for name in node.input)
        consumers = self.index.get_data_consumers(node.name)
        is_squared = node.op == "SquaredDifference" or any(
            consumer.op in _NORM_OPS or list(consumer.input) == [node.name] * 2
            for consumer in consumers
        )
        return has_target and is_squared

    def _is_metric(self, node: Any) -> bool:
        """A product of labels and logarithms counts too: the loss's input precedes the Log."""
        if node.op not in (*_METRIC_OPS, "Mul"):
            return False
        if not any(get_node_name(name) in self.label_nodes for name in get_data_inputs(node)):
            return False
        operand_ops = {self.index.get_producer(name).op for name in node.input}
        return node.op != "Mul" or bool(operand_ops & {"Log", "LogSoftmax"})

    def _propagate_weight_masks(self) -> dict[str, int]:
        """Return for each node a bit mask of the weights that flow into it."""
        masks = {name: 1 << bit for bit, name in enumerate(self.weights)}
        edges = [
            (get_node_name(tensor), node.name)
            for node in self._order
            if node.op not in SHAPE_OPS
            for tensor in get_data_inputs(node)
        ]
        is_changed = True
        while is_changed:  # one pass for an unrolled graph, and a few more for each loop
            is_changed = False
            for producer, consumer in edges:
                new_bits = masks.get(producer, 0) & ~masks.get(consumer, 0)
                if new_bits:
                    masks[consumer] = masks.get(consumer, 0) | new_bits
                    is_changed = True
        return masks
