"""Tables as a classifier's examples: each row is features, the pixels of an image, or a series."""

from __future__ import annotations

import math
import re
from collections import Counter
from pathlib import Path

import numpy as np

from ...data import columns
from ...data.columns import Column, TableSpec
from ...data.splits import Labelled, hash_rows, warn_on_overlap
from ...errors import UserError, log_info
from ...options import TableOptions, TargetOptions
from ...parsers.column_lookup import DEFAULT_TARGET
from ...parsers.directories import find_split_tables
from ...parsers.names import format_list, normalize_name
from ...parsers.read_options import ReadOptions
from ...parsers.tables import Table
from ..classes import get_class_labels
from ..table_spec import filter_labelled_tables, get_labels, log_imputed_rows, read_labelled_rows
from .spec import MIN_IMAGE_SIDE, ClassifierSpec, downcast_to_uint8

_PIXEL_COLUMN_NAME = re.compile(r"(?i)(pixel|pix|px)[\d_ .-]+|\d+x\d+")
_MIN_SERIES_STEPS = 3


def read_table_splits(
    path: Path, options: TargetOptions, needs_validation: bool
) -> tuple[dict[str, Labelled], ClassifierSpec]:
    """Return the splits of the table or directory `path`, with string labels, and a partial spec.

    Unless `options` are TableOptions, each row must be an image or a series. A validation table
    is read only if `needs_validation`.
    """
    allows_features = isinstance(options, TableOptions)
    options = TableOptions(**options.to_dict())
    target = options.target or DEFAULT_TARGET
    read_options = ReadOptions.from_mapping(options.to_dict())
    split_names = ("train", "valid", "test") if needs_validation else ("train", "test")
    paths = find_split_tables(path, split_names)
    is_target_categorical = normalize_name(target) in map(normalize_name, options.categorical)
    table = columns.read_labelled_table(
        paths.pop("train"),
        options.target,
        [target, *options.categorical],
        read_options,
        keeps_all_labels=is_target_categorical or options.missing == ["none"],
    )
    paths = filter_labelled_tables(paths, table, target, read_options)
    y = get_labels(table, target)

    selects_inputs = options.ignore or len(options.categorical) > is_target_categorical
    image_table = None if selects_inputs else _parse_image_table(table, target, read_options)
    if image_table or not allows_features:
        x, table_spec = image_table or _parse_series_table(table, target, read_options)
        table.log_summary()
        splits, reads = {"train": Labelled(x, y)}, "images" if image_table else "series"
    else:
        if "test" not in paths:  # reject a continuous target before anything is logged
            get_class_labels(path, y)
        train, test, table_spec = columns.encode_and_split(
            table, target, read_options, options.ignore, options.categorical, y, "test" not in paths
        )
        splits, reads = {"train": train, "test": test}, "table"

    spec = ClassifierSpec(reads, shape=list(splits["train"].x.shape[1:]), table=table_spec)
    for split, split_path in paths.items():
        x, split_y = read_labelled_rows(table_spec, split_path, read_options, np.unique(y).tolist())
        splits[split] = Labelled(spec.convert_rows(x), split_y)
    if reads == "table" and "test" in paths:
        warn_on_overlap(hash_rows(splits["train"].x), hash_rows(splits["test"].x), "rows")
    return splits, spec


def _parse_series_table(
    table: Table, target: str, read_options: ReadOptions
) -> tuple[np.ndarray, TableSpec]:
    """Return the series, [rows, steps], with NaN for a missing value, as in the UCR archive.

    The steps are the columns whose names differ only in their numbers, such as t1, t2 and t3.
    """
    target_index = table.get_column_index(target)
    patterns = {
        index: re.sub(r"-?\d+(\.\d+)?", "0", name)
        for index, name in enumerate(table.names)
        if index != target_index
    }
    step_pattern = max(Counter(patterns.values()).items(), key=lambda item: item[1], default=[""])[
        0
    ]
    step_indices = [index for index, pattern in patterns.items() if pattern == step_pattern]
    other_names = [table.names[index] for index in patterns if patterns[index] != step_pattern]
    unsupported_table_error = UserError(
        f"the rows of {table.path} are neither square images nor series in numbered columns. Use "
        "tutorial 07 or 08 for other tables, 12 to forecast, and 13 for a table of texts.",
        code="unsupported_table",
        path=table.path,
    )
    if len(step_indices) < max(_MIN_SERIES_STEPS, 2 * len(other_names)):
        raise unsupported_table_error

    decimal = columns.detect_decimal_separator(table, step_indices, read_options.decimal)
    steps = [Column(table.names[index]) for index in step_indices]
    spec = columns.create_table_spec(table, target, steps, decimal)
    x, invalid_cells = spec.encode(table, read_options)
    if len(invalid_cells) > len(x) / 2:  # a column contains text
        raise unsupported_table_error
    columns.validate_cells(table, invalid_cells, "Correct the cell.")
    if other_names:
        log_info(f"Excluded columns that are not steps of the series: {format_list(other_names)}.")
    log_imputed_rows(table, x)
    return x, spec


def _parse_image_table(
    table: Table, target: str, read_options: ReadOptions
) -> tuple[np.ndarray, TableSpec] | None:
    """Return uint8 images, [rows, side, side], if each row is one, as in Kaggle's MNIST."""
    target_index = table.get_column_index(target)
    names = [name for index, name in enumerate(table.names) if index != target_index]
    side = round(math.sqrt(len(names)))
    if side < MIN_IMAGE_SIDE or side * side != len(names):
        return None
    spec = columns.create_table_spec(table, target, [Column(name) for name in names], "point")
    values, _ = spec.encode(table, read_options._replace(decimal="point"))
    pixels = downcast_to_uint8(values)
    if pixels.dtype != np.uint8 or pixels.max() <= 1:
        return None
    images = pixels.reshape(-1, side, side)
    if not all(map(_PIXEL_COLUMN_NAME.fullmatch, names)) and not _has_spatial_correlation(images):
        return None
    return images, spec


def _has_spatial_correlation(images: np.ndarray) -> bool:
    """Return whether adjacent pixels differ less than distant ones, unlike a survey's answers."""
    sample = images[:: len(images) // 200 + 1].astype(float)
    horizontal_difference = np.abs(np.diff(sample, axis=2)).mean()
    vertical_difference = np.abs(np.diff(sample, axis=1)).mean()
    distant_difference = np.abs(sample - np.roll(sample, images.shape[1] // 2, axis=2)).mean()
    return bool(max(horizontal_difference, vertical_difference) < 0.9 * distant_difference)
