"""Finding the files of a checkpoint, by its prefix.

A prefix is a string, because a Path would drop the separator of a prefix such as "save/".
"""

from __future__ import annotations

import os
import re
import shutil
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from typing import Iterator

from ..errors import UserError

_V1_SHARD_SUFFIX = r"-(?:\d{5}|\?{5})-of-\d{5}"
_FILE_SUFFIX = re.compile(rf"(\.index|\.meta|\.data-\d+-of-\d+|{_V1_SHARD_SUFFIX})$")
_LEVELDB_MAGIC_BYTES = bytes.fromhex("57fb808b247547db")  # at the end of a V1 checkpoint's file


def find_checkpoint_prefix(path: Path) -> str | None:
    """Return the prefix of the checkpoint that `path` is: its directory, prefix or any file."""
    if path.is_dir():
        return _find_latest_prefix(path)
    prefix = _FILE_SUFFIX.sub("", str(path))
    return prefix if _is_checkpoint(prefix) else None


def find_meta_file(prefix: str) -> Path | None:
    """A program may save its graph only once, with the first of its checkpoints."""
    siblings = _list_files(re.sub(r"-\d+$", "", prefix), r"(-\d+)?\.meta")
    return next(filter(Path.is_file, [Path(f"{prefix}.meta"), *siblings]), None)


@contextmanager
def open_file_pattern(prefix: str) -> Iterator[str]:
    """Yield the pattern by which TensorFlow finds the files of the checkpoint `prefix`.

    It is that of a temporary copy if TensorFlow would read `prefix` itself as a glob pattern.
    """
    is_sharded_v1 = not Path(f"{prefix}.index").exists() and not Path(prefix).is_file()
    shards = _list_files(prefix, _V1_SHARD_SUFFIX) if is_sharded_v1 else []
    wildcard = f"-?????-of-{shards[0].name[-5:]}" if shards else ""
    if not re.search(r"[*?[\\]", Path(prefix).as_posix()):
        yield prefix + wildcard
        return
    with TemporaryDirectory() as temp_directory:
        for path in _list_files(prefix, rf"(|\.index|\.data-.*|{_V1_SHARD_SUFFIX})"):
            suffix = path.name[len(os.path.basename(prefix)) :]
            shutil.copyfile(path, Path(temp_directory, "model" + suffix))
        yield str(Path(temp_directory, "model" + wildcard))


def _list_files(prefix: str, suffix_pattern: str) -> list[Path]:
    directory, name = os.path.split(prefix)
    paths = Path(directory).iterdir() if Path(directory).is_dir() else []
    pattern = re.compile(re.escape(name) + suffix_pattern)
    return sorted(path for path in paths if pattern.fullmatch(path.name) and path.is_file())


def _is_checkpoint(prefix: str) -> bool:
    if Path(f"{prefix}.index").is_file():
        return True
    return any(map(_is_v1_file, _list_files(prefix, f"({_V1_SHARD_SUFFIX})?")))


def _is_v1_file(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - len(_LEVELDB_MAGIC_BYTES)))
        return file.read() == _LEVELDB_MAGIC_BYTES


def _find_latest_prefix(directory: Path) -> str | None:
    pointer = directory / "checkpoint"
    if pointer.is_file():
        # Use only the file name: the stored path is often one on the training machine.
        match = re.search(rb'^model_checkpoint_path: *"(.*)"', pointer.read_bytes(), re.MULTILINE)
        stored = match[1].decode("unicode_escape").encode("latin-1", "replace") if match else b""
        name = PureWindowsPath(stored.decode(errors="replace")).name
        prefix = os.path.join(directory, re.sub(f"{_V1_SHARD_SUFFIX}$", "", name))
        if _is_checkpoint(prefix):
            return prefix
    files = _list_files(os.path.join(directory, ""), r".*\.(index|meta)")
    prefixes = sorted(filter(_is_checkpoint, {_FILE_SUFFIX.sub("", str(file)) for file in files}))
    if len(prefixes) > 1:
        raise UserError(
            f"{directory} contains {len(prefixes)} checkpoints, and no `checkpoint` file names the "
            f"latest.\nPass one of them, such as {prefixes[-1]}",
            code="ambiguous_checkpoint",
            path=directory,
        )
    return prefixes[0] if prefixes else None
