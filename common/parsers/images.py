"""Image files as grayscale arrays: a single file, or a directory for each class."""

from __future__ import annotations

import warnings
from collections import Counter
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Iterator, NamedTuple

import numpy as np
from PIL import Image

from ..errors import UserError
from .directories import filter_visible_paths, group_paths_by_split
from .files import MAX_VALUES, validate_size_limit
from .skip_log import SkipLog

# Pillow tries no other format: it would pass PostScript to Ghostscript, whatever the file's suffix.
_FORMATS = ("PNG", "JPEG", "JPEG2000", "BMP", "GIF", "TIFF", "WEBP", "PPM", "TGA")
_MAX_DATASET_SIDE = 64  # larger training images are downscaled
_MAX_DECODED_SIDE = 320  # enough resolution to extract a photo's foreground
_EXIF_ORIENTATION_TAG = 0x0112
_TRANSPOSE_BY_ORIENTATION = {2: 0, 3: 3, 4: 1, 5: 5, 6: 4, 7: 6, 8: 2}  # Image.Transpose values


class ImageDataset(NamedTuple):
    """The contents of a directory of class directories.

    Attributes:
        splits: By split: uint8 images, [examples, height, width], and string labels, [examples].
        file_shape: The [height, width] of the decoded files, if they all have the same.
        white_level: The value that maps to 255, if the images have more than 8 bits.
    """

    splits: dict[str, tuple[np.ndarray, np.ndarray]]
    file_shape: list[int] | None
    white_level: float | None


@lru_cache(maxsize=None)
def _get_image_suffixes() -> set[str]:
    return {suffix for suffix, name in Image.registered_extensions().items() if name in _FORMATS}


def has_image_suffix(path: Path) -> bool:
    return path.suffix.lower() in _get_image_suffixes()


def _iter_files(directory: Path) -> Iterator[Path]:
    for path in filter_visible_paths(directory.iterdir()):
        yield from _iter_files(path) if path.is_dir() else [path]


def has_several_image_directories(directory: Path) -> bool:
    """Return whether the images under `directory` are in more than one directory."""
    parents = (file.parent for file in _iter_files(directory) if has_image_suffix(file))
    first_parent = next(parents, None)
    return any(parent != first_parent for parent in parents)


def _list_images(directory: Path) -> list[Path]:
    return [file for file in _iter_files(directory) if has_image_suffix(file)]


def _log_skipped_files(directory: Path, used_files: set[Path]) -> None:
    skip_log = SkipLog(directory, "file")
    skip_log.used_count = len(used_files)
    for file in _iter_files(directory):
        if file not in used_files:
            is_image = has_image_suffix(file)
            reason = "as outside the class directories" if is_image else "as not a supported image"
            skip_log.skip(reason, file.relative_to(directory))
    skip_log.log_summary()


def expand_image_path(path: Path) -> list[Path]:
    """Return the images under the directory `path`, or `[path]` if it is a file or has none."""
    files = _list_images(path) if path.is_dir() else []
    if not files:
        return [path]
    _log_skipped_files(path, set(files))
    return files


@contextmanager
def _ignore_warnings() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def _decode_image(path: Path) -> np.ndarray:
    """Return upright, downscaled gray pixels: uint8, or float32 for more than 8 bits."""
    try:
        with _ignore_warnings(), Image.open(path, formats=_FORMATS) as source:
            source.draft("L", (_MAX_DECODED_SIDE, _MAX_DECODED_SIDE))
            source.load()  # this already applies a TIFF's orientation
            is_tiff = source.format == "TIFF"
            orientation = None if is_tiff else source.getexif().get(_EXIF_ORIENTATION_TAG)
            has_alpha = "A" in source.mode or "transparency" in source.info
            if source.mode.startswith(("I", "F")):  # convert() would clip these to 8 bits
                image, has_alpha = Image.fromarray(np.asarray(source, np.float32)), False
            else:
                image = source.convert("RGBA").convert("LA") if has_alpha else source.convert("L")
            if orientation in _TRANSPOSE_BY_ORIENTATION:
                image = image.transpose(Image.Transpose(_TRANSPOSE_BY_ORIENTATION[orientation]))
            image.thumbnail((_MAX_DECODED_SIDE, _MAX_DECODED_SIDE))
    except Exception:  # Pillow's decoders raise many exception types
        raise UserError(
            f"{path} is corrupt, over 178 megapixels or not an image. Save it as PNG or JPEG.",
            code="invalid_image",
            path=path,
        ) from None
    pixels = np.asarray(image)
    return _composite_alpha(pixels) if has_alpha else pixels


