"""TableSpec: the stored decisions about a table, and the transform from its rows to inputs."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Sequence

import numpy as np

from ...errors import UserError
from ...parsers.column_lookup import get_column_numbers
from ...parsers.files import validate_size_limit
from ...parsers.read_options import ReadOptions
from ...parsers.tables import EXCEL, Table, clear_sentinels, read_table
from .. import scaling
from .column import Column, InvalidCells, describe_invalid_cells, merge_invalid_cells, parse_column
from .decimals import detect_decimal_separator

MAX_CELLS = 300_000_000


@dataclass
class TableSpec:
    """How a run reads and encodes a table. The field names are keys of model.json."""

    target: str
    columns: list[Column]
    column_offset: list[float] = field(default_factory=list)  # one per input, or one for all
    column_scale: list[float] = field(default_factory=list)
    headerless_width: int = 0  # the training table's column count; 0 if it had a header
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    missing: list[str] | None = None  # the values of --missing

    @property
    def input_names(self) -> list[str]:
        """The name of each encoded input. A categorical column has one per category."""
        names = []
        for column in self.columns:
            if column.categories:
                names += [f"{column.name}={value or '(empty)'}" for value in column.categories]
            else:
                names.append(column.name)
        return names

    def apply_scaler(self, unscaled: np.ndarray) -> np.ndarray:
        """Standardize `unscaled`, [rows, inputs]. NaN becomes 0, the training mean."""
        return scaling.apply_scaler(unscaled, self.column_offset, self.column_scale)

    def encode(self, table: Table, read_options: ReadOptions) -> tuple[np.ndarray, InvalidCells]:
        """Encode the rows of `table`, with one-hot categories and no scaling.

        Returns:
            The inputs, float64 [rows, inputs], and the invalid cells. An input is NaN where its
            cell is missing, invalid or an unknown category.
        """
        row_count, input_count = len(table.rows), len(self.input_names)
        validate_size_limit(table.path, row_count * input_count, MAX_CELLS, "cells after encoding")
        numeric_indices = [
            table.get_column_index(column.name) for column in self.columns if column.is_numeric
        ]
        decimal = detect_decimal_separator(
            table, numeric_indices, read_options.decimal, self.decimal
        )
        x = np.zeros([row_count, input_count])
        invalid_cells: InvalidCells = {}
        start = 0
        for column in self.columns:
            parsed = parse_column(table, column, read_options._replace(decimal=decimal))
            if column.categories:
                one_hot = x[:, start : start + len(column.categories)]
                one_hot[np.arange(row_count), np.nan_to_num(parsed.values).astype(int)] = 1
                one_hot[parsed.is_missing] = np.nan
                start += len(column.categories)
            else:
                x[:, start] = parsed.values
                merge_invalid_cells(
                    invalid_cells, describe_invalid_cells(table, column, parsed.is_invalid, decimal)
                )
                start += 1
        return x, invalid_cells

    def read_table(
        self, path: Path, read_options: ReadOptions, extra_columns: Sequence[str] = ()
    ) -> Table:
        """Read a new table that has this spec's columns.

        `extra_columns` are also expected, but are not inputs and are kept as text.
        """
        width = self.headerless_width
        numbers = get_column_numbers(width)
        known_columns = [*(column.name for column in self.columns), *extra_columns]
        text_columns = [column.name for column in self.columns if not column.is_numeric]
        table = read_table(
            path,
            known_columns,
            # Omitting the target renumbers headerless columns, so all of them stay text.
            numbers or [*text_columns, *extra_columns],
            read_options._replace(missing=None),
            self.encoding,
            has_header=not width,
            stored_sheet=self.sheet,
        )
        if width and len(table.names) == width - 1 and self.target not in known_columns:
            table.names = [number for number in numbers if number != self.target]
        elif width and len(table.names) != width:
            raise UserError(
                f"{path} has {len(table.names)} columns; expected {width}, or {width - 1} without "
                "the target.",
                code="column_count_mismatch",
                path=path,
            )
        missing = read_options.missing or self.missing
        id_columns = [*(read_options.id or ()), *(set(extra_columns) - {self.target})]
        clear_sentinels(table, read_options._replace(missing=missing, id=id_columns))
        return table


def create_table_spec(
    table: Table, target: str, columns: list[Column], decimal: str | None
) -> TableSpec:
    """Return a spec for the input `columns` of `table`, with an identity scaler.

    `target` is a column name, and `decimal` the result of `detect_decimal_separator`.
    """
    return TableSpec(
        target=table.names[table.get_column_index(target)],
        columns=columns,
        column_offset=[0.0],
        column_scale=[1.0],
        headerless_width=0 if table.has_header else len(table.names),
        decimal=decimal,
        encoding=None if table.encoding == EXCEL else table.encoding,
        sheet=table.sheet,
        missing=table.sentinels,
    )
