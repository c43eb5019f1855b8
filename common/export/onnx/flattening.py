"""Copying a GraphDef into a flat graph, and translating its loops and conditionals.

Only data edges are followed. All ops are pure, so a control edge can only lead to an assertion.
"""

from __future__ import annotations

from collections import ChainMap, defaultdict
from typing import Any, MutableMapping

from tensorflow.python.framework.smart_cond import smart_constant_value

from ...graphs.index import GraphIndex, get_data_inputs, get_node_name, get_output_index
from ...tf1 import tf
from .flat_graph import FlatGraph, Subgraph, build_conversion_error
from .loops import LoopResults, Tensors, add_loop
from .lowering import LOWERINGS
from .tensor_arrays import Contents, Write, translate_tensor_array_op

# The translated outputs of each node, by its name: tensors, or the values of `tensor_arrays`.
Scope = MutableMapping[str, Any]

_IDENTITY_OPS = """CheckNumerics DeepCopy EnsureShape Enter Identity IdentityN LoopCond
    NextIteration PlaceholderWithDefault PreventGradient Snapshot StopGradient""".split()


def flatten_graph(
    graph: FlatGraph, graph_def: Any, inputs: dict[str, tf.Tensor], outputs: list[str]
) -> Tensors:
    """Add the ops that compute `outputs` to `graph`. `inputs` replace the nodes of their names."""
    scope = {name: [tensor] for name, tensor in inputs.items()}
    return _Flattener(graph, graph_def).translate(outputs, scope)


def _get_name_scope(node: Any) -> str:
    return str(node.name.rpartition("/")[0])


