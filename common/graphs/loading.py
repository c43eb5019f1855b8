"""Loading an external TF1 checkpoint, SavedModel or frozen graph as data. None of its ops runs."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any, Iterator, Mapping, NamedTuple, Sequence

import numpy as np
from google.protobuf import text_format
from google.protobuf.message import DecodeError

from ..errors import UserError
from ..run_format import GRAPH_FILE, METADATA_FILE
from ..tf1 import tf
from .checkpoint_paths import find_checkpoint_prefix, find_meta_file
from .checkpoint_reader import Checkpoint, StoredVariable, find_stored_variables
from .editing import replace_with_variable
from .freezing import LARGE_ARRAY_BYTES
from .index import LAYER_OPS, GraphIndex
from .lazy_arrays import LazyArrays, spill_arrays
from .tensor_types import TensorType
from .variables import OPTIMIZER_OP

_SAVED_MODEL_FILES = ("saved_model.pb", "saved_model.pbtxt")
_HDF5_MAGIC_BYTES = b"\x89HDF"
_TRAINING_STATE = re.compile(r"((.*/)?(beta[12]_power|global_step)|.*/opaque_kernel/\w+)(_\d+)?")


class ExternalModel(NamedTuple):
    """A TF1 model that is not a birnn run.

    Attributes:
        source: The checkpoint's prefix, or the frozen graph's file.
        graph_file: The file that `meta_graph` was read from, if any.
        meta_graph: A MetaGraphDef, which is empty without `graph_file`.
        variables: The numeric arrays by their names in the graph.
        weights: The `variables` that are not the optimizer's, and a frozen graph's constants.
        optimizer_names: The optimizer's variables: its slots, and counters such as global_step.
        types: The dtypes and shapes of `variables` and `weights`, which need no read.
    """

    source: Path
    graph_file: Path | None
    meta_graph: Any
    variables: Mapping[str, np.ndarray]
    weights: Mapping[str, np.ndarray]
    optimizer_names: Sequence[str] = ()
    types: Mapping[str, TensorType] = {}

    def describe_omitted_variables(self) -> list[str]:
        """Return the report's line on the optimizer's variables, or no line if there are none."""
        kinds = sorted({name.rpartition("/")[2] for name in self.optimizer_names})
        count = len(self.optimizer_names)
        noun = "variable" if count == 1 else "variables"
        return [f"left out: {count} optimizer {noun} ({', '.join(kinds)})"] if count else []


def load_external_model(path: Path) -> ExternalModel:
    """Load a frozen graph, a SavedModel, or a checkpoint by its directory, prefix or any file."""
    _reject_keras_file(path)
    is_frozen_file = path.suffix in (".pb", ".pbtxt") and path.name not in _SAVED_MODEL_FILES
    prefix, graph_file = (
        (str(path), path) if is_frozen_file and path.is_file() else _locate_files(path)
    )
    meta_graph = _read_meta_graph(graph_file) if graph_file else tf.MetaGraphDef()
    index = GraphIndex(meta_graph.graph_def)
    constants = spill_arrays(_iter_large_constants(index))
    types = {name: TensorType.from_attributes(index.nodes[name]) for name in constants}
    cache: dict[str, np.ndarray] = {}
    stored: dict[str, StoredVariable] = {}
    has_meta_file = not graph_file or graph_file.name.endswith(".meta")
    if has_meta_file or meta_graph.HasField("saver_def"):
        checkpoint = Checkpoint(prefix)
        stored = _map_to_graph_names(checkpoint.list_arrays(), index, meta_graph.saver_def)
    else:
        cache = index.get_frozen_weights()
    types.update({name: TensorType(entry.dtype, entry.shape) for name, entry in stored.items()})
    types.update({name: TensorType.from_array(array) for name, array in cache.items()})
    optimizer_names = _find_optimizer_state(stored, index)

    def read_array(name: str) -> np.ndarray:
        if name in constants:
            return constants[name]
        array = cache[name] if name in cache else checkpoint.read_array(stored[name])
        if array.nbytes <= LARGE_ARRAY_BYTES:
            cache[name] = array
        return array

    return ExternalModel(
        source=Path(prefix),
        graph_file=graph_file,
        meta_graph=meta_graph,
        variables=LazyArrays([*stored, *constants], read_array),
        weights=LazyArrays([name for name in types if name not in optimizer_names], read_array),
        optimizer_names=sorted(optimizer_names),
        types=types,
    )


def _reject_keras_file(path: Path) -> None:
    if not path.is_file():
        return
    with path.open("rb") as file:
        if file.read(len(_HDF5_MAGIC_BYTES)) == _HDF5_MAGIC_BYTES or path.suffix == ".keras":
            raise UserError(
                f"{path} is a Keras model, not a TensorFlow 1 graph.\nRun the program that loads "
                "it with birnn exec --capture, and export the capture.",
                code="keras_model",
                path=path,
            )


def _is_numeric(dtype: tf.DType) -> bool:
    return bool(dtype.is_floating or dtype.is_integer or dtype.is_bool or dtype.is_complex)


def _iter_large_constants(index: GraphIndex) -> Iterator[tuple[str, np.ndarray]]:
    """Make each large Const a variable, in place, and yield its name and its value.

    A variable's initial value, such as a pretrained embedding, is not yielded.
    """
    for node in index.find_nodes("Const"):
        tensor = node.attr["value"].tensor
        if node.input or tensor.ByteSize() <= LARGE_ARRAY_BYTES:
            continue
        dtype, shape = tf.as_dtype(tensor.dtype), tf.TensorShape(tensor.tensor_shape)
        if not _is_numeric(dtype):
            continue
        consumers = index.get_data_consumers(node.name)
        if not all(consumer.name.endswith("/Assign") for consumer in consumers):
            content = tensor.tensor_content  # make_ndarray would copy it once more
            if len(content) == shape.num_elements() * dtype.size:
                yield (
                    node.name,
                    np.frombuffer(content, dtype.as_numpy_dtype).reshape(shape.as_list()),
                )
            else:
                yield node.name, tf.make_ndarray(tensor)
        tensor.Clear()
        replace_with_variable(node, dtype, shape)


def _map_to_graph_names(
    arrays: dict[str, StoredVariable], index: GraphIndex, saver_def: Any
) -> dict[str, StoredVariable]:
    """Return the numeric `arrays` by the variables that restore them, or else by their keys."""
    variables = {}
    for name, variable in find_stored_variables(index, saver_def).items():
        array = arrays.get(variable.key)
        if array is None:
            continue
        if not variable.slice_spec and not variable.shape.is_compatible_with(array.shape):
            raise UserError(
                f"{name} has the shape {variable.shape} in the graph, but {array.shape} in the "
                "checkpoint.\nUse the .meta file that was saved with this checkpoint.",
                code="graph_mismatch",
            )
        variables[name] = variable if variable.slice_spec else array
    restored_keys = {variable.key for variable in variables.values()}
    unrestored = {key: array for key, array in arrays.items() if key not in restored_keys}
    merged = {**unrestored, **variables}
    return {name: merged[name] for name in sorted(merged) if _is_numeric(merged[name].dtype)}


def _find_optimizer_state(variables: Mapping[str, StoredVariable], index: GraphIndex) -> set[str]:
    """A slot variable has the shape of its weight, and a name such as `[scope/]weight/Adam`."""

    def is_slot(name: str) -> bool:
        *scopes, slot_name = name.split("/")
        owners = (variables.get("/".join(scopes[start:])) for start in range(len(scopes)))
        has_owner = any(owner and owner.shape == variables[name].shape for owner in owners)
        return has_owner and slot_name != "ExponentialMovingAverage"

    optimizer_nodes = [node for node in index.nodes.values() if OPTIMIZER_OP.match(node.op)]
    weights = {index.find_source(node.input[0]) for node in optimizer_nodes}
    weights |= index.find_value_ancestors(node.name for node in index.find_nodes(*LAYER_OPS))
    return {
        name
        for name in variables
        if _TRAINING_STATE.fullmatch(name) or (name not in weights and is_slot(name))
    }


def _locate_files(path: Path) -> tuple[str, Path | None]:
    """Return the checkpoint prefix that `path` refers to, and its graph file if there is one."""
    if path.name in (*_SAVED_MODEL_FILES, "checkpoint") and path.is_file():
        path = path.parent
    for name in _SAVED_MODEL_FILES:
        if (path / name).is_file():
            return os.path.join(path, "variables", "variables"), path / name
    prefix = find_checkpoint_prefix(path)
    if prefix is None:
        raise UserError(
            f"{path} is not a run, a checkpoint, a SavedModel or a frozen graph. Check the path.",
            code="not_a_model",
            path=path,
        )
    if (path / METADATA_FILE).is_file() and (path / GRAPH_FILE).is_file():
        return prefix, path / GRAPH_FILE  # a run names its graph differently
    return prefix, find_meta_file(prefix)


def _read_meta_graph(path: Path) -> Any:
    """Read a .meta file, a SavedModel or a GraphDef as a MetaGraphDef."""
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    meta_graph = tf.MetaGraphDef()
    message = meta_graph if path.name.endswith(".meta") else meta_graph.graph_def
    if path.name in _SAVED_MODEL_FILES:
        message = SavedModel()
    try:
        if path.suffix == ".pbtxt":
            text_format.Parse(path.read_bytes(), message)
        else:
            message.ParseFromString(path.read_bytes())
        if path.name in _SAVED_MODEL_FILES:  # prefer the graph that is tagged for serving
            return min(message.meta_graphs, key=lambda meta: "serve" not in meta.meta_info_def.tags)
    except (DecodeError, text_format.ParseError, ValueError):
        raise UserError(
            f"{path} is corrupt. Copy it again.", code="corrupt_graph_file", path=path
        ) from None
    return meta_graph
