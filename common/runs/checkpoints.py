"""Checkpoints: TensorFlow's variables, and a sidecar file with the training loop's state.

A script may save checkpoints of its own in the run directory. The sidecar marks birnn's: it is
written first and deleted last, and no checkpoint without one is overwritten or deleted.
"""

from __future__ import annotations

import io
import json
import os
import re
import zipfile
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Iterator, Mapping, NamedTuple

import numpy as np

from ..errors import UserError
from ..graphs.checkpoint_paths import open_file_pattern
from ..graphs.checkpoint_reader import StoredVariable, create_restore_op
from ..graphs.variables import create_assign_op, list_variable_ops
from ..run_context import Curves
from ..run_format.metadata import RunMetadata
from ..system.storage import write_atomically
from ..tf1 import tf
from .carried import FlatValues, StoredValues

_BASE_NAME = "model.ckpt"
_ALTERNATE_BASE_NAME = "birnn.ckpt"  # for a step at which the script saved a model.ckpt itself
_SIDECAR_SUFFIX = ".loop.npz"
_POINTER_FILE = "checkpoint"  # tf.train.latest_checkpoint reads it
_OWN_POINTER = re.compile(rb'model_checkpoint_path: "[^"]*"\n')  # tf.train.Saver adds more lines


class LoopState(NamedTuple):
    """The content of a sidecar file."""

    transcript: str
    curves: Curves
    carried: StoredValues


def _get_prefix(directory: Path, step: int | None) -> Path:
    """Return the path prefix of birnn's checkpoint at `step`."""
    prefix = directory / f"{_ALTERNATE_BASE_NAME}-{step}"
    return prefix if _get_sidecar(prefix).exists() else directory / f"{_BASE_NAME}-{step}"


def _get_sidecar(prefix: Path) -> Path:
    return prefix.with_name(prefix.name + _SIDECAR_SUFFIX)


def _list_variable_files(prefix: Path) -> list[Path]:
    """Include the temporary files that TensorFlow leaves if it is killed during a write."""
    patterns = (f"{prefix.name}.index*", f"{prefix.name}.data-*")
    return [path for pattern in patterns for path in prefix.parent.glob(pattern)]


@contextmanager
def handle_read_errors(directory: Path, extra_remedy: str = "") -> Iterator[None]:
    """Report a checkpoint that the block cannot read as a UserError, ending in `extra_remedy`."""
    try:
        yield
    except (tf.errors.OpError, FileNotFoundError, ValueError, KeyError, zipfile.BadZipFile):
        raise UserError(
            f"the checkpoint in {directory} is corrupt or incomplete. Copy the whole directory "
            f"again.{extra_remedy}",
            code="corrupt_checkpoint",
            path=directory,
        ) from None


def restore_variables(
    session: tf.Session, saver_def: Any, directory: Path, step: int | None
) -> None:
    """Load the checkpoint at `step` into `session`, with the ops of the script's own Saver."""
    with open_file_pattern(str(_get_prefix(directory, step))) as pattern:
        session.run(saver_def.restore_op_name, {saver_def.filename_tensor_name: pattern})


def restore_imported_variables(
    session: tf.Session, stored: Mapping[str, StoredVariable], directory: Path, step: int | None
) -> None:
    """Load the checkpoint at `step` into `session`, whose graph was imported without its Saver."""
    ops = [op for op in list_variable_ops(session.graph) if op.name in stored]
    prefix = str(_get_prefix(directory, step))
    with open_file_pattern(prefix) as pattern, session.graph.as_default():
        values = create_restore_op(pattern, [stored[op.name] for op in ops])
        session.run(list(map(create_assign_op, ops, values)))


def read_loop_state(directory: Path, step: int | None) -> LoopState:
    """Read the sidecar of the checkpoint at `step`."""
    with np.load(_get_sidecar(_get_prefix(directory, step))) as archive:
        header = json.loads(archive["notes"].item())
        arrays = [archive[f"arr_{index}"] for index in range(len(archive) - 1)]
    leaves = [array if array.ndim else array.item() for array in arrays]
    if "carried" not in header:
        return LoopState(header["transcript"], header["curves"], leaves)
    carried = {
        name: [leaves[index] for index in indices] for name, indices in header["carried"].items()
    }
    return LoopState(header["transcript"], header["curves"], carried)


def serialize_loop_state(transcript: str, curves: Curves, carried: FlatValues) -> bytes:
    """Return the content of a sidecar: an .npz with a JSON header and the carried arrays."""
    leaves: list[Any] = []
    indices_by_name = {}  # np.savez names the arrays arr_0, arr_1, ...
    for name, values in carried.items():
        indices_by_name[name] = list(range(len(leaves), len(leaves) + len(values)))
        leaves += values
    header = json.dumps({"transcript": transcript, "curves": curves, "carried": indices_by_name})
    archive = io.BytesIO()
    np.savez(archive, *leaves, notes=np.bytes_(header))
    return archive.getvalue()


def write_checkpoint(
    session: tf.Session, saver_def: Any, directory: Path, step: int, loop_state: bytes
) -> None:
    """Save the variables and `loop_state`. They are valid only once run.json names `step`."""
    prefix = _get_prefix(directory, step)
    if _list_variable_files(prefix) and not _get_sidecar(prefix).exists():
        prefix = directory / f"{_ALTERNATE_BASE_NAME}-{step}"
    write_atomically(_get_sidecar(prefix), loop_state)
    # Run only the op: Saver.save would also rewrite the graph and the pointer file.
    session.run(saver_def.save_tensor_name, {saver_def.filename_tensor_name: str(prefix)})
    for path in _list_variable_files(prefix):
        with path.open("rb+") as file:
            os.fsync(file.fileno())


def prune_checkpoints(directory: Path, metadata: RunMetadata) -> None:
    """Delete birnn's checkpoints except the two that `metadata` names, and update the pointer."""
    model_prefix = _get_prefix(directory, metadata.model_step)
    pointer = directory / _POINTER_FILE
    if not pointer.exists() or _OWN_POINTER.fullmatch(pointer.read_bytes()):
        write_atomically(pointer, f'model_checkpoint_path: "{model_prefix.name}"\n'.encode())
    retained = (model_prefix, _get_prefix(directory, metadata.step))
    for sidecar in directory.glob(f"*.ckpt-*{_SIDECAR_SUFFIX}"):
        prefix = directory / sidecar.name[: -len(_SIDECAR_SUFFIX)]
        if prefix not in retained:
            with suppress(PermissionError):  # on Windows, while predict reads it
                for path in [*_list_variable_files(prefix), sidecar]:
                    path.unlink()
