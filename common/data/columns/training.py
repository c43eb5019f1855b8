"""From a labelled table to encoded training and test splits, and the fitted TableSpec."""

from __future__ import annotations

import re
from collections import defaultdict
from pathlib import Path
from typing import Collection, Sequence

import numpy as np
import pandas as pd

from ...errors import UserError, log_info
from ...parsers import cells
from ...parsers.column_lookup import DEFAULT_TARGET, resolve_target
from ...parsers.datetimes.units import is_monotonic
from ...parsers.names import format_list
from ...parsers.read_options import ReadOptions
from ...parsers.tables import Table, read_table
from .. import scaling
from ..splits import TEST_FRACTION, Labelled, hold_out, warn_on_overlap
from .column import Column, describe_invalid_cells, parse_column, validate_cells
from .decimals import detect_decimal_separator
from .inference import infer_column
from .selection import FREE_TEXT, InputColumn, select_input_columns
from .spec import TableSpec, create_table_spec

_MIN_ROWS = 5
_UNLABELLED = "for having no {}"  # a reason for SkipLog
_INVALID_INPUT_REMEDY = "Correct the cell, or pass --categorical {0!r} or --ignore {0!r}."
_INVALID_TARGET_REMEDY = "Correct the cell. To predict classes, use tutorial 08."


def read_labelled_table(
    path: Path,
    target: str | None,
    text_columns: Sequence[str],
    read_options: ReadOptions,
    keeps_all_labels: bool = False,
) -> Table:
    """Read a table, and skip the rows whose target is missing.

    `target` is the value of --target. With `keeps_all_labels`, only an empty target is missing.
    The other parameters are as in `read_table`.
    """
    table = read_table(path, [target or DEFAULT_TARGET], text_columns, read_options)
    target = resolve_target(path, table.names, target)
    missing_values = {""} if keeps_all_labels else _infer_missing_targets(table, target)
    skip_unlabelled_rows(table, target, missing_values)
    _validate_row_count(table)
    return table


def _infer_missing_targets(table: Table, target: str) -> Collection[str]:
    """Among two-letter codes such as EU and AS, NA is another code."""
    index = table.get_column_index(target)
    if table.get_float_values(index) is None:
        texts = table.factorize(index)[0]
        if "NA" in texts and all(re.fullmatch("([A-Z]{2})?", text) for text in texts):
            return {""}
    return cells.MISSING


def skip_unlabelled_rows(table: Table, target: str, missing_values: Collection[str]) -> None:
    """Skip the rows whose cell in column `target` is one of `missing_values`, in lower case."""
    index = table.get_column_index(target)
    is_missing = table.is_missing(index, lambda text: text.lower() in missing_values)
    table.skip_rows(is_missing, _UNLABELLED.format(target))


def _validate_row_count(table: Table) -> None:
    if len(table.rows) < _MIN_ROWS:
        raise UserError(
            f"{table.path} has {len(table.rows)} rows with a target; the minimum is {_MIN_ROWS}.",
            code="too_few_rows",
            path=table.path,
        )


def encode_and_split(
    table: Table,
    target: str,
    read_options: ReadOptions,
    ignore: Sequence[str],
    categorical: Sequence[str],
    labels: np.ndarray | None = None,
    holds_out_test: bool = True,
) -> tuple[Labelled, Labelled, TableSpec]:
    """Select and encode the input columns, hold out a test split, and standardize both splits.

    Args:
        table: The result of `read_labelled_table`.
        target: The name of the target column.
        read_options: The user's overrides.
        ignore: The column names of --ignore.
        categorical: The column names of --categorical.
        labels: Each row's class, [rows], for a stratified split. If None, the target is numeric.
        holds_out_test: If False, every row is for training, and the test split is empty.

    Returns:
        The training split, the test split and the spec. Each x is float64 [split rows, inputs].
        The categories and the scaler come from the training split alone.
    """
    target_index = table.get_column_index(target)
    categorical_indices = set(map(table.get_column_index, categorical))
    excluded_indices = {target_index, *map(table.get_column_index, ignore)}
    candidates = {
        index: infer_column(table, index, read_options, index in categorical_indices)
        for index in range(len(table.names))
        if index not in excluded_indices
    }
    numeric_indices = [index for index, column in candidates.items() if column.is_numeric]
    if labels is None:
        numeric_indices.append(target_index)
    decimal = detect_decimal_separator(table, numeric_indices, read_options.decimal)
    read_options = read_options._replace(decimal=decimal or "point")
    y = parse_targets(table, table.names[target_index], read_options) if labels is None else labels
    _validate_row_count(table)
    table.log_summary()

    inputs = _select_inputs(table, candidates, categorical_indices, read_options)
    if holds_out_test:
        train_rows, test_rows = _split_rows(inputs, labels)
    else:
        train_rows, test_rows = np.arange(len(y)), np.arange(0)
    for column, parsed in inputs:
        if column.categories:
            training_codes = np.unique(parsed.values[train_rows])
            column.categories = [column.categories[int(code)] for code in training_codes]
    _log_column_types(inputs)
    spec = create_table_spec(table, target, [column for column, _ in inputs], decimal)
    del inputs  # lowers the peak memory of encoding

    x, invalid_cells = spec.encode(table, read_options)
    validate_cells(table, invalid_cells, _INVALID_INPUT_REMEDY)
    train_x, test_x = x[train_rows], x[test_rows]
    del x
    spec.column_offset, spec.column_scale = scaling.fit_scaler(train_x)
    return (
        Labelled(spec.apply_scaler(train_x), y[train_rows]),
        Labelled(spec.apply_scaler(test_x), y[test_rows]),
        spec,
    )


