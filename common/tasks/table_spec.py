"""TableSpec helpers for the tasks that read tables: loading it, and reading further tables."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Sequence

import numpy as np

from ..data import columns
from ..data.columns import Column, TableSpec
from ..data.splits import Labelled
from ..errors import UserError, log_count, log_info
from ..parsers.cells import MISSING
from ..parsers.column_lookup import find_column_indices
from ..parsers.files import validate_path_exists
from ..parsers.read_options import ReadOptions
from ..parsers.tables import Table, read_table
from .base import InputBatch, build_dataclass


def parse_table_spec(spec_json: dict[str, Any]) -> TableSpec:
    """Build a TableSpec from its keys in `spec_json`, the content of model.json."""
    input_columns = [Column(**column_json) for column_json in spec_json["columns"]]
    return build_dataclass(TableSpec, spec_json, columns=input_columns)


def load_table_inputs(spec: TableSpec, path: str, read_options: ReadOptions) -> InputBatch:
    """Read the table `path` as one input per row, named PATH:ROW with ROW counted from 1.

    The values are unscaled, [rows, inputs], with NaN where one is missing. A table that cannot be
    read becomes a single input with an error.
    """
    id_names = read_options.id or []
    try:
        table = spec.read_table(validate_path_exists(path), read_options, id_names)
        id_columns = [table.get_texts(table.get_column_index(name)) for name in id_names]
        x, invalid_cells = spec.encode(table, read_options)
    except UserError as error:
        return InputBatch.from_error(path, error)
    x[list(invalid_cells)] = 0
    table.log_summary()
    log_imputed_rows(table, x)
    normalized_path = str(Path(path))
    names = [f"{normalized_path}:{row}" for row in range(1, len(x) + 1)]
    errors = {row: cell.message for row, cell in invalid_cells.items()}
    return InputBatch(names, x, errors, id_columns)


def read_labelled_rows(
    spec: TableSpec, path: Path, read_options: ReadOptions, labels: Sequence[str] | None = None
) -> Labelled:
    """Read a held-out table, for training or for birnn score.

    Args:
        spec: The decisions from the training table.
        path: A table with the training table's columns, including the target.
        read_options: The user's overrides.
        labels: The known classes, which may include NA. If None, the target is numeric.

    Returns:
        The inputs as in `load_table_inputs`, and the targets: numbers or label strings.
    """
    table = spec.read_table(path, read_options, [spec.target])
    columns.skip_unlabelled_rows(table, spec.target, MISSING - set(map(str.lower, labels or ())))
    if labels is None:
        numeric_names = [
            spec.target,
            *(column.name for column in spec.columns if column.is_numeric),
        ]
        numeric_indices = list(map(table.get_column_index, numeric_names))
        decimal = columns.detect_decimal_separator(
            table, numeric_indices, read_options.decimal, spec.decimal
        )
        read_options = read_options._replace(decimal=decimal)
        y = columns.parse_targets(table, spec.target, read_options)
    else:
        y = get_labels(table, spec.target)
    if not len(y):
        raise UserError(f"{path} has no row with a {spec.target}.", code="too_few_rows", path=path)
    x, invalid_cells = spec.encode(table, read_options)
    columns.validate_cells(table, invalid_cells, "Correct the cell.")
    table.log_summary()
    log_imputed_rows(table, x)
    return Labelled(x, y)


def get_labels(table: Table, target: str) -> np.ndarray:
    """Return the text of column `target` in each row, [rows]."""
    texts, codes = table.factorize(table.get_column_index(target))
    return np.array(texts, str)[codes]


def filter_labelled_tables(
    paths: dict[str, Path], train_table: Table, target: str, read_options: ReadOptions
) -> dict[str, Path]:
    """Return the held-out `paths`, by split, except those without targets, as in a competition."""
    target = train_table.names[train_table.get_column_index(target)]
    labelled_paths = {}
    for split, path in paths.items():
        table = read_table(
            path,
            train_table.names,
            read_options=read_options._replace(missing=None),
            has_header=train_table.has_header,
        )
        indices = find_column_indices(table.names, target)
        lacks_column = not table.has_header and len(table.names) == len(train_table.names) - 1
        if not indices or lacks_column or table.is_empty(indices[0]).all():
            log_info(f"{path} has no values of {target!r}, so it is not the {split} split.")
        else:
            labelled_paths[split] = path
    return labelled_paths


def log_imputed_rows(table: Table, x: np.ndarray) -> None:
    """Log how many rows of `x`, the unscaled inputs of `table`, contain NaN."""
    log_count(
        f"Rows of {table.path} with a missing value or an unknown category, imputed with the mean",
        np.isnan(x).any(axis=1).sum(),
    )
