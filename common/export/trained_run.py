"""Exporting the model of a run directory."""

from pathlib import Path

from ..runs.trained_model import TrainedModel
from .frozen import freeze_model
from .onnx.converter import write_onnx
from .parity import handle_output_mismatch
from .pytorch.recipe import write_pytorch
from .savedmodel import write_savedmodel

_WRITERS = {"savedmodel": write_savedmodel, "onnx": write_onnx, "torch": write_pytorch}


def export_run(directory: Path, export_format: str, path: Path) -> float:
    """Write the run in `directory` to `path`, and return the largest difference in its check."""
    with handle_output_mismatch():
        return _WRITERS[export_format](freeze_model(TrainedModel(directory)), path)
