"""The files of a capture. They are JSON and NumPy arrays, and none is a pickle.

This module does not import TensorFlow, so that `exec` can reject a directory without delay.
"""

from __future__ import annotations

import json
import os
import zlib
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Dict, NamedTuple, Sequence
from zipfile import BadZipFile, ZipFile

import numpy as np

from ...errors import UserError

Arrays = Dict[str, np.ndarray]

_MANIFEST_FILE = "capture.json"
_MODEL_FILE = "model.npz"  # the graphs and the weights
_SAMPLES_FILE = "samples.npz"  # the program's data
_FILES = (_MANIFEST_FILE, _MODEL_FILE, _SAMPLES_FILE)
_FORMAT_KEY = "birnn_capture"
_FORMAT = 1


class CallSignature(NamedTuple):
    """What a kind of call computes, in JSON types. Tensors are named as in a GraphDef.

    Attributes:
        inputs: The nodes whose values each sample has: placeholders, and state variables.
        outputs: The tensors whose values each sample has.
        cut_ops: For each input that the program computes and does not feed, the op that does so.
        variable_states: For each state variable, the output that is its next value.
        omitted: For each fetched or fed tensor that is no output or input, the reason.
    """

    inputs: list[str]
    outputs: list[str]
    cut_ops: dict[str, str]
    variable_states: dict[str, str]
    omitted: dict[str, str]


class CapturedCall(NamedTuple):
    """A kind of call, and a sample of the calls of that kind.

    Attributes:
        signature: Its inputs and outputs.
        graph: A serialized GraphDef: the part of the program's graph that computes the outputs.
        weights: The values of the other variables of `graph`, at the last call.
        location: The file and line of the first call.
        call_count: The number of calls.
        current_call_count: The number of calls since the weights last changed.
        constant_inputs: The scalar inputs that had one value in all of those calls.
        samples: The inputs and outputs of some of those calls, in order, starting with the first.
    """

    signature: CallSignature
    graph: bytes
    weights: Arrays
    location: str
    call_count: int
    current_call_count: int
    constant_inputs: list[str]
    samples: list[tuple[Arrays, Arrays]]


def is_capture(directory: Path) -> bool:
    """Return whether `directory` has a manifest that `write_capture` wrote."""
    with suppress(OSError), (directory / _MANIFEST_FILE).open("rb") as file:
        return f'"{_FORMAT_KEY}"'.encode() in file.read(64)  # the rest may be truncated
    return False


def validate_capture_target(directory: Path) -> None:
    """Raise UserError unless `directory` is absent, empty or a capture, and can be written."""
    is_empty = directory.is_dir() and not any(directory.iterdir())
    if os.path.lexists(directory) and not (is_empty or is_capture(directory)):
        raise _build_target_error(directory)
    existing = next(path for path in (directory, *directory.parents) if path.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        raise UserError(
            f"{existing} is not a writable directory. Pass another path to --capture.",
            code="capture_not_writable",
            path=existing,
            option="--capture",
        )


def _build_target_error(directory: Path) -> UserError:
    return UserError(
        f"{directory} exists, and is not an earlier capture. Pass another path to --capture.",
        code="not_a_capture",
        path=directory,
        option="--capture",
    )


def write_capture(directory: Path, calls: Sequence[CapturedCall]) -> None:
    """Write `calls`. This replaces the files of an earlier capture, and no other file."""
    if not is_capture(directory) and any(os.path.lexists(directory / name) for name in _FILES):
        raise _build_target_error(directory)
    model_arrays: dict[str, Any] = {}
    sample_arrays: dict[str, Any] = {}
    weight_keys: dict[int, str] = {}  # by id(), because several calls may share an array
    entries = []
    for call_index, call in enumerate(calls):
        model_arrays[f"graph.{call_index}"] = np.frombuffer(call.graph, np.uint8)
        for array in call.weights.values():
            model_arrays[weight_keys.setdefault(id(array), f"weight.{len(weight_keys)}")] = array
        for sample_index, sample in enumerate(call.samples):
            for keys, arrays in zip(
                _get_sample_keys(call.signature, call_index, sample_index), sample
            ):
                sample_arrays.update({key: arrays[name] for name, key in keys.items()})
        entry = call._asdict()
        entry.update(
            signature=call.signature._asdict(),
            graph=f"graph.{call_index}",
            weights={name: weight_keys[id(array)] for name, array in call.weights.items()},
            samples=len(call.samples),
        )
        entries.append(entry)
    directory.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=directory) as temp_directory:
        manifest = json.dumps({_FORMAT_KEY: _FORMAT, "calls": entries}, indent=1)
        Path(temp_directory, _MANIFEST_FILE).write_text(manifest + "\n", encoding="ascii")
        np.savez(Path(temp_directory, _MODEL_FILE), **model_arrays)
        np.savez(Path(temp_directory, _SAMPLES_FILE), **sample_arrays)
        for name in _FILES:
            os.replace(Path(temp_directory, name), directory / name)


