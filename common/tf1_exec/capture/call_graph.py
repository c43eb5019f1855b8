"""A copy of the part of a program's graph that one call runs, cut at its inputs."""

from __future__ import annotations

from typing import Any, Iterable, NamedTuple

from ...export.capture.directory import CallSignature
from ...export.capture.subgraphs import find_derived_nodes
from ...graphs import editing
from ...graphs.index import (
    VARIABLE_OPS,
    GraphIndex,
    get_node_name,
    is_floating,
    normalize_tensor_name,
)
from ...graphs.op_allowlist import is_pure
from ...graphs.sessions import get_tensor
from ...graphs.variables import ASSIGN_OPS, OVERWRITE_OPS
from ...tf1 import tf

_LOOKUP_OPS = ("LookupTableFind", "LookupTableFindV2")


class CallKey(NamedTuple):
    """The tensors of a call, named as in a GraphDef.

    Attributes:
        feeds: The tensors that the program feeds.
        fetches: The tensors that it fetches.
        targets: The ops that it runs for their effects.
        connections: Pairs of a tensor, and the other tensor that Keras feeds it from.
        state_updates: Pairs of a known state variable, and the tensor that is assigned to it.
        fetched_variables: Pairs of a variable that the program fetched alone, and that tensor.
    """

    feeds: tuple[str, ...]
    fetches: tuple[str, ...]
    targets: tuple[str, ...]
    connections: tuple[tuple[str, ...], ...] = ()
    state_updates: tuple[tuple[str, str], ...] = ()
    fetched_variables: tuple[tuple[str, str], ...] = ()


class Inference(NamedTuple):
    """What to record of an inference call.

    Attributes:
        signature: Its inputs and outputs.
        graph: The serialized GraphDef that computes the outputs from the inputs.
        input_sources: For each placeholder among the inputs, its tensor in the program's graph.
        state_reads: For each state variable among the inputs, a tensor that has its value.
        weight_reads: The same for each other variable of `graph`.
    """

    signature: CallSignature
    graph: bytes
    input_sources: dict[str, str]
    state_reads: dict[str, str]
    weight_reads: dict[str, str]


def get_tensor_name(tensor: Any) -> str:
    return normalize_tensor_name(tensor.name)


def _is_numeric(tensor: Any) -> bool:
    dtype = tensor.dtype.base_dtype
    return bool(dtype.is_floating or dtype.is_integer or dtype.is_bool or dtype.is_complex)


def _is_input_pipeline_op(op: Any) -> bool:
    if op.type.startswith("Select"):  # a table with out-of-vocabulary buckets: its id, or a hash
        return op.inputs[1].op.type in _LOOKUP_OPS and any(
            tensor.op.type.startswith("StringToHashBucket") for tensor in op.inputs[2].op.inputs
        )
    return bool(op.op_def.is_stateful or not all(map(_is_numeric, op.inputs)))


