"""The forecaster's model.json, predict and score."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterator, Sequence

import numpy as np

from ...data.timeseries.panel import Panel
from ...data.timeseries.time_axis import TimeAxis
from ...errors import UserError, log_info
from ...parsers.directories import find_split_tables
from ...parsers.files import validate_path_exists
from ...parsers.read_options import ReadOptions
from ...tf1 import tf
from ..base import InputBatch, Spec, build_dataclass
from ..table_spec import parse_table_spec
from . import metrics
from .config import ForecastConfig
from .directory import JoinedPanel, append_held_out_tables
from .normalization import Normalization
from .panel_spec import PanelSpec
from .reading import load_panel, validate_future_values
from .series import ScaledSeries
from .splits import Split, split_by_time

RESTORE_BACKTEST_OP = "restore_backtest_weights"


@dataclass
class ForecastSpec(ForecastConfig, PanelSpec, Spec):
    """In model.json, the fields of `table` and `normalization` are top-level keys too."""

    task = "forecast"
    inputs = ["x"]
    outputs = ["change", "low", "high"]
    has_row_ids = False

    min_length: int  # of the series that predict accepts, if there are no `id_columns`
    latest_steps: int  # of each series that predict reads; 0 means all
    test_length: int  # in steps; 0 unless the dataset defines its test split
    test_table: str | None  # its file name, if --data was a directory
    normalization: Normalization
    # Stage 1's, without its scalers. None if the checkpoint has no copy of stage 1's weights.
    backtest_normalization: Normalization | None

    @property
    def score_outputs(self) -> list[str]:  # type: ignore[override]
        return [RESTORE_BACKTEST_OP] if self.backtest_normalization else []

    @property
    def feature_count(self) -> int:
        """The number of inputs in x before the lags."""
        return len(self.normalization.input_scale)

    def to_json(self) -> dict[str, Any]:
        stored = super().to_json()
        stored.update(stored.pop("normalization"))
        return stored

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> ForecastSpec:
        backtest = stored["backtest_normalization"]
        return build_dataclass(
            cls,
            stored,
            table=parse_table_spec(stored),
            time_axis=TimeAxis(**stored["time_axis"]),
            normalization=build_dataclass(Normalization, stored),
            backtest_normalization=backtest and build_dataclass(Normalization, backtest),
        )

    def load_inputs(self, names: Sequence[str], read_options: ReadOptions) -> Iterator[InputBatch]:
        for name in names:
            try:
                series = self.load_series(validate_path_exists(name), read_options)
            except UserError as error:
                yield InputBatch.from_error(name, error)
            else:
                labels = series.panel.item_ids if self.has_item_ids else [name]
                yield InputBatch(np.repeat(labels, self.horizon).tolist(), series, {})

    def load_series(self, path: Path, read_options: ReadOptions) -> ScaledSeries:
        """Load each series in the table or directory `path`, as training did."""
        panel, _ = self._load_tables(find_split_tables(path), read_options)
        validate_future_values(path, panel, self, self.horizon)
        if not self.has_item_ids and len(panel.steps) < self.min_length:
            raise UserError(
                f"the series has {len(panel.steps)} steps; the model needs at least "
                f"{self.min_length}.",
                code="series_too_short",
                path=path,
            )
        return ScaledSeries(self, self.normalization, panel, self.known_inputs)

    def _load_tables(self, tables: dict[str, Path], read_options: ReadOptions) -> JoinedPanel:
        panel = load_panel(tables["train"], self, read_options, self.latest_steps)
        return append_held_out_tables(panel, tables, self, read_options)

    def get_output_header(self) -> list[str]:
        return ["series" if self.has_item_ids else "input", "time", "forecast", "low", "high"]

    def predict(self, session: tf.Session, values: ScaledSeries) -> list[Sequence[str]]:
        """Return the time, forecast, low and high columns, with `horizon` cells per series."""
        forecasts = self._compute_forecasts(session, values, values.future_split)
        return [values.format_future_steps(), *map(format_forecasts, forecasts)]

    def _compute_forecasts(
        self, session: tf.Session, series: ScaledSeries, split: Split
    ) -> list[np.ndarray]:
        """Return the forecasts and the interval's bounds, each [origins, horizon]."""
        fetches = [f"{name}:0" for name in self.outputs]
        outputs = series.run_model(lambda x: session.run(fetches, {"x:0": x}), split)
        return [series.to_forecasts(split, changes) for changes in outputs]

    def score(self, session: tf.Session, path: Path, read_options: ReadOptions) -> None:
        """Score the observations after training's last, or else the table's test split.

        The final model has trained on the test split, so that one is scored with stage 1's weights.
        """
        if path.name == self.test_table and path.is_file():
            log_info(f"Reading the history of {path} from its directory.")
            path = path.parent
        panel, lengths_by_split = self._load_tables(find_split_tables(path), read_options)
        normalization, split = self.normalization, self._find_new_steps(panel)
        last_history = split.first_origin
        if split.target_count:
            log_info("Scoring the final model on the observations after those of training.")
        else:
            splits = split_by_time(panel, self, lengths_by_split, self.test_length)
            split, last_history = splits.test, splits.train.last_target
            if self.backtest_normalization:
                log_info("Scoring the test split with the weights of stage 1, as the run did.")
                session.run(RESTORE_BACKTEST_OP)
                normalization = self.backtest_normalization
            else:
                log_info(
                    "Scoring the test split with the final model, which may have trained on it."
                )
        if not split.target_count:
            raise UserError(
                f"{path} has too few observations to score. Add the earlier rows of each series.",
                code="series_too_short",
                path=path,
            )
        series = ScaledSeries(self, normalization, panel, self.known_inputs, last_history)
        forecasts = self._compute_forecasts(session, series, split)
        print(f"scored part: {series.format_time_range(split)}")
        metrics.print_metrics(series, split, last_history, forecasts, {}, prefix="")

    def _find_new_steps(self, panel: Panel) -> Split:
        """Return the steps that follow those of training, in each series that it included."""
        first, last = panel.offsets[:-1], panel.offsets[1:] - 1
        first_origin = last.copy()
        for index, item_id in enumerate(panel.item_ids):
            summary = self.normalization.scalers.get(item_id, {}).get("summary")
            if summary:
                trained_length = summary["step_range"][1] + 1 - panel.steps[first[index]]
                history_length = max(trained_length, self.season_length)
                first_origin[index] = min(first[index] + history_length - 1, last[index])
        return Split(first_origin, first_origin + 1, last, self.origin_stride)


def format_forecasts(forecasts: np.ndarray) -> list[str]:
    """Flatten `forecasts`, and format them as predict prints them."""
    return [f"{value:.8g}" for value in forecasts.ravel().tolist()]
