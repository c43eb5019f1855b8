"""The regressor's model.json, and prediction from a new table."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterator, Sequence

import numpy as np

from ...data.columns import TableSpec
from ...parsers.directories import find_split_tables, select_scored_split
from ...parsers.read_options import ReadOptions
from ...tf1 import tf
from ..base import InputBatch, Spec, build_dataclass, print_baseline, validate_layout
from ..table_spec import load_table_inputs, parse_table_spec, read_labelled_rows

BASELINE_NAME = "the training mean"


@dataclass
class RegressorSpec(Spec):
    """A model that maps x, [rows, inputs], to prediction, [rows].

    Attributes:
        table: How rows are read and encoded.
        target_mean: The mean of the training targets, which is the baseline.
    """

    task = "regress"
    inputs = ["x"]
    outputs = ["prediction"]

    table: TableSpec
    target_mean: float | None = None

    @classmethod
    def from_json(cls, spec_json: dict[str, Any]) -> RegressorSpec:
        return build_dataclass(cls, spec_json, table=parse_table_spec(spec_json))

    def load_inputs(self, names: Sequence[str], read_options: ReadOptions) -> Iterator[InputBatch]:
        validate_layout(read_options)
        for name in names:
            batch = load_table_inputs(self.table, name, read_options)
            if batch.has_valid_inputs:
                batch = batch._replace(values=self.table.apply_scaler(batch.values))
            yield batch

    def get_output_header(self) -> list[str]:
        return ["input", "prediction"]

    def predict(self, session: tf.Session, values: np.ndarray) -> list[Sequence[str]]:
        return format_predictions(session.run("prediction:0", {"x:0": values}))

    def score(self, session: tf.Session, path: Path, read_options: ReadOptions) -> None:
        validate_layout(read_options)
        table_path = select_scored_split(path, find_split_tables(path))
        x, y = read_labelled_rows(self.table, table_path, read_options)
        rmse = compute_rmse(session.run("prediction:0", {"x:0": self.table.apply_scaler(x)}), y)
        print(f"rows: {len(y)}")
        print(f"RMSE: {rmse:.6g}")
        if self.target_mean is None:
            baseline_name, baseline = "the file's mean", compute_rmse(y.mean(), y)
        else:
            baseline_name, baseline = BASELINE_NAME, compute_rmse(self.target_mean, y)
        print_baseline("RMSE", baseline_name, f"{baseline:.6g}", rmse < baseline)


def compute_rmse(predictions: np.ndarray | float, targets: np.ndarray) -> float:
    """Return the root mean squared error of `predictions`, [rows] or a constant."""
    return float(np.sqrt(np.mean((predictions - targets) ** 2)))


def format_predictions(predictions: np.ndarray) -> list[Sequence[str]]:
    """Format `predictions`, [rows], as the single output column of birnn predict."""
    return [[f"{prediction:.8g}" for prediction in predictions.tolist()]]