class CallGraph:
    """A copy of the ops of a call, with placeholders for its feeds and for its input pipeline."""

    def __init__(self, graph: Any, ops: list[Any], key: CallKey) -> None:
        self._graph = graph
        self._key = key
        self._input_sources: dict[str, str] = {}
        self._cut_ops: dict[str, str] = {}
        self._graph_def = _copy_ops(graph, ops)
        for tensor, source in (*zip(key.feeds, key.feeds), *key.connections):
            self._make_input(tensor, source)
        self._update_index()
        self._cut_input_pipeline()
        self._update_index()

    def _update_index(self) -> None:
        self.index = index = GraphIndex(self._graph_def)
        variables = [node.name for node in index.find_nodes(*VARIABLE_OPS)]
        # A frozen graph has its weights as constants.
        constants = [
            node.name
            for node in index.find_nodes("Const")
            if node.attr["value"].tensor.tensor_shape.dim and is_floating(node, "dtype")
        ]
        self._weight_dependents = index.find_descendants(variables or constants)
        # TensorFlow cannot fetch a tensor in a loop, or in a branch that is not taken.
        self._nested = {name for name, depth in index.compute_nesting_depths().items() if depth}

    def _make_input(self, name: str, source: str) -> str:
        """Replace tensor `name` with a placeholder for the value of `source`. Return its name."""
        tensor = get_tensor(self._graph, name)
        if len(tensor.op.outputs) > 1:
            node = editing.detach_tensor(self._graph_def, name)
        else:
            matches = [node for node in self._graph_def.node if node.name == name]
            node = matches[0] if matches else self._graph_def.node.add(name=name)
        editing.replace_with_placeholder(node, tensor.dtype.base_dtype, tensor.shape)
        if _is_numeric(tensor):
            self._input_sources[node.name] = source
        return str(node.name)

    def _cut_input_pipeline(self) -> None:
        """Replace with inputs the results of iterators, queues, lookups and string ops.

        An op that depends on the weights is part of the model. It stays, and the export rejects it.
        """
        ops = [
            self._graph.get_operation_by_name(name)
            for name, node in self.index.nodes.items()
            if name not in self._weight_dependents
            and name not in self._nested
            and node.op != "Placeholder"
            and (node.op.startswith("Select") or not is_pure(node))
        ]
        for op in filter(_is_input_pipeline_op, ops):
            for name in map(get_tensor_name, filter(_is_numeric, op.outputs)):
                op_type = "LookupTableFindV2" if op.type.startswith("Select") else op.type
                self._cut_ops[self._make_input(name, name)] = op_type

    def _find_inputs(self, tensors: Iterable[str]) -> set[str]:
        """Return the placeholders that `tensors` depend on."""
        ancestors = self.index.find_ancestors(tensors)
        return {name for name in ancestors if self.index.nodes[name].op == "Placeholder"}

    def find_writes(self, roots: list[str]) -> list[tuple[Any, str]]:
        """Return each node that changes a variable when `roots` are run, with that variable."""
        executed = self.index.find_ancestors(roots)
        return [
            (node, self._find_written_variable(node))
            for node in self.index.nodes.values()
            if node.name in executed and node.op in ASSIGN_OPS
        ]

    def _find_written_variable(self, node: Any) -> str:
        while node.input and node.op not in VARIABLE_OPS:  # a write returns its variable
            node = self.index.get_producer(node.input[0])
        return str(node.name)

    def is_state_update(self, node: Any, variable: str) -> bool:
        """Return whether `node` assigns to `variable` a function of itself and of an input."""
        if node.op not in OVERWRITE_OPS or node.name in self._nested:
            return False
        ancestors = self.index.find_ancestors([node.input[1]])
        return variable in ancestors and not ancestors.isdisjoint(self._input_sources)

    def is_weight_read(self, name: str) -> bool:
        """Return whether tensor `name` is the value of a trainable variable."""
        source = self.index.find_source(name)
        variables = self._graph.get_collection("trainable_variables")
        return any(get_node_name(variable.name) == source for variable in variables)

    def extract_inference(
        self, writes: list[tuple[Any, str]], state_updates: dict[str, str]
    ) -> Inference | None:
        """Remove `writes` and the other effects, and return what remains if it applies a model."""
        assigned_values = {}
        for node, variable in writes:
            if node.op == "Assign" and state_updates.get(variable) == node.input[1]:
                assigned_values[node.name] = node.input[1]
                editing.replace_op(node, "Identity", node.input[1:2], T=node.attr["T"].type)
        self._remove_effect_dependencies()
        outputs, omitted = self._choose_outputs(
            [assigned_values.get(name, name) for name in self._key.fetches]
        )
        ancestors = self.index.find_ancestors(outputs)
        inputs = self._find_inputs(outputs)
        changed_weights = {
            variable
            for node, variable in writes
            # Batch normalization updates its statistics in a branch that inference does not take.
            if node.name not in self._nested and variable not in state_updates
        }
        model_outputs = [name for name in outputs if get_node_name(name) in self._weight_dependents]
        if not self._find_inputs(model_outputs) or changed_weights & ancestors:
            return None

        variable_states = {
            variable: tensor
            for variable, tensor in state_updates.items()
            if variable in ancestors and self._find_inputs([tensor]) <= inputs
        }
        outputs += variable_states.values()
        # A program may apply a weight itself, as it does with the transitions of a CRF.
        outputs += [tensor for name, tensor in self._key.fetched_variables if name not in ancestors]
        outputs = list(dict.fromkeys(outputs))
        required = self.index.find_ancestors(outputs)
        loop_results = [node.name for node in self.index.find_nodes("Exit", "TensorArrayGatherV3")]
        loop_nodes = self.index.find_ancestors(loop_results)
        names = required | (loop_nodes & find_derived_nodes(self.index, required))
        input_sources = {
            name: source for name, source in self._input_sources.items() if name in names
        }
        for name, source in self._input_sources.items():
            if name not in names and source in self._key.feeds:
                omitted[source] = "it is fed, but no output depends on it"
        reads = {
            node.name: self._find_variable_read(node.name)
            for node in self.index.find_nodes(*VARIABLE_OPS)
            if node.name in names
        }
        state_reads = {name: reads.pop(name) for name in state_updates if name in reads}
        signature = CallSignature(
            inputs=[*input_sources, *state_reads],
            outputs=outputs,
            cut_ops={name: op for name, op in self._cut_ops.items() if name in names},
            variable_states=variable_states,
            omitted=omitted,
        )
        graph_def = editing.extract_subgraph(self._graph_def, names)
        serialized = graph_def.SerializeToString(deterministic=True)
        weight_reads = {name: read for name, read in reads.items() if read}
        return Inference(signature, serialized, input_sources, state_reads, weight_reads)

    def _remove_effect_dependencies(self) -> None:
        """Remove the control dependencies on writes, printing and other impure ops."""
        nodes = self.index.nodes
        for node in nodes.values():
            node.input[:] = [
                name
                for name in node.input
                if not name.startswith("^") or (name[1:] in nodes and is_pure(nodes[name[1:]]))
            ]
        self._update_index()

    def _choose_outputs(self, fetches: list[str]) -> tuple[list[str], dict[str, str]]:
        """Return the outputs, and the reason for each fetched tensor that is not one."""
        outputs, omitted = [], {}
        for name in fetches:
            if name in self._key.feeds or get_node_name(name) not in self.index.nodes:
                continue
            ancestors = [
                self.index.nodes[node] for node in sorted(self.index.find_ancestors([name]))
            ]
            decoders = [
                node
                for node in ancestors
                if node.name in self._weight_dependents and node.name not in self._nested
            ]
            samplers = [node for node in decoders if node.op == "Multinomial"]
            lookups = [node for node in decoders if node.op in _LOOKUP_OPS]
            if any(node.op in ASSIGN_OPS and node.name not in self._nested for node in ancestors):
                omitted[name] = "it changes a variable"
            elif len(samplers) == 1:
                outputs.append(samplers[0].input[0])
                omitted[name] = f"it is sampled from the logits {outputs[-1]}"
            elif _is_numeric(get_tensor(self._graph, name)):
                outputs.append(name)
            elif len(lookups) == 1:
                keys = self.index.get_producer(lookups[0].input[1])
                outputs.append(keys.input[0] if keys.op == "Cast" else lookups[0].input[1])
                omitted[name] = f"it is a table lookup of {outputs[-1]}"
            else:
                omitted[name] = "it is not numeric"
        # A fetched result of the input pipeline, such as the labels, is not the model's.
        pipeline_nodes = {get_node_name(self._input_sources[name]) for name in self._cut_ops}
        for name in outputs:
            if get_node_name(name) in pipeline_nodes:
                omitted[name] = "it is a result of the input pipeline"
        return [name for name in outputs if name not in omitted], omitted

    def _find_variable_read(self, name: str) -> str:
        """Return an existing tensor with the value of variable `name`, or "" if it is not numeric.

        No op can be added, because the program may have finalized its graph.
        """
        handle = get_tensor(self._graph, name)
        reads = [
            op.outputs[0]
            for op in sorted(handle.consumers(), key=lambda op: op._id)
            if op.type == "ReadVariableOp" and not op.control_inputs
        ]
        return next(map(get_tensor_name, filter(_is_numeric, [handle, *reads])), "")


def _copy_ops(graph: Any, ops: list[Any]) -> Any:
    """Return a GraphDef of `ops`, with their inferred shapes, and with no device constraints."""
    graph_def = tf.GraphDef(versions=graph.graph_def_versions)
    for op in ops:
        node = graph_def.node.add()
        node.CopyFrom(op.node_def)
        node.ClearField("device")
        for attribute in ("_class", "_output_shapes"):
            node.attr.pop(attribute, None)
        node.input[:] = [
            *map(get_tensor_name, op.inputs),
            *(f"^{other.name}" for other in op.control_inputs),
        ]
        if op.type in ("PlaceholderWithDefault", "Print", "CheckNumerics"):
            editing.replace_op(node, "Identity", node.input[:1], T=op.outputs[0].dtype)
        for tensor in op.outputs:
            node.attr["_output_shapes"].list.shape.append(tensor.shape.as_proto())
    return graph_def
