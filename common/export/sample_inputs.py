"""Random inputs that are valid for a graph: noise, in-range ids, sequence lengths and padding."""

from __future__ import annotations

from collections import Counter
from typing import Dict, Iterable, Iterator, Mapping, NamedTuple, Sequence

import numpy as np

from ..tf1 import tf

Arrays = Dict[str, np.ndarray]

_DYNAMIC_SIZES = [7, 32, 64]  # tried in turn for the dimensions that the graph leaves unknown
_SHORT_LENGTH = 4  # for lengths that count the steps after pooling, as those of a CTC model do
_MAX_BATCH_SIZE_CANDIDATES = 8
_MAX_BATCH_SIZE = 1024
_GATHER_OPS = ("Gather", "GatherV2", "ResourceGather")
# These keep the values of their first input, or at least their range. The next ones, of any input.
_REARRANGING_OPS = """Identity Cast Reshape Squeeze ExpandDims Transpose Unpack StridedSlice Slice
    Pad ReverseSequence ReverseV2 FloorDiv FloorMod Enter Switch""".split()
_COMBINING_OPS = ("Concat", "ConcatV2", "Split", "Pack")


class BatchLayout(NamedTuple):
    """The sizes and the padding of a generated feed.

    Attributes:
        batch_size: The first unknown dimension of each input.
        step_count: Its other unknown dimensions.
        is_time_major: Whether these two change roles in the inputs that have both.
        min_length: The length of row 1, and the least of the other rows but the first, which is
            full. With None, all are full.
        max_length: A bound on the inputs that are lengths, besides the number of steps.
        padding_id: The id that fills the steps beyond a row's length, where floats are 0. With
            None, they are random, as the other steps are.
        is_left_padded: Whether the padding precedes the row.
    """

    batch_size: int
    step_count: int
    is_time_major: bool = False
    min_length: int | None = 1
    max_length: int | None = None
    padding_id: int | None = None
    is_left_padded: bool = False


# What a conversion may get wrong while one ordinary batch is right.
EDGE_CASE_LAYOUTS = [
    BatchLayout(1, 1),
    BatchLayout(3, 12, padding_id=0),
    BatchLayout(2, 5, padding_id=0, is_left_padded=True),
    BatchLayout(4, 9, min_length=0, padding_id=0),
    BatchLayout(5, 6, padding_id=-1),
]


class FeedGenerator:
    """Generates values for `inputs`, under the same keys, from how their graph uses them."""

    def __init__(self, inputs: Mapping[str, tf.Tensor]) -> None:
        self._inputs = inputs
        self._vocabulary_sizes = {
            name: _infer_vocabulary_size([tensor]) for name, tensor in inputs.items()
        }
        self._length_names = {
            name
            for name, tensor in inputs.items()
            if not self._vocabulary_sizes[name] and _is_sequence_length(tensor)
        }

    def iter_trial_layouts(self, is_padded: bool = True) -> Iterator[BatchLayout]:
        """Yield layouts to try in turn. A square one fits either order of batch and time."""
        min_length = 1 if is_padded else None
        for max_length in (None, _SHORT_LENGTH) if self._length_names else (None,):
            for size in _DYNAMIC_SIZES:
                yield BatchLayout(size, size, False, min_length, max_length)
        yield BatchLayout(1, 1, False, min_length)
        for batch_size in self._find_static_batch_sizes():
            for is_time_major in (False, True):
                yield BatchLayout(batch_size, _DYNAMIC_SIZES[0], is_time_major, min_length)

    def generate_feed(
        self, layout: BatchLayout, shapes: Mapping[str, Sequence[int]] | None = None
    ) -> Arrays:
        """Return a feed with `layout`. `shapes` overrides the shapes of some inputs."""
        rng = np.random.RandomState(0)
        shapes = {
            **{name: _get_shape(tensor, layout) for name, tensor in self._inputs.items()},
            **(shapes or {}),
        }
        feed = {}
        for name, tensor in self._inputs.items():
            shape = shapes[name]
            if name in self._length_names:
                sequence_shapes = [shapes[key] for key in shapes.keys() - self._length_names]
                max_length = _infer_max_length(len(shape), sequence_shapes, layout)
                value = _generate_lengths(shape, max_length, layout)
            elif self._vocabulary_sizes[name] or (tensor.dtype.is_integer and shape):
                value = rng.randint(self._vocabulary_sizes[name] or 2, size=shape)
                _pad_rows(value, layout.padding_id, layout)
            elif tensor.dtype.is_integer:
                value = np.array(layout.batch_size)
            elif tensor.dtype.is_bool:
                value = np.ones(shape, bool)
                _pad_rows(value, None if layout.padding_id is None else False, layout)
            else:
                value = np.asarray(rng.uniform(-1, 1, shape))
                _pad_rows(value, 0 if layout.padding_id == 0 else None, layout)
            feed[name] = np.asarray(value, tensor.dtype.as_numpy_dtype)
        return feed

    def _find_static_batch_sizes(self) -> list[int]:
        """A graph may leave an input's batch size unknown, and fix it in another tensor."""
        graphs = {tensor.graph for tensor in self._inputs.values()}
        ops = (op for graph in graphs for op in graph.get_operations())
        shapes = (output.shape for op in ops for output in op.outputs)
        counts = Counter(shape.as_list()[0] for shape in shapes if (shape.ndims or 0) > 1)
        most_frequent = counts.most_common(_MAX_BATCH_SIZE_CANDIDATES)
        return [size for size, _ in most_frequent if size and size <= _MAX_BATCH_SIZE]


