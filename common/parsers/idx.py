"""Directories of IDX files, the format of MNIST, Fashion-MNIST and EMNIST."""

from __future__ import annotations

import gzip
import re
import zlib
from pathlib import Path

import numpy as np

from ..errors import UserError
from .directories import filter_visible_paths
from .files import MAX_VALUES, detect_compression, read_text, validate_size_limit
from .skip_log import SkipLog

_FILE_NAME = re.compile(
    r"(.*?)(train|t10k|test)[-_](images|labels)[-_.]idx[13][-_]ubyte(\.gz)?", re.IGNORECASE
)
_UINT8_MAGIC = 0x800  # a file's magic number is this plus its array's rank


def find_files(directory: Path) -> dict[tuple[str, str, str], Path]:
    """Return the IDX files in `directory`, by (prefix, "train" or "test", "images" or "labels").

    An uncompressed file takes precedence over its .gz copy.
    """
    files = {}
    for path in reversed(filter_visible_paths(directory.iterdir())):
        match = _FILE_NAME.fullmatch(path.name)
        if match and path.is_file():
            files[match[1], match[2].lower().replace("t10k", "test"), match[3].lower()] = path
    return files


def read_splits(
    directory: Path, only_test: bool = False
) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Read the IDX dataset in `directory`. With `only_test`, a test split is read alone.

    Returns:
        For "train", and "test" if present: uint8 images, [examples, height, width], and string
        labels, [examples].
    """
    files = find_files(directory)
    prefix, *other_prefixes = sorted({key[0] for key in files})
    if other_prefixes:
        raise UserError(
            f"{directory} contains two datasets, {prefix}* and {other_prefixes[0]}*. Move each to "
            "its own directory.",
            code="multiple_datasets",
            path=directory,
        )
    mapping_file = directory / f"{prefix}mapping.txt"
    label_names = _read_label_names(mapping_file)

    def read_split(split: str) -> tuple[np.ndarray, np.ndarray]:
        for content in ("images", "labels"):
            if (prefix, split, content) not in files:
                raise UserError(
                    f"{directory} has no IDX file of {split} {content}.",
                    code="missing_idx_file",
                    path=directory,
                )
        images = _read_array(files[prefix, split, "images"], rank=3)
        label_ids = _read_array(files[prefix, split, "labels"], rank=1)
        if len(images) != len(label_ids):
            raise UserError(
                f"{directory} has {len(images):,} {split} images, but {len(label_ids):,} labels.",
                code="label_count_mismatch",
                path=directory,
            )
        if prefix.lower().startswith("emnist"):  # EMNIST stores images in column-major order
            images = images.transpose(0, 2, 1)
        return images, label_names[label_ids]

    split_names = {"train", *(key[1] for key in files)}
    if only_test and "test" in split_names:
        split_names = {"test"}
    splits = {split: read_split(split) for split in sorted(split_names)}
    _log_skipped_files(directory, mapping_file)
    return splits


def _read_label_names(mapping_file: Path) -> np.ndarray:
    """Return a name for each byte value: its character in EMNIST's mapping, or else its number."""
    names = np.arange(256).astype("U3")
    if mapping_file.is_file():
        text = read_text(mapping_file).text
        for label_id, code_point in re.findall(r"(?m)^(\d\d?) (\d{2,4})\b", text):
            names[int(label_id)] = chr(int(code_point))
    return names


def _read_array(path: Path, rank: int) -> np.ndarray:
    invalid_file_error = UserError(
        f"{path} is truncated, or is not an IDX file of unsigned bytes. Download it again.",
        code="invalid_idx_file",
        path=path,
    )
    try:
        with gzip.open(path) if detect_compression(path) == "gzip" else path.open("rb") as file:
            magic, *shape = np.frombuffer(file.read(4 + 4 * rank), ">u4").tolist()
            if magic != _UINT8_MAGIC + rank or len(shape) != rank or not all(shape):
                raise invalid_file_error
            size = int(np.prod(shape, dtype=float))
            validate_size_limit(path, size, MAX_VALUES, "values")
            # Reading one byte too many makes the reshape fail if the file has trailing data.
            return np.frombuffer(file.read(size + 1), np.uint8).reshape(shape)
    except (OSError, EOFError, ValueError, zlib.error):
        raise invalid_file_error from None


def _log_skipped_files(directory: Path, mapping_file: Path) -> None:
    skip_log = SkipLog(directory, "file")
    for path in filter_visible_paths(directory.iterdir()):
        # A .gz file counts as used even if its uncompressed copy was read instead.
        if path == mapping_file or _FILE_NAME.fullmatch(path.name):
            skip_log.used_count += 1
        else:
            skip_log.skip("as not an IDX file", path.name)
    skip_log.log_summary()
