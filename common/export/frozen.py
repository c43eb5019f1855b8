"""The inference subgraph of a model, with its weights as constants."""

from __future__ import annotations

from typing import Any, Mapping, NamedTuple, Sequence

import numpy as np

from ..errors import UserError
from ..graphs.editing import extract_subgraph
from ..graphs.freezing import freeze_variables, specialize_graph
from ..graphs.index import GraphIndex
from ..graphs.inference import CAPTURE_HINT, find_scalar_inputs
from ..graphs.lazy_arrays import LazyArrays
from ..graphs.op_allowlist import RANDOM_OPS
from ..graphs.pure_graph import extract_required_subgraph, open_pure_session
from ..graphs.sessions import get_tensors
from ..graphs.tensor_types import TensorType
from ..graphs.variables import ASSIGN_OPS, load_variables
from ..runs.trained_model import TrainedModel
from ..tf1 import tf
from .parity import Sample, record_samples, validate_sample_names
from .sample_inputs import Arrays


class FrozenGraph(NamedTuple):
    """What the writer of each format takes.

    Attributes:
        graph_def: A GraphDef without variables.
        info: The export's JSON metadata: the result of `build_signature` and, for a run, its
            model.json. Each input and output is output 0 of the node of that name.
        sample: The reference for the parity check that the export stores.
        extra_samples: Further references, which are checked and never stored.
        weights: The large arrays, by node name. Each is a Placeholder in `graph_def`, and
            may be read from its file at every lookup.
    """

    graph_def: Any
    info: dict[str, Any]
    sample: Sample
    extra_samples: Sequence[Sample] = ()
    weights: Mapping[str, np.ndarray] = {}

    @property
    def samples(self) -> list[Sample]:
        return [self.sample, *self.extra_samples]


def build_signature(graph: tf.Graph, inputs: list[str], outputs: list[str]) -> dict[str, Any]:
    """Return `inputs`, `outputs`, and the dtype and shape of each, for JSON."""
    signature: dict[str, Any] = {"inputs": inputs, "outputs": outputs}
    for key, names in (("input_types", inputs), ("output_types", outputs)):
        signature[key] = {
            name: {
                "dtype": tensor.dtype.base_dtype.name,
                "shape": None if tensor.shape.ndims is None else tensor.shape.as_list(),
            }
            for name, tensor in get_tensors(graph, names).items()
        }
    return signature


def describe_signature(info: dict[str, Any]) -> list[str]:
    """Return a line of a report for each input and output, as in "input: x float32 [?, 4]"."""
    return [
        f"{role}: {name} {TensorType(tf.as_dtype(entry['dtype']), tf.TensorShape(entry['shape']))}"
        for role in ("input", "output")
        for name, entry in info[f"{role}_types"].items()
    ]


def freeze_model(model: TrainedModel) -> FrozenGraph:
    """Freeze a run. The samples come from its unfrozen graph and checkpoint, as predict uses."""
    model.require_usable()
    inputs, outputs = model.spec.inputs, model.spec.outputs
    with model.open_session(inputs + outputs) as session:
        graph = session.graph
        sample, *extra_samples = record_samples(
            session, get_tensors(graph, inputs), get_tensors(graph, outputs)
        )
        # Without add_shapes, a loop variable that grows is inferred to keep its initial shape.
        graph_def = tf.graph_util.convert_variables_to_constants(
            session, graph.as_graph_def(add_shapes=True), inputs + outputs
        )
        info = {**build_signature(graph, inputs, outputs), **model.spec.to_json()}
    return FrozenGraph(graph_def, info, sample, extra_samples)


def freeze_subgraph(
    graph_def: Any,
    variables: Mapping[str, np.ndarray],
    inputs: list[str],
    outputs: list[str],
    constants: Mapping[str, np.ndarray] | None = None,
    sample_inputs: Arrays | None = None,
    sample_shapes: Mapping[str, Sequence[int]] | None = None,
) -> FrozenGraph:
    """Freeze a part of an external graph. The samples come from `graph_def` itself, unfrozen.

    Args:
        graph_def: A normalized graph, which is cut at `inputs` and `constants`.
        variables: The values of its variables, by node name.
        inputs: Placeholders. The result omits those that `outputs` do not need.
        outputs: The output nodes.
        constants: The values of the other placeholders.
        sample_inputs: The values of some `inputs` in the stored sample.
        sample_shapes: The shapes of some `inputs` in the stored sample.

    Raises:
        UserError: `outputs` need an op outside the allowlist, are random, or assign to a variable.
    """
    source = extract_required_subgraph(graph_def, outputs, variables)
    source_names = {node.name for node in source.node}
    constants = {name: value for name, value in (constants or {}).items() if name in source_names}
    frozen = extract_subgraph(source, source_names)
    large_names = freeze_variables(frozen, variables)
    frozen = specialize_graph(frozen, constants, outputs)
    index = GraphIndex(frozen)
    _reject_impure_nodes(index, GraphIndex(source))

    fed_inputs = [name for name in inputs if name in source_names]
    inputs = [name for name in inputs if name in index.nodes]
    validate_sample_names(sample_inputs or {}, fed_inputs)
    with open_pure_session(source) as session:
        load_variables(session, variables)
        feeds, fetches = get_tensors(session.graph, fed_inputs), get_tensors(session.graph, outputs)
        samples = record_samples(session, feeds, fetches, sample_inputs, sample_shapes, constants)
        info = build_signature(session.graph, inputs, outputs)
    sample, *extra_samples = (
        Sample({name: sample.inputs[name] for name in inputs}, sample.outputs) for sample in samples
    )
    weights = LazyArrays(filter(index.nodes.__contains__, large_names), variables.__getitem__)
    return FrozenGraph(frozen, info, sample, extra_samples, weights)


def _reject_impure_nodes(frozen: GraphIndex, source: GraphIndex) -> None:
    for node in frozen.find_nodes(*RANDOM_OPS):
        rate, *_ = [*find_scalar_inputs(source, tf.float32, tf.float64), "NAME"]
        raise UserError(
            f"the outputs are random: they depend on {node.name}, a {node.op} op.\nDisable it with "
            f"--fix {rate}=VALUE, name an earlier tensor in --outputs, or {CAPTURE_HINT}.",
            code="random_output",
            option="--fix",
        )
    for node in frozen.find_nodes(*ASSIGN_OPS):
        raise UserError(
            f"computing the outputs assigns to the variable {frozen.find_source(node.input[0])}, "
            f"and an export has no variables.\nName an earlier tensor in --outputs, or "
            f"{CAPTURE_HINT}.",
            code="state_in_variables",
            option="--outputs",
        )
