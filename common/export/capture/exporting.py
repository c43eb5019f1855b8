"""Exporting one call of a capture, and checking the export against the program's own results."""

from __future__ import annotations

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Sequence

from ...errors import UserError, log_info
from ...graphs.editing import replace_with_constant
from ...graphs.index import GraphIndex
from ...graphs.loading import ExternalModel
from ...graphs.pure_graph import open_pure_session
from ...graphs.sessions import get_tensors
from ...graphs.tensor_types import TensorType
from ...graphs.variables import load_variables
from ...tf1 import tf
from ..frozen import describe_signature
from ..onnx.converter import write_onnx
from ..onnx.external_model import OnnxExportOptions
from ..onnx.model_file import open_model_file
from ..parity import check_samples
from ..pytorch.external_model import export_to_pytorch
from .directory import Arrays, CapturedCall, format_calls, format_scalar, read_capture
from .freezing import FrozenCall, freeze_call


def export_capture(
    directory: Path, call_number: int | None, format: str, options: OnnxExportOptions, path: Path
) -> list[str]:
    """Write a call of the capture in `directory` to `path`, and return the lines of the report.

    Args:
        directory: The capture.
        call_number: The value of --call, which counts from 1.
        format: "onnx" or "torch".
        options: The values of --inputs, --outputs, --fix and --sample.
        path: The file to write.
    """
    calls = read_capture(directory)
    call_number = _choose_call(directory, calls, call_number)
    call = calls[call_number - 1]
    frozen_call = freeze_call(directory, call, options)
    report = [f"capture: {directory}", f"call: {call_number} of {len(calls)}, at {call.location}"]
    if format == "torch":
        description, max_difference = _export_to_pytorch(directory, call, frozen_call, path)
    else:
        description, max_difference = _export_to_onnx(call, calls, frozen_call, path)
    report += description
    for name, value in frozen_call.constants.items():
        reason = "by --fix" if name in options.fixed_values else "as in every call"
        report.append(f"fixed: {name} = {format_scalar(value.reshape(-1)[0])}, {reason}")
    if call.current_call_count < call.call_count:
        report.append(
            f"weights: those of the last {call.current_call_count:,} of {call.call_count:,} calls"
        )
    if not frozen_call.recorded:
        return [*report, "replayed calls: none, because the program did not compute these results"]
    return [
        *report,
        f"replayed calls: {len(frozen_call.recorded)} of {call.current_call_count:,}",
        f"largest difference from the program: {max_difference:.2g}",
    ]


def _choose_call(directory: Path, calls: Sequence[CapturedCall], call_number: int | None) -> int:
    """Return `call_number`, or else the number of the call that includes all the others."""
    numbers = range(1, len(calls) + 1)
    if call_number is not None and call_number in numbers:
        return call_number
    complete = [
        number
        for number, call in zip(numbers, calls)
        if all(other is call or _includes_call(call, other) for other in calls)
    ]
    if call_number is None and len(calls) == 1:
        return 1
    log_info("\n".join(format_calls(calls)))
    if call_number is None and complete:
        log_info(f"Exporting call {complete[0]}, which has the outputs of all the others.")
        return complete[0]
    raise UserError(
        f"{directory} has {len(calls)} kinds of call, listed above. Choose one with --call N."
        if call_number is None
        else f"--call must be from 1 to {len(calls)} for {directory}, got {call_number}.",
        code="ambiguous_call" if call_number is None else "unknown_call",
        path=directory,
        option="--call",
    )


def _includes_call(call: CapturedCall, other: CapturedCall) -> bool:
    """Return whether `other` only fetches fewer outputs, as a call that reads a prompt does."""
    feeds, other_feeds = call.samples[0][0], other.samples[0][0]
    return (
        set(other.signature.outputs) < set(call.signature.outputs)
        and feeds.keys() == other_feeds.keys()
        and all(
            name in other.constant_inputs and feeds[name] == other_feeds[name]
            for name in call.constant_inputs
        )
        and all(array is call.weights.get(name) for name, array in other.weights.items())
    )


def _export_to_onnx(
    call: CapturedCall, calls: Sequence[CapturedCall], frozen_call: FrozenCall, path: Path
) -> tuple[list[str], float]:
    """Return the report's lines on the model, and the largest difference in the replay."""
    frozen, recorded = frozen_call.frozen, frozen_call.recorded
    write_onnx(frozen, path)
    max_difference = check_samples(open_model_file(path), recorded) if recorded else 0.0
    report = describe_signature(frozen.info)
    for name, successor in frozen.info["states"].items():
        # Another kind of call may have read a prompt first.
        first_values = [other.samples[0][0][name] for other in calls if name in other.samples[0][0]]
        start = "a nonzero value" if all(value.any() for value in first_values) else "zeros"
        report.append(f"feed back: {successor} as {name}, which started from {start}")
    report += [
        f"cut: {name}, which the program's {op} op computes"
        for name, op in call.signature.cut_ops.items()
        if name in frozen.info["inputs"]
    ]
    report += [f"left out: {name}; {reason}" for name, reason in call.signature.omitted.items()]
    return report, max_difference


def _export_to_pytorch(
    directory: Path, call: CapturedCall, frozen_call: FrozenCall, path: Path
) -> tuple[list[str], float]:
    """Return the report's lines on the model, and the largest difference in the replay.

    The export has only the LSTMs, whose outputs the program may never fetch. So TensorFlow replays
    the calls on the captured graph, and the LSTMs are compared with that graph.
    """
    meta_graph = tf.MetaGraphDef(graph_def=frozen_call.source)
    index = GraphIndex(meta_graph.graph_def)
    for name, value in frozen_call.constants.items():
        replace_with_constant(index.nodes[name], value)
    variables = {
        name: array
        for name, array in call.weights.items()
        if name in index.nodes and name not in frozen_call.constants
    }
    weights = variables or index.get_frozen_weights()
    types = {name: TensorType.from_array(array) for name, array in weights.items()}
    model = ExternalModel(directory, directory, meta_graph, variables, weights, types=types)
    max_difference = 0.0
    if frozen_call.recorded:
        with open_pure_session(meta_graph.graph_def) as session:
            load_variables(session, variables)
            outputs = get_tensors(session.graph, frozen_call.frozen.info["outputs"])

            def run_graph(inputs: Arrays) -> Arrays:
                return dict(session.run(outputs, {f"{key}:0": inputs[key] for key in inputs}))

            max_difference = check_samples(run_graph, frozen_call.recorded)
        # An archive stores the sample that it was checked on, so this one is discarded.
        with TemporaryDirectory(dir=path.parent) as temp_directory:
            export_to_pytorch(
                model, None, frozen_call.recorded[-1].inputs, Path(temp_directory, "a")
            )
    return export_to_pytorch(model, None, frozen_call.frozen.sample.inputs, path), max_difference
