"""The decisions that turn a table into a panel."""

from __future__ import annotations

from dataclasses import dataclass

from ...data.columns import TableSpec
from ...data.timeseries.time_axis import TimeAxis
from ...data.timeseries.wide_layout import WIDE


@dataclass
class PanelSpec:
    """Training fills in the fields, and predict and score follow them. They are model.json keys."""

    table: TableSpec  # its first column is the target
    time_axis: TimeAxis
    id_columns: list[str]
    aggregate: str | None
    layout: str  # "long": a row is a step; "wide": a row is a series
    target_columns: list[str]  # the values of --target, if each one names a series
    known_columns: list[str]  # the covariates of --known
    ignored_columns: list[str]  # the values of --ignore
    checks_sentinels: bool  # whether a repeated value far outside all others is refused
    target_range: list[float]  # the minimum and the maximum in the training table

    @property
    def has_item_ids(self) -> bool:
        """Whether each series has a name. Otherwise the table is a single series."""
        return bool(self.id_columns or self.target_columns) or self.layout == WIDE

    @property
    def known_inputs(self) -> list[int]:
        """The indices of the encoded `known_columns` among the columns of `Panel.values`."""
        names = [column.name for column in self.table.columns for _ in column.categories or [""]]
        return [index for index, name in enumerate(names) if name in self.known_columns]