def _composite_alpha(pixels: np.ndarray) -> np.ndarray:
    """Blend [height, width, 2] pixels onto white, or onto black if they are sparse and light."""
    gray, opacity = pixels[..., 0], pixels[..., 1] / 255
    is_light_foreground = (gray * opacity).sum() > 127 * opacity.sum()
    background = 0 if is_light_foreground and opacity.mean() < 0.5 else 255
    return np.round(gray * opacity + background * (1 - opacity)).astype(np.uint8)


def read_grayscale(path: Path, white_level: float | None) -> np.ndarray:
    """Read the image at `path` as uint8 pixels, [height, width].

    In an image of more than 8 bits, `white_level` maps to 255. It defaults to the image's maximum.
    """
    pixels = _decode_image(path)
    if pixels.dtype == np.uint8:
        return pixels
    factor = 255 / max(white_level or pixels.max(), 1e-9)
    return np.clip(pixels * factor, 0, 255).astype(np.uint8)


def resize_image(pixels: np.ndarray, height: int, width: int) -> np.ndarray:
    """Resample the 2-D `pixels` to [height, width] with a Lanczos filter."""
    if pixels.shape == (height, width):
        return pixels
    return np.asarray(Image.fromarray(pixels).resize((width, height), Image.Resampling.LANCZOS))


def _list_image_directories(parent: Path) -> list[Path]:
    return [
        path
        for path in filter_visible_paths(parent.iterdir())
        if path.is_dir() and _list_images(path)
    ]


def _list_labeled_files(parent: Path) -> list[tuple[Path, str]]:
    """Return each image under `parent`, with the name of its class directory."""
    directories = _list_image_directories(parent)
    if len(directories) == 1 and len(_list_image_directories(directories[0])) > 1:
        return _list_labeled_files(directories[0])  # extracting an archive added a level
    files = [(file, path.name) for path in directories for file in _list_images(path)]
    if not files:
        raise UserError(
            f"{parent} contains no IDX files, tables or subdirectories of images.",
            code="no_data_files",
            path=parent,
        )
    return files


def _list_files_by_split(directory: Path) -> dict[str, list[tuple[Path, str]]]:
    # A class may be named "train" too, so only a directory with subdirectories can be a split.
    subdirectories = _list_image_directories(directory)
    candidates = [path for path in subdirectories if _list_image_directories(path)]
    if len(candidates) == len(subdirectories) == 1:
        return _list_files_by_split(candidates[0])  # extracting an archive added a level
    directories_by_split = group_paths_by_split(candidates)
    if not directories_by_split:
        return {"train": _list_labeled_files(directory)}
    return {
        split: [entry for path in paths for entry in _list_labeled_files(path)]
        for split, paths in directories_by_split.items()
    }


def find_labeled_files(directory: Path) -> dict[str, list[tuple[Path, str]]]:
    """Return each split's images, with their classes' names, and log the other files."""
    files_by_split = _list_files_by_split(directory)
    _log_skipped_files(directory, {file for files in files_by_split.values() for file, _ in files})
    return files_by_split


def read_directory(directory: Path) -> ImageDataset:
    """Read class directories that are directly in `directory`, or in its train, valid and test.

    Every image is resized to the most frequent shape in a sample of the training files.
    """
    from tqdm import tqdm

    files_by_split = find_labeled_files(directory)
    train_files = files_by_split["train"]
    sample = [_decode_image(file) for file, _ in train_files[:: len(train_files) // 100 + 1]]
    maxima = [float(pixels.max()) for pixels in sample if pixels.dtype != np.uint8]
    white_level = max(maxima, default=None)
    [(modal_shape, _)] = Counter(pixels.shape for pixels in sample).most_common(1)
    resize_factor = min(1, _MAX_DATASET_SIDE / max(modal_shape))
    height, width = (max(1, round(side * resize_factor)) for side in modal_shape)

    splits, file_shapes = {}, set()
    for split, files in files_by_split.items():
        validate_size_limit(directory, len(files) * height * width, MAX_VALUES, "pixels")
        images = np.empty([len(files), height, width], np.uint8)
        for index, (file, _) in enumerate(tqdm(files, unit="image", leave=False, disable=None)):
            pixels = read_grayscale(file, white_level)
            file_shapes.add(pixels.shape)
            images[index] = resize_image(pixels, height, width)
        splits[split] = images, np.array([label for _, label in files])
    return ImageDataset(splits, list(modal_shape) if len(file_shapes) == 1 else None, white_level)
