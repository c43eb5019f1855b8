"""NumPy .npz archives of examples. Their contents are never unpickled."""

from __future__ import annotations

import zipfile
import zlib
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator, Sequence

import numpy as np

from ..errors import UserError, log_info
from .directories import select_scored_split
from .files import MAX_VALUES, validate_size_limit
from .names import format_list

# The names of each split's inputs ({} is x) and labels ({} is y), in order of precedence. Beside
# x_train, x is usually the whole dataset, including the test examples.
_NAME_FORMATS = {
    "train": ["{}_train", "train_{}", "{}"],
    "valid": ["{}_valid", "{}_val", "valid_{}", "val_{}"],
    "test": ["{}_test", "test_{}"],
}


def read_splits(path: Path) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Read the arrays x and y in `path`, or their variants such as x_train and test_x.

    Returns:
        For "train", and "valid" and "test" if present: the inputs, [examples, features] or
        [examples, steps, features], and string labels, [examples].
    """
    names_by_split = {"train": ["x", "y"], **_find_split_names(path)}
    arrays = iter(_load_arrays(path, [name for pair in names_by_split.values() for name in pair]))
    return {split: _parse_examples(path, next(arrays), next(arrays)) for split in names_by_split}


def read_scored_split(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Read only the split that birnn score uses, as in `read_splits`."""
    names = select_scored_split(path, _find_split_names(path) or {"train": ["x", "y"]})
    return _parse_examples(path, *_load_arrays(path, names))


def read_inputs(path: Path, shape: list[int]) -> np.ndarray:
    """Read the array x in `path`, or else the test inputs, as [examples, *shape].

    The array may also be a single example, or have flattened examples.
    """
    names = _list_names(path)
    name = next((name for name in ("x", "x_test", "test_x") if name in names), "x")
    [x] = _load_arrays(path, [name])
    return reshape_examples(
        path, _parse_inputs(path, x[None] if list(x.shape) == shape else x), shape
    )


def reshape_examples(path: Path, x: np.ndarray, shape: list[int]) -> np.ndarray:
    """Return `x`, the examples in `path`, as [examples, *shape]. They may be flattened."""
    if list(x.shape[1:]) not in (shape, [np.prod(shape)]):
        raise UserError(
            f"{path}: the examples have shape {x.shape[1:]}, but the model expects {tuple(shape)}.",
            code="shape_mismatch",
            path=path,
        )
    return x.reshape(-1, *shape)


@contextmanager
def _open_archive(path: Path) -> Iterator[np.lib.npyio.NpzFile]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            assert archive.zip
            uncompressed_size = sum(member.file_size for member in archive.zip.infolist())
            validate_size_limit(path, uncompressed_size, 4 * MAX_VALUES, "bytes of arrays")
            yield archive
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError):
        raise UserError(
            f"{path} is corrupt or contains Python objects. Save plain arrays with numpy.savez.",
            code="invalid_npz_file",
            path=path,
        ) from None


def _list_names(path: Path) -> list[str]:
    """Return the names of the arrays in `path`, in lower case."""
    with _open_archive(path) as archive:
        return [name.lower() for name in archive.files]


def _find_split_names(path: Path) -> dict[str, list[str]]:
    """Return the names of the inputs and the labels of each split whose inputs are in `path`."""
    names = _list_names(path)
    return {
        split: [name_format.format("x"), name_format.format("y")]
        for split, name_formats in _NAME_FORMATS.items()
        for name_format in reversed(name_formats)
        if name_format.format("x") in names
    }


def _load_arrays(path: Path, names: Sequence[str]) -> list[np.ndarray]:
    """Load the arrays `names`, ignoring case, and log the others, which are not read."""
    with _open_archive(path) as archive:
        keys_by_name = {key.lower(): key for key in archive.files}
        for name in names:
            if name not in keys_by_name:
                raise UserError(
                    f"{path} has no array named {name}; it has "
                    f"{format_list(archive.files) or 'none'}.",
                    code="array_not_found",
                    path=path,
                )
        keys = [keys_by_name[name] for name in names]
        unused_keys = [key for key in archive.files if key not in keys]
        if unused_keys:
            log_info(
                f"Used {format_list(keys)} of {path}. Unused arrays: {format_list(unused_keys)}."
            )
        return [np.asarray(archive[key]) for key in keys]


def _parse_examples(path: Path, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    x = _parse_inputs(path, x)
    _validate_finite(path, x)
    return x, _parse_labels(path, y, len(x))


def _parse_inputs(path: Path, x: np.ndarray) -> np.ndarray:
    """Validate the type and rank of `x`, after dropping an image's single channel axis."""
    if x.ndim == 4 and x.shape[-1] == 1:
        x = x[..., 0]
    if x.dtype.kind not in "biuf" or x.ndim not in (2, 3) or not x.size:
        raise UserError(
            f"{path}: x must be numeric, of shape [examples, steps, features] or "
            f"[examples, features], not {x.dtype} of shape {x.shape}.",
            code="invalid_array",
            path=path,
        )
    return x


def _validate_finite(path: Path, x: np.ndarray) -> None:
    is_finite = np.isfinite(x).reshape(len(x), -1).all(axis=1)
    if not is_finite.all():
        raise UserError(
            f"{path}: x[{is_finite.argmin()}] contains NaN or infinity. Impute the values, or "
            "drop the example.",
            code="non_finite_values",
            path=path,
        )


def _parse_labels(path: Path, y: np.ndarray, example_count: int) -> np.ndarray:
    """Convert `y`, a vector, a single column or one-hot rows, to strings, [example_count]."""
    if y.ndim == 2 and y.shape[1] == 1:
        y = y[:, 0]
    elif y.ndim == 2 and np.isin(y, (0, 1)).all() and (y.sum(axis=1) == 1).all():
        y = y.argmax(axis=1)
    if y.shape != (example_count,):
        raise UserError(
            f"{path}: y has shape {y.shape}, but must have one label for each of the "
            f"{example_count} examples.",
            code="label_count_mismatch",
            path=path,
        )
    if y.dtype.kind == "f":
        if not (np.isfinite(y) & (y == np.round(y))).all():
            raise UserError(
                f"{path}: y contains fractions or NaN, but must contain class labels.",
                code="labels_not_categorical",
                path=path,
            )
        y = y.astype(np.int64)
    if y.dtype.kind == "S":
        y = np.char.decode(y, "utf-8", "replace")
    return y.astype(str)
