"""The tensors that may be an external model's outputs, and their roles."""

from __future__ import annotations

import re
from itertools import chain
from typing import Any, Container, Iterable

from ..tf1 import tf
from .dataflow import Dataflow
from .index import ADD_OPS, LAYER_OPS, SWITCH_OPS, get_node_name, is_floating
from .op_allowlist import is_pure

VIEW_OPS = ("Identity", "Reshape", "Squeeze", "ExpandDims", "Transpose", "StopGradient")
SPLIT_OPS = ("Split", "SplitV")
# They reduce scores to a choice, which the user of an export can repeat.
DECISION_OPS = ("ArgMax", "Multinomial", "Round", "Sign", "Greater", "GreaterEqual", "TopKV2")

_PROBABILITY_OPS = ("Softmax", "Sigmoid")
_CTC_DECODER_OPS = ("CTCGreedyDecoder", "CTCBeamSearchDecoder")
_LOOKUP_OPS = ("LookupTableFind", "LookupTableFindV2")
_LAYER_END_OPS = (*ADD_OPS, *VIEW_OPS)
_REARRANGING_OPS = """Concat ConcatV2 Merge Pack ReverseSequence ReverseV2 Select Slice
    StridedSlice Unpack""".split()
_ID_FORWARDING_OPS = (*VIEW_OPS, *_REARRANGING_OPS, "GatherTree", "SparseToDense")
_CELL_SCOPE = re.compile(r"(?i)cell[^/]*/|/while/|/TensorArrayStack/")