def parse_targets(table: Table, target: str, read_options: ReadOptions) -> np.ndarray:
    """Skip the rows whose numeric `target` is missing, and return the others' values, [rows]."""
    column = Column(target)
    parsed = parse_column(table, column, read_options)
    invalid_cells = describe_invalid_cells(table, column, parsed.is_invalid, read_options.decimal)
    validate_cells(table, invalid_cells, _INVALID_TARGET_REMEDY)
    table.skip_rows(parsed.is_missing, _UNLABELLED.format(target))
    return parsed.values[~parsed.is_missing]


def _select_inputs(
    table: Table,
    candidates: dict[int, Column],
    categorical_indices: set[int],
    read_options: ReadOptions,
) -> list[InputColumn]:
    """Return the useful `candidates`, of which there must be one, and log the others."""
    inputs, messages = select_input_columns(
        table, candidates, read_options, categorical_indices, inferred_columns=candidates
    )
    for message in messages:
        hint = " To classify sentences, use tutorial 13." if FREE_TEXT in message else ""
        log_info(message + hint)
    if not inputs:
        raise UserError(
            f"{table.path} has no usable input column. To classify sentences, use tutorial 13.",
            code="no_input_columns",
            path=table.path,
        )
    return inputs


def _split_rows(
    inputs: list[InputColumn], labels: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the training and the test row indices. Rows with equal inputs stay in one split."""
    frame = pd.DataFrame({index: parsed.values for index, (_, parsed) in enumerate(inputs)})
    row_hashes = pd.util.hash_pandas_object(frame, index=False).to_numpy()
    times = next((parsed.values for column, parsed in inputs if column.dates), None)
    if times is not None and is_monotonic(times[~np.isnan(times)]):
        log_info(
            "The rows are in chronological order, so the latest are the test split. "
            "To forecast, use tutorial 12."
        )
        order = np.argsort(times, kind="stable")
        split = hold_out(row_hashes[order], TEST_FRACTION, from_end=True)
        train_rows, test_rows = (order[rows] for rows in split)
    else:
        train_rows, test_rows = hold_out(row_hashes, TEST_FRACTION, labels)
    warn_on_overlap(row_hashes[train_rows], row_hashes[test_rows], "rows")
    return train_rows, test_rows


def _log_column_types(inputs: list[InputColumn]) -> None:
    """Log the categorical columns, the date columns and those with missing values."""
    entries_by_heading = defaultdict(list)
    for column, parsed in inputs:
        if column.categories:
            entry = f"{column.name} ({len(column.categories)})"
            entries_by_heading["Read as categories"].append(entry)
        if column.dates:
            pattern = f" ({column.time_format})" if column.time_format else ""
            entries_by_heading["Read as dates, in days"].append(column.name + pattern)
        missing_count = parsed.is_missing.sum()
        if missing_count:
            entry = f"{column.name} ({missing_count:,})"
            entries_by_heading["Missing values imputed with the training mean"].append(entry)
    for heading, entries in entries_by_heading.items():
        log_info(f"{heading}: {format_list(entries)}.")