def _get_shape(tensor: tf.Tensor, layout: BatchLayout) -> list[int]:
    static_shape = [] if tensor.shape.ndims is None else tensor.shape.as_list()
    sizes = [layout.batch_size, layout.step_count]
    if layout.is_time_major and static_shape.count(None) > 1:
        sizes.reverse()
    unknown_sizes = iter(sizes)
    return [
        next(unknown_sizes, layout.step_count) if size is None else size for size in static_shape
    ]


def _generate_lengths(shape: Sequence[int], max_length: int, layout: BatchLayout) -> np.ndarray:
    """The result depends only on the arguments, so that lengths and padding agree."""
    lengths = np.full(int(np.prod(shape)), max_length)
    if layout.min_length is not None and max_length:
        lengths[1:] = np.random.RandomState(0).randint(1, max_length + 1, len(lengths[1:]))
        lengths[1:2] = layout.min_length
    return lengths.reshape(shape)


def _pad_rows(values: np.ndarray, padding: int | None, layout: BatchLayout) -> None:
    if padding is None or values.ndim < 2:
        return
    rows = np.swapaxes(values, 0, 1) if layout.is_time_major else values
    row_count, step_count = rows.shape[:2]
    is_padding = np.arange(step_count) >= _generate_lengths([row_count, 1], step_count, layout)
    rows[is_padding[:, ::-1] if layout.is_left_padded else is_padding] = padding


def _infer_max_length(rank: int, sequence_shapes: list[Sequence[int]], layout: BatchLayout) -> int:
    """Return the shortest time axis of the sequences that lengths of `rank` may describe."""
    time_axis = 0 if layout.is_time_major and rank == 1 else rank
    step_counts = [shape[time_axis] for shape in sequence_shapes if len(shape) > rank]
    step_count = min(step_counts, default=layout.step_count)
    return min(step_count, layout.max_length or step_count)


def _iter_uses(tensors: Iterable[tf.Tensor]) -> Iterator[tuple[tf.Operation, int]]:
    """Yield each op that computes with the rearranged values of `tensors`, and the input index."""
    pending, visited = list(tensors), set()
    while pending:
        tensor = pending.pop()
        for op in tensor.consumers():
            input_index = next(index for index, other in enumerate(op.inputs) if other is tensor)
            is_rearranging = op.type in _REARRANGING_OPS and input_index == 0
            is_selecting = op.type == "Select" and input_index > 0 and tensor.dtype.is_integer
            if not (is_rearranging or is_selecting or op.type in _COMBINING_OPS):
                yield op, input_index
            elif op not in visited:
                visited.add(op)
                pending += op.outputs


def _infer_vocabulary_size(ids: Iterable[tf.Tensor]) -> int | None:
    """Return the size of the smallest embedding table or one-hot encoding that `ids` index."""
    sizes = []
    for op, input_index in _iter_uses(ids):
        if op.type in _GATHER_OPS and input_index == 1:
            sizes.append(_get_table_size(op.inputs[0]))
        elif op.type == "OneHot" and input_index == 0:
            sizes.append(op.outputs[0].shape.ndims and op.outputs[0].shape.as_list()[-1])
        elif op.type == "DynamicPartition" and input_index == 0:  # a partitioned table
            sizes.append(sum(_infer_vocabulary_size([part]) or 0 for part in op.outputs))
    return min(filter(None, sizes), default=None)


def _get_table_size(table: tf.Tensor) -> int | None:
    while table.dtype == tf.resource and table.op.inputs:
        table = table.op.inputs[0]
    is_handle = table.op.type == "VarHandleOp"
    shape = tf.TensorShape(table.op.get_attr("shape")) if is_handle else table.shape
    return shape.as_list()[0] if shape.ndims else None


def _is_sequence_length(tensor: tf.Tensor) -> bool:
    """An integer vector that indexes no table has lengths. So has an array that bounds a loop."""
    if not tensor.dtype.is_integer or not tensor.shape.ndims:
        return False
    return tensor.shape.ndims == 1 or any(
        (op.type, input_index) in (("ReverseSequence", 1), ("GreaterEqual", 1), ("Less", 1))
        for op, input_index in _iter_uses([tensor])
    )