class Candidates:
    """The activations of `flow` that are no part of a loss or a metric, by role, in graph order.

    Attributes:
        sinks: Those that nothing reads, so the program can only have built them to fetch them.
        decoded_ids: The ids that each decoder computes: one tensor, or the three of a sparse one.
        has_ctc_decoder: Whether one of those is a CTC decoder.
        logits: The results of the last layers.
        probabilities: The results of Softmax and Sigmoid after the last layers.
        transitions: The transition matrices of CRFs. They are weights.
    """

    def __init__(self, flow: Dataflow) -> None:
        self._flow = flow
        index = flow.index
        self._loop_scopes = {
            node.name.rpartition("/while")[0] for node in index.find_nodes("LoopCond")
        } - {""}
        names = flow.activations - flow.loss_nodes
        nodes = [node for node in index.nodes.values() if node.name in names]
        outer_nodes = [node for node in nodes if flow.is_fetchable(node.name)]
        self.sinks = [node.name for node in outer_nodes if self._is_sink(node)]
        self.transitions = [name for name in index.nodes if self._is_transition_matrix(name)]
        self.probabilities = [
            node.name
            for node in outer_nodes
            if node.op in _PROBABILITY_OPS
            and node.name not in flow.before_layers
            and not self._is_in_rnn(node)
        ]

        layers = [node for node in nodes if node.op in LAYER_OPS]
        inner_nodes = index.find_value_ancestors(name for node in layers for name in node.input)
        self.logits = [
            self._find_layer_end(node.name)
            for node in layers
            if node.name not in inner_nodes
            and flow.is_fetchable(node.name)
            and not self._is_in_rnn(node)
        ]

        self.has_ctc_decoder = any(node.op in _CTC_DECODER_OPS for node in nodes)
        self.decoded_ids = self._find_decoded_ids(nodes)

    def list_by_role(self) -> dict[str, str]:
        """Return the role of every candidate, by tensor. The most probable outputs come first."""
        roles: dict[str, str] = {}
        for role, tensors in (
            ("decoded ids", list(chain(*self.decoded_ids))),
            ("logits", self.logits),
            ("probabilities", self.probabilities),
            ("CRF transitions", self.transitions),
            ("input of the loss", list(filter(self._flow.is_fetchable, self._flow.loss_inputs))),
            ("unused result", [name for name in self.sinks if not self.is_by_product(name)]),
            ("RNN result", self.sinks),
        ):
            for tensor in tensors:
                roles.setdefault(tensor, role)
        return roles

    def find_source(self, tensor: str, extra_ops: Iterable[str] = ()) -> Any:
        """Return the node of which `tensor` is a view or a cast, through `extra_ops` too."""
        node = self._flow.index.get_producer(tensor)
        while node.op in (*VIEW_OPS, "Cast", *extra_ops) and self._flow.get_activation_inputs(node):
            producer = self._flow.index.get_producer(self._flow.get_activation_inputs(node)[0])
            if producer.op in SPLIT_OPS:  # the node would not say which output
                break
            node = producer
        return node

    def is_by_product(self, tensor: str, intermediates: Container[str] = ()) -> bool:
        """Return whether `tensor` only rearranges RNN results and nodes in `intermediates`."""
        rearranging_ops = (*VIEW_OPS, *SWITCH_OPS, *_REARRANGING_OPS)
        pending, visited = [get_node_name(tensor)], set()
        while pending:
            node = self._flow.index.nodes[pending.pop()]
            if node.name in visited or node.name in intermediates or self._is_in_rnn(node):
                continue
            visited.add(node.name)
            if node.op not in rearranging_ops and "dropout" not in node.name:
                return False
            pending += map(get_node_name, self._flow.get_activation_inputs(node))
        return True

    def _is_in_rnn(self, node: Any) -> bool:
        """Return whether `node` belongs to a recurrent cell, or to the function that loops it."""
        is_beside_loop = node.name.rpartition("/")[0] in self._loop_scopes
        return is_beside_loop or node.op == "Exit" or bool(_CELL_SCOPE.search(node.name))

    def _is_sink(self, node: Any) -> bool:
        consumers = self._flow.get_value_consumers(node.name)
        if any(consumer.op not in _LOOKUP_OPS for consumer in consumers) or not is_pure(node):
            return False
        rank = self._flow.types.get_rank(node.name)
        is_scalar = rank == 0 or (rank is None and node.op in ("Mean", "Sum"))
        is_string = "T" in node.attr and node.attr["T"].type == tf.string
        return not (is_scalar or is_string or node.op in ("Assert", "NoOp"))

    def _find_decoded_ids(self, nodes: list[Any]) -> list[list[str]]:
        """Follow the results of the decoders among `nodes` while ops only rearrange them."""
        flow, index = self._flow, self._flow.index
        pending = [
            node.name
            for node in nodes
            if node.op in _CTC_DECODER_OPS
            or (node.op.startswith("TensorArrayGather") and not is_floating(node, "dtype"))
        ]
        decoded = set(pending)
        while pending:
            for node in index.get_data_consumers(pending.pop()):
                is_new = node.name not in decoded and node.name not in flow.loss_nodes
                if is_new and node.op in _ID_FORWARDING_OPS:
                    decoded.add(node.name)
                    pending.append(node.name)
        decoded_ids = []
        for node in reversed(nodes):  # a decoder builds its final result last
            consumers = flow.get_value_consumers(node.name)
            is_last = node.name in decoded and not any(
                other.name in decoded or other.op.startswith("TensorArray") for other in consumers
            )
            if is_last and flow.is_fetchable(node.name):
                suffixes = ("", ":1", ":2") if node.op in _CTC_DECODER_OPS else ("",)
                decoded_ids.append([node.name + suffix for suffix in suffixes])
        return decoded_ids

    def _is_transition_matrix(self, name: str) -> bool:
        """A CRF adds a square weight to the scores in a loop, and no layer follows."""
        if name not in self._flow.weights or name in self._flow.before_layers:
            return False
        tensor_type = self._flow.types.find(name)
        shape = tensor_type.shape.as_list() if tensor_type and tensor_type.shape.ndims else []
        if len(shape) != 2 or shape[0] != shape[1]:
            return False
        pending = [name]
        while pending:
            consumers = self._flow.index.get_data_consumers(pending.pop())
            if any(node.op == "Enter" for node in consumers):
                return True
            forwarding_ops = (*VIEW_OPS, *SWITCH_OPS, "ReadVariableOp")
            pending += [node.name for node in consumers if node.op in forwarding_ops]
        return False

    def _find_layer_end(self, name: str) -> str:
        """Follow a layer op through its bias and its reshapes, while the graph does not branch."""
        while True:
            consumers = self._flow.get_value_consumers(name)
            if len(consumers) != 1 or consumers[0].op not in _LAYER_END_OPS:
                return name
            [consumer] = consumers
            if consumer.name in self._flow.loss_nodes:
                return name
            name = consumer.name
