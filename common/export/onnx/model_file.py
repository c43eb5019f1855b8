"""Writing an ONNX file without copying its weights, and running it in onnxruntime."""

from __future__ import annotations

import mmap
import re
from pathlib import Path
from typing import Any, Callable, Mapping

import numpy as np

from ...errors import UserError
from ...runtime.onnx_runtime import import_onnxruntime
from ..parity import OutputMismatchError
from ..sample_inputs import Arrays

OPSET = 15
MAX_MODEL_BYTES = 2_000_000_000  # a protocol buffer is limited to 2 GiB

_IR_VERSION = 8
_LOG_LEVEL_FATAL = 4  # of onnxruntime


def validate_model_size(byte_count: int) -> None:
    """Raise UserError if `byte_count` bytes of weights do not fit in an ONNX file."""
    if byte_count > MAX_MODEL_BYTES:
        raise UserError(
            f"the model has {byte_count / 1e9:.3g} GB of weights, and an ONNX file is limited to "
            f"{MAX_MODEL_BYTES / 1e9:g} GB.\nName the output of its embedding lookup in --inputs, "
            "and look the vectors up yourself.",
            code="model_too_large",
            option="--inputs",
        )


def write_model_file(
    path: Path, graph: Any, weights: Mapping[str, np.ndarray], metadata: dict[str, str]
) -> None:
    """Write a model of the GraphProto `graph`, with `weights` as further initializers.

    Building one message and serializing it would copy the weights three times. So the fields
    that contain them are framed here, and the arrays are written from their own memory.
    """
    from onnx import GraphProto, ModelProto, TensorProto, helper

    graph_parts = [graph.SerializeToString()]
    for name, array in weights.items():
        element_type = helper.np_dtype_to_tensor_dtype(array.dtype)
        header = TensorProto(name=name, dims=array.shape, data_type=element_type)
        content = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        raw_data = _frame_field(TensorProto.RAW_DATA_FIELD_NUMBER, [content])
        tensor_parts = [header.SerializeToString(), *raw_data]
        graph_parts += _frame_field(GraphProto.INITIALIZER_FIELD_NUMBER, tensor_parts)
    validate_model_size(sum(map(len, graph_parts)))
    model = ModelProto(ir_version=_IR_VERSION, producer_name="tf2onnx")
    model.opset_import.add(domain="", version=OPSET)
    helper.set_model_props(model, metadata)
    with path.open("wb") as file:
        file.write(model.SerializeToString())
        file.writelines(_frame_field(ModelProto.GRAPH_FIELD_NUMBER, graph_parts))


def _frame_field(field_number: int, parts: list[Any]) -> list[Any]:
    """Prefix the buffers `parts` with the tag and the size of a length-delimited field."""
    return [_encode_varint(field_number << 3 | 2) + _encode_varint(sum(map(len, parts))), *parts]


def _encode_varint(value: int) -> bytes:
    if value < 0x80:
        return bytes([value])
    return bytes([value & 0x7F | 0x80]) + _encode_varint(value >> 7)


def summarize_error(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).partition("\n")[0][:300]


def open_model_file(path: Path) -> Callable[[Arrays], Arrays]:
    """Return a function from inputs to all outputs. Any failure is an OutputMismatchError."""
    onnxruntime = import_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _LOG_LEVEL_FATAL
    # The check concerns the file. The optimizers depend on the version, and copy the weights.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1  # the samples are small, and idle threads spin
    try:
        session = onnxruntime.InferenceSession(str(path), options, ["CPUExecutionProvider"])
    except Exception as error:  # the errors of onnxruntime have no common base class
        raise OutputMismatchError(f"onnxruntime cannot load it: {summarize_error(error)}") from None
    names = [output.name for output in session.get_outputs()]

    def run_model(inputs: Arrays) -> Arrays:
        try:
            return dict(zip(names, session.run(names, inputs)))
        except Exception as error:
            cause = summarize_error(error)
            raise OutputMismatchError(f"onnxruntime cannot run it: {cause}") from None

    return run_model


def is_onnx_export(path: Path) -> bool:
    """Return whether birnn wrote `path`, by its serialized producer name and metadata key."""
    with path.open("rb") as file:
        if not re.match(rb"\x08.\x12\x07tf2onnx", file.read(11), re.DOTALL):
            return False
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return content.find(b"\n\x05birnn\x12") >= 0
