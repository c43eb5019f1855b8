"""Exporting a model that is not a birnn run: a capture, checkpoint, SavedModel or frozen graph."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from ..errors import UserError
from ..graphs.index import normalize_tensor_name
from ..graphs.loading import load_external_model
from ..parsers.files import validate_path_exists
from .capture.directory import is_capture
from .capture.exporting import export_capture
from .onnx.external_model import OnnxExportOptions, export_to_onnx
from .parity import handle_output_mismatch
from .pytorch.external_model import export_to_pytorch
from .sample_inputs import Arrays
from .worker import ExportRequest


def export_from_fields(*fields: Any) -> None:
    """The worker's entry point. JSON has turned the ExportRequest into its `fields`."""
    export_external_model(ExportRequest(*fields))


def export_external_model(request: ExportRequest) -> None:
    """Write the export in this process, and print its report to stdout."""
    source, path = Path(request.source), Path(request.output_path)
    options = OnnxExportOptions(
        inputs=[normalize_tensor_name(name) for name in request.inputs],
        outputs=[normalize_tensor_name(name) for name in request.outputs],
        fixed_values={
            normalize_tensor_name(name): value for name, value in request.fixed_values.items()
        },
        sample_inputs=_load_sample_inputs(request.sample_path) if request.sample_path else {},
    )
    with handle_output_mismatch():
        if is_capture(source):
            report = export_capture(source, request.call_number, request.format, options, path)
        else:
            model = load_external_model(source)
            report = [f"checkpoint: {model.source}", f"graph: {model.graph_file or 'none'}"]
            if request.format == "torch":
                report += export_to_pytorch(model, request.forget_bias, options.sample_inputs, path)
            else:
                report += export_to_onnx(model, options, path)
    print(*report, sep="\n")


def _load_sample_inputs(path: str) -> Arrays:
    try:
        with np.load(validate_path_exists(path), allow_pickle=False) as archive:
            return {normalize_tensor_name(key): archive[key] for key in archive.files}
    except (ValueError, AttributeError, TypeError, OSError):
        raise UserError(
            f"--sample {path} is not an .npz file of numeric arrays. Write it with numpy.savez.",
            code="invalid_npz_file",
            path=path,
            option="--sample",
        ) from None