def _get_sample_keys(
    signature: CallSignature, call_index: int, sample_index: int
) -> list[dict[str, str]]:
    """Return the keys in _SAMPLES_FILE of a sample's inputs and of its outputs, by tensor name."""
    return [
        {name: f"{call_index}.{sample_index}.{role}.{index}" for index, name in enumerate(names)}
        for role, names in (("input", signature.inputs), ("output", signature.outputs))
    ]


def read_capture(directory: Path) -> list[CapturedCall]:
    """Return the calls of the capture in `directory`."""
    try:
        manifest = json.loads((directory / _MANIFEST_FILE).read_bytes())
        if manifest[_FORMAT_KEY] != _FORMAT:
            raise ValueError(f"its format is {manifest[_FORMAT_KEY]}, not {_FORMAT}")
        if not manifest["calls"]:
            raise ValueError("it has no calls")
        model_arrays = _read_arrays(directory / _MODEL_FILE)
        sample_arrays = _read_arrays(directory / _SAMPLES_FILE)
        return [
            _parse_call(entry, call_index, model_arrays, sample_arrays)
            for call_index, entry in enumerate(manifest["calls"])
        ]
    except (
        OSError,
        EOFError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        BadZipFile,
        zlib.error,
    ) as error:
        raise build_corrupt_capture_error(directory, error) from None


def _read_arrays(path: Path) -> Arrays:
    """Read an .npz file. On a truncated one, np.load would print a traceback from a destructor."""
    with ZipFile(path) as archive:
        return {
            name[: -len(".npy")]: np.lib.format.read_array(archive.open(name), allow_pickle=False)
            for name in archive.namelist()
        }


def build_corrupt_capture_error(directory: Path, cause: object) -> UserError:
    return UserError(
        f"the capture {directory} is corrupt or incomplete: {cause}\n"
        "Copy it again, or repeat birnn exec --capture.",
        code="corrupt_capture",
        path=directory,
    )


def _parse_call(
    entry: dict[str, Any], call_index: int, model_arrays: Arrays, sample_arrays: Arrays
) -> CapturedCall:
    signature = CallSignature(**entry["signature"])
    if not set(signature.inputs) >= {*entry["constant_inputs"], *signature.variable_states}:
        raise ValueError(f"call {call_index + 1} has a constant or a state that is not an input")
    samples = []
    for sample_index in range(max(1, entry["samples"])):  # no sample would mean no check
        inputs, outputs = (
            {name: sample_arrays[key] for name, key in keys.items()}
            for keys in _get_sample_keys(signature, call_index, sample_index)
        )
        if not outputs:
            raise ValueError(f"call {call_index + 1} has no outputs")
        samples.append((inputs, outputs))
    return CapturedCall(**entry)._replace(
        signature=signature,
        graph=model_arrays[entry["graph"]].tobytes(),
        weights={name: model_arrays[key] for name, key in entry["weights"].items()},
        samples=samples,
    )


def print_calls(directory: str) -> None:
    """Print the report of `birnn inspect` on a capture."""
    print(*format_calls(read_capture(Path(directory))), sep="\n")


def format_calls(calls: Sequence[CapturedCall]) -> list[str]:
    """Return the lines that list each call's number, count, inputs and outputs."""
    lines = []
    for number, call in enumerate(calls, start=1):
        times = "once" if call.call_count == 1 else f"{call.call_count:,} times"
        lines.append(f"call {number}: {times}, at {call.location}")
        inputs, outputs = map(_format_tensors, zip(*call.samples))
        for name, description in inputs.items():
            is_fixed = name in call.constant_inputs
            value = f" = {format_scalar(call.samples[0][0][name])}" if is_fixed else ""
            lines.append(f"  input: {description}{value}")
        lines += [f"  output: {description}" for description in outputs.values()]
    return lines


def format_scalar(value: np.ndarray) -> str:
    return f"{value.item():g}" if value.dtype.kind == "f" else str(value)


def _format_tensors(samples: Sequence[Arrays]) -> dict[str, str]:
    """Return each tensor's name, dtype and shape, with "?" where `samples` differ in size."""
    descriptions = {}
    for name, array in samples[0].items():
        sizes_by_axis = zip(*(sample[name].shape for sample in samples))
        shape = ", ".join(str(sizes[0]) if len(set(sizes)) == 1 else "?" for sizes in sizes_by_axis)
        descriptions[name] = f"{name} {array.dtype} [{shape}]"
    return descriptions
