"""Resolving the column that an option such as --target names."""

from __future__ import annotations

from typing import Sequence

from ..errors import UserError
from .names import format_list, normalize_name

DEFAULT_TARGET = "label"


def get_column_numbers(column_count: int) -> list[str]:
    """Return "1" to `column_count`, which serve as the names of a headerless file's columns."""
    return [str(number) for number in range(1, column_count + 1)]


def find_column_indices(names: Sequence[str], column: str, column_count: int = 0) -> list[int]:
    """Return the 0-based indices of the columns that `column` matches, if any.

    An exact name takes precedence over a normalized name, and that over a number.

    Args:
        names: The header's cells. Empty if the file has no header.
        column: A name or a 1-based number, as the user typed it.
        column_count: The highest number to accept. With 0, only names match.
    """
    key = normalize_name(column)
    return (
        [index for index, name in enumerate(names) if name == column]
        or [index for index, name in enumerate(names) if normalize_name(name) == key]
        or [index for index, number in enumerate(get_column_numbers(column_count)) if number == key]
    )


def get_column_index(
    path: object,
    names: Sequence[str],
    column: str,
    column_count: int = 0,
    *,
    option: str | None = None,
) -> int:
    """Return the index of the column that `find_column_indices` matches in the file `path`.

    Raises:
        UserError: No column matches, or several do. Its `option` field is `option`.
    """
    indices = find_column_indices(names, column, column_count)
    if not indices:
        available = format_list(names or get_column_numbers(column_count))
        raise UserError(
            f"{path} has no column {column!r}. Its columns are {available}.",
            code="column_not_found",
            path=path,
            option=option,
        )
    if len(indices) > 1:
        raise UserError(
            f"{path} has {len(indices)} columns named {column!r}. Give them distinct names.",
            code="duplicate_column",
            path=path,
            option=option,
        )
    return indices[0]


def resolve_target(
    path: object, names: Sequence[str], target: str | None, default: str | None = DEFAULT_TARGET
) -> str:
    """Return `target`, the value of --target, or else `default` if it is among `names`.

    Raises:
        UserError: Neither applies to the file `path`.
    """
    if target:
        return target
    if default and find_column_indices(names, default):
        return default
    raise UserError(
        f"pass --target COLUMN to select the column to predict: {format_list(names)}.",
        code="missing_target",
        path=path,
        option="--target",
    )
