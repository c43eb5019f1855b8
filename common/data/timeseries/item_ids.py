"""Item ids: the names that assign a table's rows to its series."""

from __future__ import annotations

from typing import NamedTuple, Sequence

import numpy as np
import pandas as pd

from ...errors import UserError
from ...parsers.cells import is_number
from ...parsers.column_lookup import find_column_indices
from ...parsers.files import validate_size_limit
from ...parsers.names import format_list
from ...parsers.tables import Table

MAX_SERIES = 200_000


class ItemIds(NamedTuple):
    names: list[str]  # one per series, in order of first appearance
    codes: np.ndarray  # [rows], indices into `names`


def parse_item_ids(table: Table, id_columns: Sequence[str], allow_empty: bool = False) -> ItemIds:
    """Group the rows by `id_columns`. Without any, there is one series, whose id is "".

    With `allow_empty`, an empty cell is left out of the id, as the province of a small country is.
    """
    names = [""]
    codes = np.zeros(len(table.rows), np.int64)
    for column in id_columns:
        column_index = table.get_column_index(column)
        is_empty = table.is_empty(column_index)
        if is_empty.any() and not allow_empty:
            row = is_empty.argmax()
            raise table.create_row_error(
                row,
                f": the id column {column!r} is empty. Fill it in.",
                code="missing_series_id",
            )
        texts, text_codes = table.factorize(column_index)
        label_codes, labels = pd.factorize(np.array(texts, object))  # `texts` may have duplicates
        codes, pair_keys = pd.factorize(codes * len(labels) + label_codes[text_codes])
        names = [
            " / ".join(filter(None, [names[prefix], labels[label]]))
            for prefix, label in zip(*np.divmod(pair_keys, len(labels)))
        ]
        validate_size_limit(table.path, len(names), MAX_SERIES, "series")
    return ItemIds(names, codes)


def detect_id_columns(
    table: Table, column_indices: Sequence[int], timestamps: np.ndarray
) -> list[str]:
    """Return the name of the one column that makes duplicate timestamps unique, or no name.

    Args:
        table: The training table.
        column_indices: The candidate columns.
        timestamps: [rows].
    """
    time_codes, distinct_timestamps = pd.factorize(timestamps)
    row_count = len(timestamps)
    if len(distinct_timestamps) == row_count:
        return []
    # Columns that group the rows identically, such as a shop's name and number, count as one.
    index_by_grouping: dict[bytes, int] = {}
    for index in column_indices:
        if table.get_float_values(index) is not None:
            continue
        texts, codes = table.factorize(index)
        # Row numbers and measurements also make the timestamps unique, but rarely repeat.
        resembles_id = len(texts) <= 2 * np.bincount(time_codes).max() or (
            len(texts) <= row_count / 8 and _has_contiguous_groups(codes)
        )
        pair_keys = pd.Index(codes.astype(np.int64) * len(distinct_timestamps) + time_codes)
        if resembles_id and len(texts) <= row_count / 2 and pair_keys.is_unique:
            index_by_grouping.setdefault(codes.tobytes(), index)
    names = [table.names[index] for index in index_by_grouping.values()]
    if len(names) > 1:
        raise UserError(
            f"{table.path} has several possible id columns: {format_list(names)}. "
            "Pass --id COLUMN.",
            code="ambiguous_id_column",
            path=table.path,
            option="--id",
        )
    return names


def detect_key_columns(keys: Table, ignored_columns: Sequence[str]) -> list[str]:
    """Return the id columns of a wide table, given `keys`, its columns that are not steps.

    That is the first one with a distinct cell in each row, or else as many as that takes. A
    numeric column qualifies only as the first, since a later one may be a latitude or a total.
    """
    ignored = {index for name in ignored_columns for index in find_column_indices(keys.names, name)}
    indices = [index for index in range(len(keys.names)) if index not in ignored]
    candidates = [
        index
        for index in indices
        if keys.names.count(keys.names[index]) == 1
        and not keys.is_empty(index).all()
        and (index == indices[0] or not all(map(is_number, keys.sample_column(index))))
    ]
    for index in candidates:
        if len(set(keys.factorize(index)[0]) - {""}) == len(keys.rows):
            return [keys.names[index]]
    selected: list[str] = []
    series_count = 0
    for index in candidates:
        extended = [*selected, keys.names[index]]
        extended_count = len(parse_item_ids(keys, extended, allow_empty=True).names)
        if extended_count > series_count:
            selected, series_count = extended, extended_count
    return selected


def _has_contiguous_groups(codes: np.ndarray) -> bool:
    """Return whether most rows repeat the previous row's code.

    That holds for the ids of series that rarely overlap in time, and not for measurements.
    """
    return bool(np.mean(np.diff(codes) != 0) <= 0.5)
