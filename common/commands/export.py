"""birnn export: write a trained model as a SavedModel, an ONNX file or weights for PyTorch."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path

from ..errors import UserError, log_info
from ..export import worker
from ..export.capture.directory import is_capture
from ..export.destination import stage_export
from ..run_format import GRAPH_FILE, METADATA_FILE, TRANSCRIPT_FILE

# The formats of an external model, and the options that each accepts.
_EXTERNAL_OPTIONS = {
    "onnx": ["inputs", "outputs", "fix", "sample"],
    "torch": ["forget_bias", "sample"],
}
_CAPTURE_OPTIONS = ["call", "inputs", "outputs", "fix", "sample"]  # in either format


def main(arguments: Namespace) -> None:
    if _is_run_directory(arguments.run):
        _export_run(arguments)
    else:
        _export_external_model(arguments)
    log_info(f"Wrote {arguments.to}.")


def _is_run_directory(path: Path) -> bool:
    """run.json alone is not enough, because other programs write a file of that name too."""
    has_run_files = (path / GRAPH_FILE).exists() or (path / TRANSCRIPT_FILE).exists()
    return has_run_files and (path / METADATA_FILE).is_file()


def _reject_other_options(arguments: Namespace, allowed: list[str], context: str) -> None:
    for name in (*_CAPTURE_OPTIONS, "forget_bias"):
        if getattr(arguments, name) is not None and name not in allowed:
            option = f"--{name.replace('_', '-')}"
            raise UserError(
                f"{option} does not apply to {context}. Remove it.",
                code="option_conflict",
                option=option,
            )


def _export_run(arguments: Namespace) -> None:
    from ..export.trained_run import export_run  # only this route needs TensorFlow in this process

    _reject_other_options(arguments, [], "a birnn run, which stores all that its export needs")
    with stage_export(arguments.to, arguments.force) as path:
        max_difference = export_run(arguments.run, arguments.format, path)
    log_info(f"On a sample, the export matches the run's graph within {max_difference:.2g}.")


def _export_external_model(arguments: Namespace) -> None:
    if arguments.format not in _EXTERNAL_OPTIONS:
        raise UserError(
            f"{arguments.run} is not a run directory, which --format {arguments.format} needs.\n"
            "Check the path. For any other model, use --format onnx or torch.",
            code="not_a_run",
            path=arguments.run,
            option="--format",
        )
    if is_capture(arguments.run):
        _reject_other_options(arguments, _CAPTURE_OPTIONS, "a capture, which has its graph")
    else:
        context = f"--format {arguments.format} of a model that is not a capture"
        _reject_other_options(arguments, _EXTERNAL_OPTIONS[arguments.format], context)
    with stage_export(arguments.to, arguments.force) as path:
        request = worker.ExportRequest(
            source=str(arguments.run),
            format=arguments.format,
            output_path=str(path),
            inputs=arguments.inputs or [],
            outputs=arguments.outputs or [],
            fixed_values=dict(arguments.fix or []),
            forget_bias=arguments.forget_bias,
            sample_path=arguments.sample,
            call_number=arguments.call,
        )
        worker.export_in_subprocess(request)
