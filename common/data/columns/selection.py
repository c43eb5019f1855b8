"""Selecting the columns of a table that are useful as model inputs."""

from __future__ import annotations

import re
from collections import defaultdict
from typing import Collection, Iterable, Mapping, NamedTuple

import numpy as np
import pandas as pd

from ...parsers.files import validate_size_limit
from ...parsers.names import format_list
from ...parsers.read_options import ReadOptions
from ...parsers.tables import Table
from .column import (
    MAX_CATEGORIES,
    Column,
    ParsedColumn,
    describe_invalid_cells,
    parse_column,
    validate_cells,
)
from .inference import get_category_limit, infer_column, is_date_column

_ID_COLUMN_NAME = re.compile(
    r"(?i:(.*[ _-])?(id|index|idx|key|no\.?|nr\.?|row)|#|\(column \d+\)|unnamed.*|\d+)"
    r"|.*([a-z]I[dD]|编号|序号)"
)
FREE_TEXT = "ids, names or free text"  # an exclusion reason
_INVALID_DATE_REMEDY = (
    "Correct the cell, or pass --time-format PATTERN, --categorical {0!r} or --ignore {0!r}."
)


class InputColumn(NamedTuple):
    column: Column
    parsed: ParsedColumn


class InputSelection(NamedTuple):
    inputs: list[InputColumn]  # in the order of `column_indices`
    exclusion_messages: list[str]  # for stderr: one per reason, with the excluded columns' names


def select_input_columns(
    table: Table,
    column_indices: Iterable[int],
    read_options: ReadOptions,
    categorical_indices: Collection[int],
    *,
    inferred_columns: Mapping[int, Column] | None = None,
    exclude_dates: bool = False,
    max_categories: int = MAX_CATEGORIES,
    ignore_invalid_cells: bool = False,
) -> InputSelection:
    """Parse the candidate columns, and exclude constants, row numbers, ids and free text.

    Args:
        table: The training table.
        column_indices: The candidates: neither the target nor a column of --ignore.
        read_options: With the decimal separator already resolved.
        categorical_indices: The columns of --categorical, which are never excluded.
        inferred_columns: Results of `infer_column` that the caller already has, by index.
        exclude_dates: Whether to exclude date columns, without parsing them.
        max_categories: A column with more categories is excluded.
        ignore_invalid_cells: Whether a numeric column is judged by its valid cells alone.
            Otherwise one with both valid and invalid cells is selected, for the caller to report.

    Raises:
        UserError: A date is invalid, or a column of --categorical exceeds MAX_CATEGORIES.
    """
    inputs = []
    excluded_names = defaultdict(list)
    for index in column_indices:
        is_categorical = index in categorical_indices
        if exclude_dates and not is_categorical and is_date_column(table, index, read_options):
            excluded_names["other times"].append(table.names[index])
            continue
        column = (inferred_columns or {}).get(index) or infer_column(
            table, index, read_options, is_categorical
        )
        parsed = parse_column(table, column, read_options)
        if column.dates:
            invalid_cells = describe_invalid_cells(table, column, parsed.is_invalid, None)
            validate_cells(table, invalid_cells, _INVALID_DATE_REMEDY)
        category_count = len(column.categories or [])
        is_partly_invalid = parsed.is_invalid.any() and not np.isnan(parsed.values).all()
        reason = ""
        if not is_categorical and (ignore_invalid_cells or not is_partly_invalid):
            reason = _get_exclusion_reason(column, parsed.values)
            if not reason and category_count > max_categories:
                reason = f"over {max_categories} categories"
        if reason:
            excluded_names[reason].append(column.name)
            continue
        validate_size_limit(f"column {column.name!r}", category_count, MAX_CATEGORIES, "categories")
        inputs.append(InputColumn(column, parsed))
    messages = [
        f"Excluded for containing {reason}: {format_list(names)}."
        for reason, names in excluded_names.items()
    ]
    return InputSelection(inputs, messages)


def _get_exclusion_reason(column: Column, values: np.ndarray) -> str:
    """Return what makes `values`, [rows], useless as an input, or "" if they are useful."""
    present = values[~np.isnan(values)]
    if not len(present) or present.min() == present.max():
        return "one value"
    if column.categories:
        return FREE_TEXT if len(column.categories) > get_category_limit(len(values)) else ""
    if column.dates or not _ID_COLUMN_NAME.fullmatch(column.name) or (present % 1).any():
        return ""
    if column.name.isdecimal():  # without a header, only consecutive integers are conclusive
        return "row numbers" if (np.diff(present) == 1).all() else ""
    return "row numbers" if pd.Series(present).is_unique else ""
