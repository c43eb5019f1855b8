"""The command-line options for a table of time series."""

from __future__ import annotations

from typing import Sequence

from ...data.timeseries.detection import ROW_ORDER
from ...data.timeseries.step_sizes import validate_step
from ...data.timeseries.wide_layout import LONG, WIDE
from ...options import TableOptions, option


class SeriesOptions(TableOptions):
    """The options of tutorials whose --data is a table of time series."""

    target: Sequence[str] | None = option(  # type: ignore[assignment]
        None, "the columns to forecast; in a wide table, the rows", nargs="+", metavar="COLUMN"
    )
    layout: str | None = option(
        None, "whether a row is a step or a whole series (default: detected)", choices=[LONG, WIDE]
    )
    time: Sequence[str] = option(
        [],
        f"the time columns, or '{ROW_ORDER}' for the row order (default: detected)",
        nargs="+",
        metavar="COLUMN",
    )
    id: Sequence[str] = option(
        [], "the columns that identify each series (default: detected)", nargs="+", metavar="COLUMN"
    )
    known: Sequence[str] = option(
        [], "columns whose future values are known, such as promotions", nargs="+", metavar="COLUMN"
    )
    step: str | None = option(
        None, "the frequency, such as 15min, day or week (default: inferred)", type=validate_step
    )
    aggregate: str | None = option(
        None, "how to combine several rows of one step", choices=["sum", "mean"]
    )
    horizon: int = option(0, "steps to forecast (default: from the frequency)", most=1000)
    season: int = option(0, "season length in steps (default: from the frequency)")
    latest_steps: int = option(0, "use only this many of each series' latest steps", quick=5000)

    @property
    def target_names(self) -> list[str]:
        """The values of --target. A program may pass a single name as a string."""
        return [self.target] if isinstance(self.target, str) else list(self.target or ())
