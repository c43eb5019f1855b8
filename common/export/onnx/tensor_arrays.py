"""Translating TensorArray ops, which ONNX lacks, to ops on plain tensors.

The handle of a TensorArray becomes a Handle, and its flow tensor becomes its Contents.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from ...tf1 import tf
from .flat_graph import build_conversion_error
from .patterns import match_pattern


class Handle(NamedTuple):
    name: str
    size: tf.Tensor
    is_dynamic: bool


class Write(NamedTuple):
    """A scalar index and its element, or a vector of indices and their stacked elements."""

    indices: tf.Tensor
    values: tf.Tensor


class Contents(NamedTuple):
    """The writes to a TensorArray so far.

    Attributes:
        is_partial: Whether `writes` are only those of the current iteration of a loop.
    """

    writes: tuple[Write, ...] = ()
    is_partial: bool = False


def translate_tensor_array_op(node: Any, inputs: list[Any]) -> list[Any]:
    """Return the outputs of `node`, whose op's name starts with TensorArray."""
    if node.op == "TensorArrayV3":
        return [Handle(node.name, inputs[0], node.attr["dynamic_size"].b), Contents()]
    handle, *arguments, contents = inputs
    if node.op in ("TensorArrayWriteV3", "TensorArrayScatterV3"):
        return [contents._replace(writes=(*contents.writes, Write(*arguments)))]
    if node.op == "TensorArrayReadV3":
        indices, values = _merge_writes(handle, contents)
        if match_pattern(indices, ("Range", 0, "size", 1)):  # the elements are already in order
            return [tf.gather(values, arguments[0])]
    if node.op in ("TensorArrayReadV3", "TensorArrayGatherV3"):
        return [tf.gather(_stack_elements(handle, contents), arguments[0])]
    if node.op == "TensorArraySizeV3":
        return [_compute_size(handle, contents)]
    raise build_conversion_error(f"{node.name} is a {node.op} op, which has no ONNX equivalent")


def _merge_writes(handle: Handle, contents: Contents) -> Write:
    if contents.is_partial or not contents.writes:
        raise build_conversion_error(
            f"the TensorArray {handle.name} is read before or while a loop writes it"
        )
    writes = [
        Write(*(tf.expand_dims(tensor, 0) for tensor in write))
        if write.indices.shape.ndims == 0
        else write
        for write in contents.writes
    ]
    if len(writes) == 1:
        return writes[0]
    return Write(*(tf.concat(tensors, 0) for tensors in zip(*writes)))


def _compute_size(handle: Handle, contents: Contents) -> tf.Tensor:
    if not handle.is_dynamic:
        return handle.size
    ends = _merge_writes(handle, contents).indices + 1
    return tf.reduce_max(tf.concat([tf.reshape(handle.size, [1]), ends], 0))


def _stack_elements(handle: Handle, contents: Contents) -> tf.Tensor:
    """Return all elements as one tensor. As in TensorFlow, those never written are zeros."""
    indices, values = _merge_writes(handle, contents)
    shape = tf.concat([tf.reshape(_compute_size(handle, contents), [1]), tf.shape(values)[1:]], 0)
    stacked = tf.scatter_nd(tf.expand_dims(indices, 1), values, shape)
    stacked.set_shape(tf.TensorShape([None]).concatenate(values.shape[1:]))
    return stacked
