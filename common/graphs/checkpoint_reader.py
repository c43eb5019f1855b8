"""Reading a checkpoint with new restore ops. Those of its graph never run: they name any file."""

from __future__ import annotations

import weakref
from contextlib import ExitStack, contextmanager
from typing import Any, Iterator, NamedTuple, Sequence

import numpy as np

from ..errors import UserError
from ..session import tiny_graph_config
from ..tf1 import tf
from .checkpoint_paths import open_file_pattern
from .index import VARIABLE_OPS, GraphIndex, get_output_index
from .tensor_types import TensorType
from .variables import OVERWRITE_OPS

_RESTORE_OPS = ("RestoreV2", "Restore", "RestoreSlice")


class StoredVariable(NamedTuple):
    """The location of a variable's value in a checkpoint.

    Attributes:
        key: The name of the stored array.
        slice_spec: For a partitioned variable its part of that array, as in "50 4 0,25:0,4".
        dtype: The dtype of the variable.
        shape: The shape of the variable.
    """

    key: str
    slice_spec: str
    dtype: tf.DType
    shape: tf.TensorShape


def find_stored_variables(index: GraphIndex, saver_def: Any) -> dict[str, StoredVariable]:
    """Return the variables that the Saver of `saver_def` restores, by their names in the graph.

    A Saver may store a variable under another key, or as a slice. Its restore ops say which.
    """
    saver_nodes = index.find_ancestors([saver_def.restore_op_name])
    variables = {}
    for assign in index.find_nodes(*OVERWRITE_OPS):
        variable, restored = index.get_producer(assign.input[0]), index.find_source(assign.input[1])
        restore = index.get_producer(restored)
        is_restored = assign.name in saver_nodes and restore.op in _RESTORE_OPS
        if not is_restored or variable.op not in VARIABLE_OPS:
            continue
        key, slice_spec = (
            _get_string(index, restore.input[input_index : input_index + 1], restored)
            for input_index in (1, 2)
        )
        variable_type = TensorType.from_attributes(variable)
        variables[variable.name] = StoredVariable(key, slice_spec, *variable_type)
    return variables


def _get_string(index: GraphIndex, tensors: list[str], restored: str) -> str:
    """Return the element of the constant in `tensors` that belongs to the output `restored`."""
    strings = index.get_constant_value(tensors[0]) if tensors else None
    elements: Any = [] if strings is None else strings.ravel()[get_output_index(restored) :]
    return bytes(elements[0]).decode(errors="replace") if len(elements) else ""


def create_restore_op(pattern: str, variables: Sequence[StoredVariable]) -> list[tf.Tensor]:
    """Return tensors of the default graph that read `variables` from the checkpoint `pattern`."""
    if not variables:
        return []
    keys, slice_specs, dtypes, _ = map(list, zip(*variables))
    return list(
        tf.raw_ops.RestoreV2(
            prefix=pattern, tensor_names=keys, shape_and_slices=slice_specs, dtypes=dtypes
        )
    )


class Checkpoint:
    """The checkpoint with `prefix`. Its methods raise UserError if its files are corrupt."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        stack = ExitStack()
        self._pattern = stack.enter_context(open_file_pattern(prefix))
        weakref.finalize(self, stack.close)

    def list_arrays(self) -> dict[str, StoredVariable]:
        """Return the whole arrays, by key."""
        with self._handle_read_errors():
            reader = tf.train.NewCheckpointReader(self._pattern)
            shapes, dtypes = reader.get_variable_to_shape_map(), reader.get_variable_to_dtype_map()
        return {
            key: StoredVariable(key, "", dtypes[key], tf.TensorShape(shape))
            for key, shape in shapes.items()
        }

    def read_array(self, variable: StoredVariable) -> np.ndarray:
        """Unlike a CheckpointReader, the restore op reads slices, and copies nothing."""
        with tf.Graph().as_default(), tf.Session(config=tiny_graph_config(1)) as session:
            [tensor] = create_restore_op(self._pattern, [variable])
            with self._handle_read_errors():
                return np.asarray(session.run(tensor))

    @contextmanager
    def _handle_read_errors(self) -> Iterator[None]:
        try:
            yield
        except (tf.errors.OpError, ValueError, RuntimeError, IndexError):
            raise UserError(
                f"the checkpoint {self._prefix} is corrupt or incomplete. Copy its files again.",
                code="corrupt_checkpoint",
                path=self._prefix,
            ) from None