class _Flattener:
    def __init__(self, graph: FlatGraph, graph_def: Any) -> None:
        self._graph = graph
        self._index = index = GraphIndex(graph_def)
        self._constants: dict[bytes, tf.Tensor] = {}
        self._enters_by_frame = defaultdict(list)
        self._loop_merges_by_frame = defaultdict(list)
        self._cond_merges_by_name_scope = defaultdict(list)
        for enter in index.find_nodes("Enter"):
            self._enters_by_frame[enter.attr["frame_name"].s].append(enter)
        for merge in index.find_nodes("Merge"):
            first_input = index.get_producer(merge.input[0])
            if self._is_loop_merge(merge):
                self._loop_merges_by_frame[first_input.attr["frame_name"].s].append(merge)
            else:  # one call of tf.cond creates all its Merge ops in one name scope
                self._cond_merges_by_name_scope[_get_name_scope(merge)].append(merge)

    def translate(self, tensors: list[str], scope: Scope) -> list[Any]:
        """Return the values of `tensors`, adding those of their ancestors to `scope`.

        It uses a stack, because an unrolled graph is deeper than Python's recursion limit.
        """
        pending = [get_node_name(tensor) for tensor in reversed(tensors)]
        expanded = set()
        while pending:
            node = self._index.nodes[pending[-1]]
            if node.name in scope:
                pending.pop()
                continue
            dependencies = map(get_node_name, self._find_dependencies(node))
            missing = [name for name in dependencies if name not in scope]
            if not missing:
                self._translate_node(node, scope)
            elif node.name in expanded:
                raise build_conversion_error(f"{node.name} depends on itself")
            expanded.add(node.name)
            pending += reversed(missing)
        return [scope[get_node_name(tensor)][get_output_index(tensor)] for tensor in tensors]

    def _find_dependencies(self, node: Any) -> list[str]:
        """Return the tensors that `node` needs, or that its whole loop or conditional does."""
        if node.op == "Exit":
            return [enter.input[0] for enter in self._enters_by_frame[self._get_frame(node)]]
        if node.op in ("Merge", "Switch") and not self._is_cond_merge(node):
            raise build_conversion_error(
                f"it has an input or an output inside a loop or a conditional, near {node.name}",
                "Name tensors outside it in --inputs and --outputs.",
            )
        if node.op == "Merge":
            switches = self._find_cond_switches(node)
            return [tensor for switch in switches for tensor in get_data_inputs(switch)]
        return get_data_inputs(node)

    def _translate_node(self, node: Any, scope: Scope) -> None:
        if node.op == "Exit":
            self._translate_loop(self._get_frame(node), scope)
        elif node.op == "Merge":
            self._translate_cond(node, scope)
        else:
            inputs = self.translate(get_data_inputs(node), scope)
            _bind_outputs(node, self._translate_op(node, inputs), scope)

    def _translate_op(self, node: Any, inputs: list[Any]) -> list[Any]:
        if node.op in _IDENTITY_OPS:
            if node.op == "EnsureShape":
                inputs[0].set_shape(node.attr["shape"].shape)
            return inputs
        if node.op.startswith("TensorArray"):
            return translate_tensor_array_op(node, inputs)
        if node.op in LOWERINGS:
            with tf.name_scope(node.name):
                return list(LOWERINGS[node.op](self._graph, node, *inputs))
        if node.op == "Const":  # an unrolled graph repeats a few constants thousands of times
            key = node.attr["value"].SerializeToString()
            if key not in self._constants:
                [self._constants[key]] = _copy_op(node, inputs)
            return [self._constants[key]]
        return _copy_op(node, inputs)

    def _is_loop_merge(self, node: Any) -> bool:
        return any(self._index.get_producer(name).op == "NextIteration" for name in node.input)

    def _is_cond_merge(self, node: Any) -> bool:
        return node.op == "Merge" and not self._is_loop_merge(node)

    def _get_frame(self, exit_node: Any) -> bytes:
        node = exit_node
        for _ in ("Switch", "Merge", "Enter"):
            node = self._index.get_producer(node.input[0])
        return bytes(node.attr["frame_name"].s)

    def _translate_loop(self, frame: bytes, scope: Scope) -> None:
        """Add the Exit ops of the loop `frame` to `scope`.

        Each variable is Enter, Merge, Switch, and then Exit or the body and NextIteration. The
        writes to a TensorArray become scan outputs: an index and an element for each iteration.
        """
        index = self._index
        merges = self._loop_merges_by_frame[frame]
        switches = {
            merge.name: switch
            for merge in merges
            for switch in index.get_consumers(merge.name, "Switch")
            if index.get_producer(switch.input[1]).op == "LoopCond"
        }
        condition = next(iter(switches.values())).input[1]
        next_tensors = {merge.name: merge.input[1] for merge in merges}
        values = {merge.name: self.translate(merge.input[:1], scope)[0] for merge in merges}
        variables = [name for name, value in values.items() if isinstance(value, tf.Tensor)]
        written_arrays = [
            name
            for name, value in values.items()
            if isinstance(value, Contents)
            and index.find_source(index.get_producer(next_tensors[name]).input[0]) != name
        ]
        write_owners: list[str] = []

        def create_scope(variable_values: Tensors) -> Scope:
            current = {**values, **dict(zip(variables, variable_values))}
            current.update(dict.fromkeys(written_arrays, Contents(is_partial=True)))
            inner = {name: [value] for name, value in current.items()}
            inner.update({switches[name].name: [None, current[name]] for name in switches})
            return ChainMap(inner, scope)

        def build_condition(variable_values: Tensors) -> tf.Tensor:
            return self.translate([condition], create_scope(variable_values))[0]

        def build_body(variable_values: Tensors) -> LoopResults:
            body_scope, scan_outputs = create_scope(variable_values), []
            write_owners.clear()
            for name in written_arrays:
                for write in self.translate([next_tensors[name]], body_scope)[0].writes:
                    if write.indices.shape.ndims != 0:
                        raise build_conversion_error(f"{name} scatters to a TensorArray in a loop")
                    write_owners.append(name)
                    scan_outputs += write
            next_values = self.translate([next_tensors[name] for name in variables], body_scope)
            return next_values, scan_outputs

        initial_values = [values[name] for name in variables]
        final_values, stacked = add_loop(self._graph, initial_values, build_condition, build_body)
        values.update(zip(variables, final_values))
        for name, write in zip(write_owners, map(Write, stacked[::2], stacked[1::2])):
            values[name] = values[name]._replace(writes=(*values[name].writes, write))
        for name, switch in switches.items():
            for exit_node in index.get_consumers(switch.name, "Exit"):
                _bind_outputs(exit_node, [values[name]], scope)

    def _find_cond_switches(self, merge: Any) -> list[Any]:
        """Return the Switch ops through which values enter the tf.cond of `merge`."""
        index = self._index
        merges = self._cond_merges_by_name_scope[_get_name_scope(merge)]
        pending = [(tensor, 0) for node in merges for tensor in get_data_inputs(node)]
        switches, visited = [], set()
        while pending:
            tensor, depth = pending.pop()  # depth counts the nested conditionals
            node = index.get_producer(tensor)
            if (node.name, depth) in visited:
                continue
            visited.add((node.name, depth))
            inputs = get_data_inputs(node)
            if not inputs:  # a constant has a control edge from its branch's pivot
                pivots = (index.get_producer(name) for name in node.input)
                inputs = [pivot.name for pivot in pivots if self._is_pivot(pivot)]
            if self._is_cond_merge(node):
                depth += 1
            elif node.op == "Switch" and index.get_producer(node.input[1]).op != "LoopCond":
                depth -= 1
            if depth < 0:
                switches.append(node)
            elif depth <= len(self._cond_merges_by_name_scope):  # a corrupt graph may have a cycle
                pending += [(name, depth) for name in inputs]
        return switches

    def _is_pivot(self, node: Any) -> bool:
        return node.op == "Identity" and self._index.get_producer(node.input[0]).op == "Switch"

    def _translate_cond(self, merge: Any, scope: Scope) -> None:
        """Add all Merge ops of the tf.cond of `merge` to `scope`. Their input 1 is the true one."""
        merges = self._cond_merges_by_name_scope[_get_name_scope(merge)]
        switches = self._find_cond_switches(merge)
        [predicate] = self.translate([switches[0].input[1]], scope)
        inputs = self.translate([switch.input[0] for switch in switches], scope)

        def translate_branch(branch: int, values: list[Any]) -> list[Any]:
            inner = {switch.name: [value, value] for switch, value in zip(switches, values)}
            return self.translate([node.input[branch] for node in merges], ChainMap(inner, scope))

        def build_subgraph(branch: int) -> Subgraph:
            captured = {value.name: value for value in inputs if _is_computed(value)}
            parameters = {
                name: self._graph.add_placeholder(value.dtype, value.shape, "branch_input")
                for name, value in captured.items()
            }
            values = [parameters[value.name] if _is_computed(value) else value for value in inputs]
            outputs = translate_branch(branch, values)
            if not all(isinstance(output, tf.Tensor) for output in outputs):
                raise build_conversion_error(f"{merge.name} chooses between TensorArrays")
            return Subgraph(list(parameters.values()), outputs, list(captured.values()))

        static_predicate = smart_constant_value(predicate)
        if static_predicate is None:
            else_branch, then_branch = build_subgraph(0), build_subgraph(1)
            output_types = [
                (first.dtype, first.shape.most_specific_compatible_shape(second.shape))
                for first, second in zip(else_branch.outputs, then_branch.outputs)
            ]
            outputs = self._graph.add_onnx_node(
                "If", [predicate], output_types, then_branch=then_branch, else_branch=else_branch
            )
        else:
            outputs = translate_branch(int(static_predicate), inputs)
        for node, output in zip(merges, outputs):
            _bind_outputs(node, [output], scope)


def _is_computed(value: Any) -> bool:
    """Constants enter a branch directly, because tf2onnx needs constant axes and shapes."""
    if not isinstance(value, tf.Tensor) or value.op.type == "Const":
        return False
    return not value.dtype.is_integer or smart_constant_value(value) is None


def _copy_op(node: Any, inputs: Tensors) -> Tensors:
    attributes = {name: value for name, value in node.attr.items() if not name.startswith("_")}
    op = tf.get_default_graph().create_op(node.op, inputs, name=node.name, attrs=attributes)
    return list(op.outputs)


def _bind_outputs(node: Any, outputs: list[Any], scope: Scope) -> None:
    """Add `outputs` to `scope`, with the shapes that the program set and inference cannot find."""
    if "_output_shapes" in node.attr:
        for output, shape in zip(outputs, node.attr["_output_shapes"].list.shape):
            if isinstance(output, tf.Tensor):
                output.set_shape(shape)
    scope[node.name] = outputs
