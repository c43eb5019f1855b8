"""Loading MNIST or the user's files as a classifier's training, validation and test splits."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Dict

import numpy as np

from ...data.image_preprocessing import ImagePreprocessor
from ...data.splits import (
    TEST_FRACTION,
    Labelled,
    create_missing_splits,
    hash_rows,
    hold_out,
    warn_on_overlap,
)
from ...datasets.download import fetch_dataset
from ...datasets.registry import MNIST
from ...errors import UserError, log_info
from ...options import TargetOptions
from ...parsers import idx, images, npz
from ...parsers.files import validate_path_exists, validate_size_limit
from ..classes import get_class_labels
from .dataset import Examples
from .formats import detect_data_format
from .spec import MIN_IMAGE_SIDE, ClassifierSpec

MAX_STEPS = 1_000
_SLOW_STEP_COUNT = 150
_VALIDATION_FRACTION = 1 / 12  # 5,000 of MNIST's 60,000, as in the post's loader
_TABLE_OPTIONS = (
    "target ignore categorical decimal dates time_format encoding sheet missing".split()
)

Splits = Dict[str, Labelled]  # "train", and optionally "valid" and "test"


def load(options: TargetOptions, sequences: bool = False, any_length: bool = False) -> Examples:
    """Load the dataset in --data, or MNIST.

    Args:
        options: The tutorial's options. Only TableOptions allow a table of features.
        sequences: Whether examples must be [steps, features], with a validation split.
        any_length: Whether to waive MAX_STEPS, for a model that merges steps.
    """
    path = validate_path_exists(options.data) if options.data else fetch_dataset(MNIST)
    splits, spec = _read_splits(path, options, needs_validation=sequences)
    if not spec.table:
        options.warn_unused(_TABLE_OPTIONS, "the data is not a table")
    spec.labels = _collect_labels(path, splits)
    spec.shape = _get_example_shape(path, splits)
    if sequences and len(spec.shape) == 1:
        spec.shape.append(1)  # one value per step
    if sequences and not any_length:
        _validate_step_count(path, spec.shape[0])
    for name, (x, y) in splits.items():
        splits[name] = Labelled(x.reshape(-1, *spec.shape), _encode_labels(y, spec.labels))
    if spec.reads == "images":
        _fit_image_preprocessing(spec, splits)

    if not options.data:
        validation_count = round(len(splits["train"].y) * _VALIDATION_FRACTION)
        validation = splits["train"].take(slice(0, validation_count))
        train = splits["train"].take(slice(validation_count, None))
        return Examples(train, validation, splits["test"], spec)

    data = _create_dataset(path, splits, spec, needs_validation=sequences)
    if spec.reads == "series":
        data.standardise()
    log_info(
        f"Read {len(data.train.y):,} training, {len(data.validation.y):,} validation and "
        f"{len(data.test.y):,} test examples of shape {tuple(spec.shape)}, as {spec.reads}, in "
        f"{len(spec.labels)} classes."
    )
    return data


def _read_splits(
    path: Path, options: TargetOptions, needs_validation: bool
) -> tuple[Splits, ClassifierSpec]:
    """Return the splits that `path` contains, with string labels, and an incomplete spec."""
    data_format = detect_data_format(path)
    if data_format == "idx":
        arrays, spec = idx.read_splits(path), ClassifierSpec("images")
    elif data_format == "images":
        arrays, file_shape, white_level = images.read_directory(path)
        preprocessor = ImagePreprocessor(file_shape=file_shape, white=white_level)
        spec = ClassifierSpec("images", image_preprocessor=preprocessor)
    elif data_format == "npz":
        arrays = npz.read_splits(path)
        train_inputs, _ = arrays["train"]
        spec = ClassifierSpec("images" if _is_image_array(train_inputs) else "series")
    else:
        from .tables import read_table_splits  # import the table modules only for a table

        return read_table_splits(path, options, needs_validation)
    return {name: Labelled(x, y) for name, (x, y) in arrays.items()}, spec


def _is_image_array(x: np.ndarray) -> bool:
    if x.dtype != np.uint8 or x.ndim != 3:
        return False
    return min(x.shape[1:]) >= MIN_IMAGE_SIDE and bool(x.max() > 1)


def _collect_labels(path: Path, splits: Splits) -> list[str]:
    labels = get_class_labels(path, np.concatenate([split.y for split in splits.values()]))
    if len({label.casefold() for label in labels}) < len(labels):
        log_info("Some labels differ only in letter case. They are treated as separate classes.")
    unseen_labels = set(labels) - set(splits["train"].y.tolist())
    if unseen_labels:
        log_info(f"Class {min(unseen_labels)} has no training example, so it cannot be learned.")
    return labels


def _encode_labels(y: np.ndarray, labels: list[str]) -> np.ndarray:
    """Return the index in `labels` of each string in `y`."""
    # `labels` is in natural order, with "2" before "10", but searchsorted compares strings.
    lexical_order = np.argsort(labels).astype(np.int64)
    return lexical_order[np.searchsorted(labels, y, sorter=lexical_order)]


def _get_example_shape(path: Path, splits: Splits) -> list[int]:
    shape = splits["train"].x.shape[1:]
    for name, (x, _) in splits.items():
        if x.shape[1:] != shape:
            raise UserError(
                f"{path}: the {name} examples have shape {x.shape[1:]}, but the training examples "
                f"have shape {shape}.",
                code="shape_mismatch",
                path=path,
            )
    return list(shape)


def _validate_step_count(path: Path, step_count: int) -> None:
    validate_size_limit(f"each example in {path}", step_count, MAX_STEPS, "steps")
    if step_count > _SLOW_STEP_COUNT:
        log_info(f"Unrolling {step_count:,} steps is slow. Tutorial 10 merges steps by default.")


def _fit_image_preprocessing(spec: ClassifierSpec, splits: Splits) -> None:
    spec.image_preprocessor = spec.image_preprocessor or ImagePreprocessor(file_shape=spec.shape)
    spec.image_preprocessor.fit(splits["train"].x, [split.x for split in splits.values()])
    max_pixel = int(splits["train"].x.max())
    spec.scale = 255 if max_pixel > 127 else max(max_pixel, 1)  # some datasets have only 17 levels


def _create_dataset(
    path: Path, splits: Splits, spec: ClassifierSpec, needs_validation: bool
) -> Examples:
    is_series = spec.reads == "series"
    divide = partial(_divide_examples, is_series=is_series)
    if is_series and "test" not in splits:
        log_info("The test split is the last examples, because adjacent examples may overlap.")
    splits = create_missing_splits(splits, {"test": TEST_FRACTION}, divide)
    if not len(splits["test"].y):
        raise UserError(
            f"{path} has only one example per class, which leaves none for the test split.",
            code="too_few_examples",
            path=path,
        )
    if spec.reads != "table":  # splitting a table has logged its overlap already
        warn_on_overlap(hash_rows(splits["train"].x), hash_rows(splits["test"].x), "examples")

    if needs_validation:
        splits = create_missing_splits(splits, {"valid": _VALIDATION_FRACTION}, divide)
        if not len(splits["valid"].y):
            raise UserError(
                f"{path} needs a class with at least three examples: one each for training, "
                "validation and testing.",
                code="too_few_examples",
                path=path,
            )
    else:  # shuffle, because tutorial 08 does not shuffle its first epoch
        order = np.random.RandomState(0).permutation(len(splits["train"].y))
        splits["train"] = splits["train"].take(order)
        splits.setdefault("valid", splits["train"].take(slice(0, 0)))
    return Examples(splits["train"], splits["valid"], splits["test"], spec)


def _divide_examples(
    examples: Labelled, fraction: float, is_series: bool
) -> tuple[Labelled, Labelled]:
    """Return the remaining and the held-out examples.

    Series are held out from the end, or from the end of each class if they are sorted by class.
    """
    keys = hash_rows(examples.x)
    if is_series:
        rows = hold_out(keys, fraction, from_end=True)
        kept, held_out = examples.take(rows.kept), examples.take(rows.held_out)
        if len(set(held_out.y)) > 1 and set(kept.y) == set(examples.y):
            return kept, held_out
    rows = hold_out(keys, fraction, examples.y, from_end=is_series)
    return examples.take(rows.kept), examples.take(rows.held_out)
